"""The main job, on mailboxes that change as real ones do."""

import itertools
import mailbox
import random
import re
import time
from contextlib import closing
from pathlib import Path

import pytest

DATE = "Mon, 03 Mar 2025 09:00:00 +0000"


def mail(subject, date=DATE):
    return f"From: a@example.org\nSubject: {subject}\nDate: {date}\n\nHello.\n"


@pytest.fixture
def folder(example):
    return example("mail")


@pytest.fixture
def forward(main, folder):
    """Runs the job and returns the subjects that it forwarded."""

    def run(path=None, *flags):
        given = ["--input", f'"{path}"'] if path else []
        shown = main("run", folder / "mail.toml", *given, *flags)
        return re.findall(r"Forwarded: (.*) \(", shown.stderr)

    return run


def test_it_forwards_each_mail_once_and_a_new_version_keeps_the_cursor(forward, folder, hold):
    before = {file: file.read_bytes() for file in folder.rglob("*")}
    first = forward()
    assert (len(first), first[2]) == (5, "Café closed on Friday")
    assert forward() == []
    assert [change["task"] for change in hold.log("mail/shared")] == [1]
    assert {file: file.read_bytes() for file in folder.rglob("*")} == before

    with closing(mailbox.mbox(folder / "inbox.mbox")) as box:
        box.add(mail("New"))
    assert forward() == ["New"]

    file = folder / "mail.toml"
    file.write_text(file.read_text().replace('"1.0.0"', '"1.0.1"'))
    assert hold.get("mail/receiver", "last_checked")
    hold.save_template(file)
    assert hold.get("mail/receiver", "last_checked") is None
    assert forward() == []

    hold.clear("mail/shared")
    assert forward() == [*first, "New"]


@pytest.mark.parametrize("kind", [mailbox.mbox, mailbox.Maildir])
def test_dates_do_not_matter_and_each_mailbox_has_its_own_cursor(forward, kind):
    forward()
    with closing(kind("box")) as box:
        for subject, date in [("a", DATE), ("b", DATE), ("c", "1 Jan 1999 00:00 GMT"), ("d", "?")]:
            box.add(mail(subject, date))
            box.flush()
            assert forward("box") == [subject]
        box.add(mail("a"))
    assert forward("box") == ["a"]
    assert forward() == forward("box") == []


def test_odd_mail_holds_up_no_other(forward):
    Path("box").write_bytes(
        b"From \r\nFrom: <<@\r\nSubject: caf\xe9 =?bad?q?x?=\r\n\r\n\xff\r\n\r\n"
        b"From x Mon Jan 99 99:00:00 99999\n\nno headers\n\nFrom x\n" + mail("last").encode()
    )
    assert len(forward("box")) == 3


def test_a_path_that_is_no_mailbox_is_refused(main, folder, write):
    for path in ("missing", ".", write("notes.txt", "Not mail.")):
        shown = main("run", folder / "mail.toml", "--input", f'"{path}"', code=1)
        assert "no mbox file or Maildir folder" in shown.stderr


def test_a_reconnect_or_a_failed_write_loses_no_mail(forward, main, folder):
    assert len(set(forward(None, "--sandbox", "--reconnect-after", 2))) == 5
    failed = main("run", folder / "mail.toml", "--fail-store", 3, code=1).stderr
    assert len(set(re.findall(r"Forwarded: (.*) \(", failed) + forward())) == 5


class Mbox:
    def __init__(self):
        self.mails = {}

    def add(self, number):
        delivered = time.asctime(time.gmtime(1_700_000_000 + number))
        self.mails[number] = f"From a@example.org {delivered}\n{mail(number)}\n"

    def read(self, number):
        self.mails[number] = self.mails[number].replace("\nDate:", "\nStatus: RO\nDate:")

    def save(self):
        Path("box").write_text("".join(self.mails.values()))


class Maildir:
    def __init__(self):
        self.mails = {}

    def add(self, number):
        self.mails[number] = f"new/{1_700_000_000 + number}.M{-number % 7}P1.host"

    def read(self, number):
        self.mails[number] = self.mails[number].replace("new/", "cur/").split(",")[0] + ",S=9:2,S"

    def save(self):
        mailbox.Maildir("box").clear()
        for number, name in self.mails.items():
            Path("box", name).write_text(mail(number))


@pytest.mark.parametrize("kind", [Mbox, Maildir])
@pytest.mark.parametrize("seed", range(2))
def test_a_mailbox_larger_than_the_cursor_is_followed_exactly(forward, folder, kind, seed):
    module = folder / "mail_cursor.py"
    module.write_text(module.read_text().replace("RECENT = 500", "RECENT = 3"))
    chance, box, numbers, sent = random.Random(seed), kind(), itertools.count(), set()
    for _ in range(25):
        present = list(box.mails)
        for number in chance.choice([[], [], present[-5:], present[::3], present[:2], present]):
            del box.mails[number]
        for _ in range(chance.randint(0, 8)):
            box.add(next(numbers))
        for number in list(box.mails)[:: chance.randint(1, 4)]:
            box.read(number)
        box.save()
        most = chance.choice([2, 100])
        got = list(map(int, forward("box", "--max-messages", most)))
        assert got == [number for number in box.mails if number not in sent][:most]
        sent.update(got)
