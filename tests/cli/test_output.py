"""What reaches a terminal or a pipe."""

import os
import re
import subprocess
from pathlib import Path

import pytest
from rich.cells import cell_len

from holdover.cli import command_tree
from holdover.ops import listing

HOSTILE = "[/][bold]:smile:\x1b]0;title\x07\x9b31m\r\u202e"
VIEWS = [
    "store ls",
    "store ls mail",
    "store ls mail/receiver",
    "store clear mail --dry-run",
    "task ls",
    "task show 1",
    "template show mail",
    "template save mail.toml --dry-run",
    "branch ls",
    "secrets ls mail",
    "config ls",
]
needs_posix = pytest.mark.skipif(os.name != "posix", reason="they use a POSIX shell")


@pytest.fixture
def awkward(mail, save, remember):
    save(receiver={"label": "[/] 受信箱 \x9b"})
    remember("mail/receiver", {HOSTILE: HOSTILE, "[/]": "[/]", "長" * 128: ["😀"] * 500})


@pytest.mark.parametrize("view", VIEWS)
def test_a_view_fits_any_width_and_its_json_parses(main, awkward, monkeypatch, view):
    for columns in (20, 40, 60, 80):
        monkeypatch.setenv("COLUMNS", str(columns))
        shown = main(*view.split()).stdout
        assert 0 < max(map(cell_len, shown.splitlines())) <= columns
        assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202e]| $", shown, re.MULTILINE)
        result = main(*view.split(), "--json")
        assert result.json()
        assert result.stdout.count("\n") == 1


def test_a_narrow_terminal_breaks_no_word_of_a_table(main, awkward, monkeypatch):
    monkeypatch.setenv("COLUMNS", "30")
    assert {"mail", "successful", "python"} <= set(main("task", "ls").stdout.split())


@pytest.mark.parametrize("length", [30, 40, 60, 70])
def test_a_long_address_is_not_broken_to_make_room(main, hold, length):
    hold.set(f"{'t' * length}/{'n' * length}", "n", 1, create=True)
    assert "t" * length in main("store", "ls").stdout.split()
    assert "n" * length in main("store", "ls", "t" * length).stdout.split()


def test_an_error_is_wrapped_between_words_and_not_inside_a_command(on_terminal, mail):
    shown = on_terminal("store", "ls", "mail/reciever", columns=50, NO_COLOR="1").read()
    assert shown.splitlines()[1:] == [
        "Did you mean receiver? List them with",
        "`holdover store ls mail`.",
    ]


def test_stored_text_is_shown_literally(main, awkward):
    shown = main("store", "ls", "mail").stdout
    assert re.search(r'\[/\] +"\[/\]"', shown)
    assert "[/][bold]:smile:\\u001b]0;title\\u0007\\u009b31m\\r\\u202e" in shown


def test_raw_is_exact_for_a_program_and_literal_for_a_terminal(main, on_terminal, awkward):
    command = ("store", "get", "mail/receiver", HOSTILE, "--raw")
    assert main(*command).stdout == HOSTILE + "\n"
    assert on_terminal(*command).read().strip().isprintable()


@pytest.mark.parametrize(
    "command", ["store ls {}", "store rm mail/shared {}", "template save {}", "{}"]
)
def test_an_error_or_notice_repeats_no_control_code(main, mail, command):
    shown = main(*(word.format(HOSTILE) for word in command.split()), code=None).stderr
    assert "[bold]" in shown
    assert shown.replace("\n", "").isprintable()


@pytest.mark.parametrize("command", ["store ls mail", "store ls other", "--help"])
def test_no_color_turns_colour_off(on_terminal, mail, command):
    colour = re.compile(r"\x1b\[[\d;]*3\dm")
    assert colour.search(on_terminal(*command.split()).read())
    assert not colour.search(on_terminal(*command.split(), NO_COLOR="1").read())


def test_json_is_never_coloured_or_wrapped(on_terminal, main, mail):
    command = ("store", "ls", "mail", "--json")
    assert on_terminal(*command, columns=40, FORCE_COLOR="1").read() == main(*command).stdout


def test_an_ascii_locale_breaks_nothing(cli, awkward):
    for view in ("store ls mail", "store ls mail --json"):
        cli(*view.split(), env={"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONIOENCODING": "ascii"})


@needs_posix
@pytest.mark.parametrize(
    "command", ["store ls mail", "store get mail/receiver uid", "store ls --watch", "--help"]
)
def test_a_closed_pipe_is_no_error(spawn, mail, command):
    reader, writer = os.pipe()
    os.close(reader)
    process = spawn("holdover", *command.split(), stdout=writer)
    os.close(writer)
    assert (process.communicate()[1], process.returncode) == ("", 0)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="there is no device that is full")
@pytest.mark.parametrize("command", ["store ls mail", "store get mail/receiver uid"])
def test_output_that_does_not_fit_is_an_error(spawn, mail, command):
    process = spawn("sh", "-c", f"holdover {command} >/dev/full")
    assert "No space left" in process.communicate()[1]
    assert process.returncode == 2


@needs_posix
def test_closed_streams_break_nothing(hold, mail):
    subprocess.run(
        "holdover store clear mail/shared --yes --json <&- >&- 2>&-", shell=True, check=True
    )
    assert hold.get("mail/shared", "cursor") is None


def test_every_help_page_explains_everything_within_80_columns(main, commands):
    overview = main("--help").stdout
    for name, command in commands.items():
        assert command.hidden != (name.split()[0] in overview)
        if command.hidden:
            continue
        page = main(*name.split(), "--help").stdout
        assert page.startswith(f"Usage: holdover {name} ")
        assert max(map(len, page.splitlines())) <= 80
        assert command.help
        options = [(option.name, option.help) for option in command_tree.options(command)]
        for _, about in [*command_tree.described_arguments(command), *options]:
            assert about, name
            assert about.split()[0] in page, name


def test_a_group_alone_lists_its_commands(main):
    assert "clear" in main("store", code=2).stdout


def test_a_misspelt_command_or_option_suggests_the_right_one(main):
    assert "'store'" in main("stor", code=2).stderr
    assert "--json" in main("store", "ls", "--jsno", code=2).stderr


def test_a_bug_is_reported_in_one_line_without_secrets(main, remember, monkeypatch):
    remember("job/step", {}, secrets={"TOKEN": "hunter22"})
    monkeypatch.setattr(listing, "ls", lambda *_, **__: {}["hunter22"])
    problem, remedy = main("store", "ls", "job", code=70).stderr.splitlines()
    assert problem.startswith("Error: KeyError")
    assert problem.endswith("'[secret:TOKEN]'")
    assert "bug" in remedy


def test_the_librarys_notices_carry_no_control_codes(hold, caplog):
    hold.dataset("desk/rows").load([{"a": 1}])
    hold.dataset("desk/rows").load([{"a": 2, "\x1b[2J\x9b": 3}])

    assert "\\u001b[2J\\u009b" in caplog.messages[-1]
