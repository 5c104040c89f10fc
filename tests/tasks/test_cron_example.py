"""examples/cron: every line of a real log, once and in order."""

import gzip
import os
import random
import shutil
from pathlib import Path

import pytest

pytestmark = [
    pytest.mark.skipif(os.name != "posix", reason="it is a shell script"),
    pytest.mark.sqlite_only,
]

SCRIPT = Path(__file__).parents[2] / "examples" / "cron" / "follow.sh"


class Log:
    path = Path("my app.log")

    def append(self, text):
        with self.path.open("a") as file:
            file.write(text)

    def rotate(self, *, copy=False, compress=False):
        """As logrotate does it."""
        for number in range(30, 0, -1):
            for end in ("", ".gz"):
                if (old := Path(f"{self.path}.{number}{end}")).exists():
                    old.rename(f"{self.path}.{number + 1}{end}")
        first = Path(f"{self.path}.1")
        (shutil.copy if copy else shutil.move)(self.path, first)
        self.path.write_text("")
        if compress:
            Path(f"{first}.gz").write_bytes(gzip.compress(first.read_bytes()))
            first.unlink()


@pytest.fixture
def log():
    return Log()


@pytest.fixture
def follow(main, log):
    return lambda *command, code=0: (
        main("exec", "logs/app", "--", SCRIPT, log.path, *command, code=code).stdout
    )


def test_a_run_gives_only_new_whole_lines(follow, log):
    log.append("one\ntwö\nthr")
    assert [follow(), follow()] == ["one\ntwö\n", ""]
    log.append("ee\n")
    assert follow() == "three\n"


@pytest.mark.parametrize("how", [{}, {"copy": True}, {"compress": True}], ids=str)
def test_rotations_between_runs_lose_and_repeat_nothing(follow, log, how):
    log.append("one\n")
    follow()
    for line in ("two\n", "three, never finished"):
        log.append(line)
        log.rotate(**how)
    log.append("four\n")
    assert [follow(), follow()] == ["two\nthree, never finished\nfour\n", ""]


def test_a_writer_that_still_has_the_rotated_file_open_is_followed(follow, log):
    with log.path.open("a", buffering=1) as writer:
        writer.write("one\n")
        log.path.rename(f"{log.path}-20250101")
        assert follow() == "one\n"
        writer.write("two\n")
    log.append("three\n")
    assert follow() == "two\nthree\n"


def test_logs_that_begin_alike_are_told_apart(follow, log):
    log.append("started\n")
    follow()
    log.append("one\n")
    log.rotate()
    log.append("started\ntwo\n")
    assert follow() == "one\nstarted\ntwo\n"


@pytest.mark.parametrize("after", ["new\n", "new, and longer than it was\n"])
def test_a_truncated_log_is_read_from_its_start(follow, log, after):
    log.append("older\n")
    log.rotate()
    log.append("old line\n")
    assert follow() == "older\nold line\n"
    log.path.write_text(after)
    assert follow() == after


def test_lines_that_the_command_failed_on_come_again(follow, log):
    log.append("one\n")
    follow("false", code=1)
    assert follow("tr", "a-z", "A-Z") == "ONE\n"


def test_a_missing_log_is_an_error(follow):
    follow(code=2)


def test_a_long_random_life_of_a_log_comes_out_whole(follow, log):
    chance, lines, followed = random.Random(1), [], ""
    for _ in range(6):
        for _ in range(chance.randrange(4)):
            new = [f"{len(lines) + n} {'x' * chance.randrange(900)}\n" for n in range(3)]
            lines += new
            log.append("".join(new))
            if chance.random() < 0.7:
                log.rotate(copy=chance.random() < 0.5, compress=chance.random() < 0.5)
        log.append("")
        followed += follow()
    assert followed == "".join(lines)


@pytest.mark.parametrize("days", [("2026-12-31", "2027-01-01"), ("20261231", "20270101")])
def test_dated_files_are_read_in_order_across_new_year(follow, log, days):
    log.append("one\n")
    follow()
    for day in days:
        log.append(f"{day}\n")
        log.path.rename(f"{log.path}.{day}")
    log.append("last\n")
    assert [follow().split(), follow()] == [[*days, "last"], ""]


@pytest.mark.parametrize("first", ["one\n", ""])
def test_lines_added_late_to_a_rotated_file_come_once(follow, log, first):
    with log.path.open("a", buffering=1) as writer:
        writer.write(first)
        log.rotate()
        log.append("two\n")
        assert follow() == f"{first}two\n"
        writer.write("late\nla")
        assert [follow(), follow()] == ["late\n", ""]
        writer.write("ter\n")
    rotated = Path(f"{log.path}.1")
    Path(f"{rotated}.gz").write_bytes(gzip.compress(rotated.read_bytes()))
    rotated.unlink()
    log.rotate()
    log.append("three\n")
    assert [follow(), follow()] == ["later\nthree\n", ""]


def test_a_rotated_file_with_no_sure_place_is_an_error(follow, log):
    log.append("one\n")
    log.path.rename(f"{log.path}.31-12-2026")
    assert follow(code=2) == ""
