"""`holdover store ls`, `get`, `set`, `rm` and `clear`."""

import json
import re

import pytest

import holdover


def rows(result):
    """A table's cells, by each row's first."""
    cells = (re.split(" {2,}", line.strip()) for line in result.stdout.splitlines())
    return {first: rest for first, *rest in cells}


@pytest.fixture
def task_with_data(mail):
    with holdover.task("mail/receiver") as ctx:
        ctx.store.private("count").set(3)
        ctx.store.shared("total").set(4)
        ctx.store.private("uid", "taskTemplate").set(42)
    return f"task:{ctx.task_id}"


def test_ls_lists_every_template_and_branch(main, hold, mail):
    hold.create_branch("mail@dev")
    table = rows(main("store", "ls"))
    assert table["mail"][:2] == ["2", "4"]
    assert table["mail@dev"] == ["2", "0", "0 B"]


def test_the_index_has_a_row_for_each_node_its_configuration_and_shared(main, task_with_data):
    table = rows(main("store", "ls", "mail"))
    assert table["receiver"][:3] == ["service 1.0.0", "1/64", "2 B"]
    assert table["receiver"][3].endswith("by task 1")
    assert table["receiver — configuration"][:2] == ["1/64", "7 B"]
    assert table["forward"][3].endswith("from outside")
    assert table["shared"][:2] == ["all nodes", "1/64"]
    assert "forward — configuration" not in table
    assert [table[name] for name in ("uid", "folder", "cursor")] == [["42"], ['"INBOX"'], ["40"]]


def test_the_index_lists_datasets_with_their_mode_and_rows(main, save):
    save(trades={"kind": "data_storage", "mode": "upsert", "keys": ["id"]})
    assert rows(main("store", "ls", "mail"))["mail/trades"][:2] == ["upsert on id", "0"]
    assert "/64" not in main("store", "ls", "mail/trades").stdout


def test_the_index_shortens_a_value_and_its_box_shows_it_whole(main, hold, mail):
    hold.set("mail/receiver", "seen", list(range(100)))
    assert rows(main("store", "ls", "mail"))["seen"][0].endswith("…")
    assert ",98,99]" in "".join(main("store", "ls", "mail/receiver").stdout.split())


def test_ls_of_a_node_gives_both_its_boxes_private_first(main, mail):
    private, configuration = main("store", "ls", "mail/receiver", "--json").json()["boxes"]
    assert [private["address"], configuration["address"]] == list(mail)[:2]
    [slot] = private["slots"]
    assert slot.items() >= {"name": "uid", "value": 41, "masked": False, "bytes": 2}.items()
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT[\d:.]{12}Z", slot["updated_at"])


def test_a_task_shows_its_own_half_and_says_where_the_other_is(main, held, task_with_data):
    assert held(task_with_data) == {"task:1/receiver": {"count": 3}, "task:1/shared": {"total": 4}}
    for address in (task_with_data, f"{task_with_data}/shared", f"{task_with_data}/forward"):
        shown = main("store", "ls", address).stdout
        assert shown.endswith("holdover store ls mail\n")
        assert "uid" not in shown


def test_a_task_is_not_shown_with_a_version_that_it_did_not_run(main, save, task_with_data):
    save(receiver={"version": "2.0.0"})
    assert "2.0.0" not in main("store", "ls", task_with_data).stdout


@pytest.mark.parametrize("command", ["set {} count 1", "rm {} count", "clear {} --yes"])
def test_a_tasks_data_is_read_only(main, hold, task_with_data, command):
    address = f"{task_with_data}/receiver"
    assert "read-only" in main("store", *command.format(address).split(), code=2).stderr
    assert hold.get(address, "count") == 3


def test_watch_prints_again_at_each_change(hold, mail, spawn):
    def uid():
        return json.loads(watcher.stdout.readline())["boxes"][0]["slots"][0]["value"]

    watcher = spawn("holdover", "store", "ls", "mail/receiver", "--watch", "--json")
    assert uid() == 41
    hold.set("mail/receiver", "uid", 42)
    assert uid() == 42


def test_watch_redraws_on_a_terminal_until_ctrl_c(hold, mail, on_terminal):
    terminal = on_terminal("store", "ls", "mail", "--watch")
    terminal.read_until("INBOX")
    hold.set("mail/receiver", "uid", "moved on")
    terminal.read_until("moved on")
    terminal.type("\x03")
    assert "Traceback" not in terminal.read()
    assert terminal.process.wait() == 0


@pytest.mark.parametrize(
    ("arguments", "printed"),
    [
        ("mail/receiver uid", "41"),
        ("mail/receiver uid --raw --default 0", "41"),
        ("mail/receiver uid --json", '{"value":41,"masked":false}'),
        ("mail/receiver:config folder", '"INBOX"'),
        ("mail/receiver:config folder --raw", "INBOX"),
        ("mail/receiver folder", "null"),
        ("mail/receiver unset --default -1", "-1"),
        ("mail/receiver null --default 0", "0"),
        ("mail/receiver zero --default 9", "0"),
        ("other/node uid --missing-ok --default 0", "0"),
        ("mail/other uid --missing-ok", "null"),
    ],
)
def test_get_prints_the_value_alone(main, mail, remember, arguments, printed):
    remember("mail/receiver", {"null": None, "zero": 0})
    result = main("store", "get", *arguments.split())
    assert (result.stdout, result.stderr) == (printed + "\n", "")


@pytest.mark.parametrize("default", ["INBOX", "NaN", "0.12345678901234567890"])
def test_a_default_has_to_be_json(main, mail, default):
    assert main("store", "get", "mail/receiver", "x", "--default", default, code=2).stdout == ""


def test_get_in_python_gives_any_default_back_as_it_is(hold, mail):
    nothing = object()
    assert hold.get("mail/receiver", "unset", default=nothing) is nothing


@pytest.mark.parametrize(
    ("text", "value"), [("-5", -5), ("-1.5e3", -1500), ('{"a":[]}', {"a": []})]
)
def test_set_takes_json(main, hold, mail, text, value):
    assert main("store", "set", "mail/shared", "new", text).output == ""
    assert hold.get("mail/shared", "new") == value


def test_set_refuses_plain_text_and_names_the_option(main, mail):
    assert "--string" in main("store", "set", "mail/shared", "n", "INBOX", code=2).stderr


def test_raw_text_survives_a_pipe(main, hold, mail):
    hold.set("mail/shared", "a", "two\r\nlines\n")
    printed = main("store", "get", "mail/shared", "a", "--raw").stdout
    main("store", "set", "mail/shared", "b", "-", "--string", stdin=printed)
    assert hold.get("mail/shared", "b") == "two\r\nlines\n"


def test_set_makes_a_template_and_node_only_with_create(main, hold):
    main("store", "set", "job/step", "n", 1, code=3)
    assert "Created template job" in main("store", "set", "job/step", "n", 1, "--create").stderr
    main("store", "set", "job/other", "n", 1, code=3)
    assert hold.get("job/step", "n") == 1


def test_rm_gives_names_back_and_mentions_an_absent_one(main, held, mail):
    assert "Not there: gone" in main("store", "rm", "mail/receiver", "uid", "gone").stderr
    assert held("mail/receiver") == {"mail/receiver:config": {"folder": "INBOX"}}


@pytest.mark.parametrize(
    ("address", "left"),
    [
        ("mail/receiver", ["mail/forward", "mail/shared"]),
        ("mail/receiver:config", ["mail/receiver", "mail/forward", "mail/shared"]),
        ("mail/shared", ["mail/receiver", "mail/receiver:config", "mail/forward"]),
        ("mail", []),
    ],
)
def test_clear_empties_what_the_address_covers(main, hold, held, task_with_data, address, left):
    hold.create_branch("mail@dev")
    hold.set("mail@dev/shared", "cursor", 1)
    main("store", "clear", address, "--yes")
    assert list(held("mail")) == left
    assert held("mail@dev") == {"mail@dev/shared": {"cursor": 1}}
    assert len(held(task_with_data)) == 2


def test_clearing_a_node_leaves_those_with_similar_ids(hold, held):
    for node in ("a", "A", "ab", "a_b", "a-b", "shared"):
        hold.set(f"job/{node}", "n", 1, create=True)
    hold.clear("job/a")
    assert list(held("job")) == ["job/A", "job/ab", "job/a_b", "job/a-b", "job/shared"]


def test_clear_changes_nothing_without_agreement_or_in_a_dry_run(main, held, mail):
    assert "--yes" in main("store", "clear", "mail", code=2).stderr
    assert "- uid  41" in main("store", "clear", "mail", "--dry-run", "--yes").stdout
    assert held("mail") == mail


@pytest.mark.parametrize(("keys", "code"), [("y\n", 0), ("n\n", 1), ("\n", 1), ("\x04", 1)])
def test_clear_shows_what_would_go_and_asks(on_terminal, held, mail, keys, code):
    terminal = on_terminal("store", "clear", "mail")
    assert "INBOX" in terminal.read_until("[y/N]: ")
    terminal.type(keys)
    terminal.read()
    assert terminal.process.wait() == code
    assert held("mail") == (mail if code else {})


def test_clear_can_come_before_a_jobs_first_run(main):
    main("store", "clear", "job", "--yes", code=3)
    main("store", "clear", "job/step", "--missing-ok")


@pytest.mark.parametrize(
    "command", ["clear mail --yes", "rm mail/shared cursor", "set mail/shared cursor 0"]
)
def test_a_destructive_command_prints_its_undo(main, held, mail, command):
    notice = main("store", *command.split()).stderr
    main(*notice.partition("To undo: holdover")[2].split())
    assert held("mail") == mail
