"""What is offered where. `test_completion_in_shells` checks that shells take it rightly."""

import shlex
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

SECRET = "hunter2-Zq7vXk2Jw9Rb"


@pytest.fixture
def offered(main):
    """The candidates for a line's last word, with `<files>` if any file would do."""

    def candidates(line):
        result = main("__complete", "fish", "--", *line.split(" "))
        assert result.stderr == ""
        kind, *lines = result.stdout.splitlines() or ["words"]
        return [line.partition("\t")[0] for line in lines] + ["<files>"] * (kind == "files")

    return candidates


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("store ls ", "mail mail@dev mail/ mail@dev/"),
        ("store get ", "mail/ mail@dev/"),
        ("store clear --yes --wait 5 mail/", "mail/receiver mail/forward mail/shared"),
        ("store set mail/shared ", "cursor"),
        ("store set mail/shared cursor ", ""),
        ("store rm mail/receiver uid ", ""),
        ("store diff mail ./", "<files>"),
        ("store import mail x --format ", "auto plain airflow"),
        ("store export mail -o ", "<files>"),
        ("exec mail@dev/", "mail@dev/receiver mail@dev/forward"),
        ("exec mail/receiver -- ", "<files>"),
        ("run ", "mail mail@dev <files>"),
        ("dataset show mail/", ""),
        ("dataset load mail/rows --set page ", ""),
        ("dataset load mail/rows --set page 8 ", "<files>"),
        ("branch create ", "mail@"),
        ("branch create mail@new --from ", "main dev"),
        ("branch discard ", "mail@dev"),
        ("template rm ", "mail"),
        ("template save mail.toml --branch ", "main dev"),
        ("template save mail.toml --carry ", "receiver forward"),
        ("completion ", "bash zsh fish"),
        ("nonsense ", ""),
    ],
)
def test_what_is_offered(line, expected, offered, versioned_mail, hold):
    hold.create_branch("mail@dev")
    assert offered(line) == expected.split()


def test_tasks_and_changes_are_offered(offered, versioned_mail, hold, remember):
    task = remember("mail/receiver", {"uid": 6})
    assert offered("task show ") == [str(task)]
    assert offered("store undo t") == [f"task:{task}"]
    assert offered("store undo ") == [str(change["id"]) for change in hold.log("mail")]


def test_a_name_is_not_offered_where_it_would_be_an_option(offered, versioned_mail, hold):
    hold.set("mail/shared", "--purge", 1)
    assert offered("store rm mail/shared ") == ["cursor"]
    assert offered("store rm mail/shared -- ") == ["--purge", "cursor"]


def test_a_name_with_a_control_code_is_not_offered(offered, versioned_mail, hold):
    hold.import_slots("mail/shared", dict.fromkeys(["a\nb", "a\tb", "\x1b[2J", "a\u202e"], 1))
    assert offered("store get mail/shared ") == ["cursor"]


def test_names_are_offered_only_if_known_to_hold_no_secret(
    offered, versioned_mail, remember, monkeypatch
):
    remember("mail/receiver", {SECRET: 1, SECRET.encode().hex(): 1}, secrets={"TOKEN": SECRET})
    assert offered("store get mail/receiver ") == ["uid"]
    monkeypatch.setenv("HOLDOVER_KEY", "a wrong key")
    assert offered("store get mail/receiver ") == []
    assert "mail/receiver" in offered("store get mail/")


@pytest.mark.sqlite_only
def test_it_neither_makes_a_store_nor_complains_of_a_bad_one(offered, store):
    assert offered("store ls ") == []
    assert not Path(store).exists()
    Path(store).parent.mkdir(exist_ok=True)
    Path(store).write_text("not a store")
    assert offered("store ls ") == []


@given(tail=st.text(" '\"\\$/:@=-ma", max_size=8))
def test_any_unfinished_bash_line_gets_an_answer(tail, main, versioned_mail):
    result = main("__complete", "bash", "--", f"holdover store get {tail}", tail.split(" ")[-1])
    assert result.stderr == ""
    for line in result.stdout.splitlines()[1:]:
        assert len(shlex.split(line)) <= 1
