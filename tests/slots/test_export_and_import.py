"""`store export`, `store import` and `store diff`, with Holdover's own exports."""

import json
import os
import stat
from pathlib import Path

import pytest

import holdover
from holdover.slots import export_format


def changes(edits):
    return [(edit["address"], edit["name"], edit["change"]) for edit in edits]


def test_the_format_is_stable(hold, versioned_mail):
    assert hold.export_slots("mail/receiver") == {
        "format": "holdover-export",
        "version": 1,
        "address": "mail/receiver",
        "boxes": [
            {"node": "receiver", "scope": "private", "node_version": "1", "slots": {"uid": 5}},
            {
                "node": "receiver",
                "scope": "config",
                "node_version": "1",
                "slots": {"folder": "INBOX"},
            },
        ],
        "secrets": [],
    }


def test_a_pipe_moves_a_template_to_a_new_store(cli, hold, versioned_mail, data, new_store):
    deep = [[]]
    for _ in range(126):
        deep = [deep]
    odd = {"P5D": "1.10", "007": [2**64, -(10**700), 0.1], "[/]": "\x1b\x9b\u2028", "deep": deep}
    hold.import_slots("mail/forward", odd)
    other = new_store()
    exported = cli("store", "export", "mail").stdout
    cli("store", "import", "mail", "-", "--create", "--store", other, stdin=exported)
    with holdover.open(other) as copy:
        assert data(store=copy) == data()
        assert copy.ls("mail/receiver")["boxes"][0]["version"] == "1"


def test_an_export_file_is_private_and_never_the_store(main, versioned_mail, data, store, database):
    assert main("store", "export", "mail", "-o", "out.json", "--json").json()["names"] == 4
    if os.name == "posix":
        assert stat.S_IMODE(Path("out.json").stat().st_mode) == 0o600
    if database == "sqlite":
        main("store", "export", "mail", "-o", store, code=2)
    assert data() == versioned_mail


def test_an_export_too_large_to_import_is_not_written(main, versioned_mail, monkeypatch):
    monkeypatch.setattr(export_format, "MAX_BYTES", 100)
    assert "node by node" in main("store", "export", "mail", "-o", "out.json", code=2).stderr
    assert not Path("out.json").exists()


@pytest.mark.parametrize(
    ("source", "target", "replaced"),
    [
        ("mail", "", {"receiver", "receiver:config", "forward", "shared"}),
        ("mail", "/receiver", {"receiver", "receiver:config"}),
        ("mail", "/receiver:config", {"receiver:config"}),
        ("mail", "/shared", {"shared"}),
        ("mail/receiver", "", {"receiver", "receiver:config"}),
        ("mail/receiver", "/receiver:config", {"receiver:config"}),
        ("mail/receiver:config", "/receiver", {"receiver:config"}),
    ],
)
def test_replace_touches_what_both_sides_cover(
    source, target, replaced, hold, versioned_mail, data
):
    hold.create_branch("mail@dev")
    for box in versioned_mail:
        hold.set(f"mail@dev/{box}", "old", 0)
    hold.import_slots(f"mail@dev{target}", hold.export_slots(source), replace=True)
    assert data("mail@dev") == {
        box: versioned_mail[box] if box in replaced else {"old": 0} for box in versioned_mail
    }


def test_importing_at_another_box_copies(hold, versioned_mail, data):
    hold.import_slots("mail/shared", hold.export_slots("mail/forward"))
    hold.import_slots("mail/forward", hold.export_slots("mail/receiver"))
    assert data() == versioned_mail | {
        "shared": {"cursor": 4, "sent": 7},
        "forward": {"sent": 7, "uid": 5},
        "forward:config": {"folder": "INBOX"},
    }


def test_data_is_never_guessed_into_a_box(hold, versioned_mail, everything):
    hold.clear("mail/forward")
    before = everything()
    with pytest.raises(holdover.InputError, match="nothing for the node forward"):
        hold.import_slots("mail/forward", hold.export_slots("mail"))
    with pytest.raises(holdover.InputError, match="both its boxes"):
        hold.import_slots("mail/shared", hold.export_slots("mail/receiver"))
    with pytest.raises(holdover.InputError, match="fills one box"):
        hold.import_slots("mail", {"uid": 1})
    assert everything() == before


def test_a_tasks_data_can_be_exported_but_not_written(hold, versioned_mail, data):
    with holdover.task("mail/forward") as ctx:
        ctx.store.private("count").set(3)
    hold.import_slots("mail", hold.export_slots(f"task:{ctx.task_id}"))
    assert data()["forward"] == {"sent": 7, "count": 3}
    with pytest.raises(holdover.InputError, match="read-only"):
        hold.import_slots(f"task:{ctx.task_id}/forward", {"count": 4})


def test_data_of_another_version_goes_in_with_a_notice(
    main, hold, versioned_mail, data, template_file
):
    hold.export_slots("mail", output="before.json")
    hold.save_template(template_file(receiver="2", forward="1"))
    assert "receiver (1, now 2)" in main("store", "import", "mail", "before.json").stderr
    assert data() == versioned_mail


@pytest.mark.parametrize(
    ("spoil", "code", "says"),
    [
        ({"slots": {"big": "x" * 65_535}}, 2, 'mail/forward, name "big"'),
        ({"slots": {"n": [float("nan")]}}, 2, 'mail/forward, name "n"'),
        ({"slots": {"n": {"__REQUENCE_type": 1}}}, 2, 'mail/forward, name "n"'),
        ({"slots": {"n": "[secret:TOKEN]"}}, 2, 'mail/forward, name "n"'),
        ({"slots": {"": 1}}, 2, 'mail/forward, name ""'),
        ({"slots": {"n" * 100_000: 1}}, 2, "mail/forward, one name"),
        ({"slots": {str(n): n for n in range(64)}}, 2, "mail/forward: A box holds at most 64"),
        ({"slots": []}, 2, "(node forward)"),
        ({"scope": "shared"}, 2, "shared box of forward"),
        ({"node": "receiver"}, 2, "box of receiver appears twice"),
        ({"node": "forwrd"}, 3, "Did you mean forward?"),
    ],
)
def test_a_bad_entry_anywhere_imports_nothing(
    spoil, code, says, hold, main, versioned_mail, everything
):
    export = hold.export_slots("mail")
    for box in export["boxes"]:
        box["slots"]["new"] = 1
    export["boxes"].sort(key=lambda box: box["node"] == "forward")
    export["boxes"][-1] |= spoil
    before = everything()
    assert says in main("store", "import", "mail", "-", stdin=json.dumps(export), code=code).stderr
    assert everything() == before


@pytest.mark.parametrize(
    ("spoil", "says"),
    [({"version": 2}, "Upgrade"), ({"format": "Holdover"}, "not holdover-export")],
)
def test_another_format_is_not_taken_for_names(spoil, says, hold, versioned_mail):
    with pytest.raises(holdover.InputError, match=says):
        hold.import_slots("mail/shared", hold.export_slots("mail/shared") | spoil)


def test_import_is_locked_and_asks_before_replacing(main, versioned_mail, everything):
    before = everything()
    command = ("store", "import", "mail/receiver", "-", "--replace")
    assert "--yes" in main(*command, stdin="{}", code=2).stderr
    assert "- uid  5" in main(*command, "--dry-run", stdin="{}").stdout
    with holdover.task("mail/forward"):
        main(*command, "--yes", stdin="{}", code=4)
    assert everything() == before


@pytest.mark.parametrize(("answer", "slots"), [("y", {"new": 1}), ("n", {"uid": 5})])
@pytest.mark.parametrize(
    "line",
    [
        "echo new = 1 | holdover store import mail/receiver - --replace",
        "holdover store import mail/receiver <(echo new = 1) --replace",
    ],
    ids=["stdin", "pipe"],
)
def test_piped_data_is_confirmed_on_the_terminal(
    line, answer, slots, terminal, versioned_mail, data
):
    shell = terminal("bash", "-c", f"{line}; echo ENDED", NO_COLOR="1", TERM="dumb")
    assert "- uid  5" in shell.read_until("[y/N]")
    shell.type(f"{answer}\n")
    shell.read_until("ENDED")
    assert data()["receiver"] == slots


def test_diff_says_what_was_added_removed_and_changed(hold, main, versioned_mail):
    hold.create_branch("mail@dev")
    hold.import_slots("mail@dev", hold.export_slots("mail"))
    assert "No differences" in main("store", "diff", "mail", "mail@dev").stderr
    hold.import_slots("mail@dev/receiver", {"uid": True, "new": None})
    hold.clear("mail@dev/forward")
    expected = [
        ("mail/receiver", "new", "added"),
        ("mail/receiver", "uid", "changed"),
        ("mail/forward", "sent", "removed"),
    ]
    hold.export_slots("mail@dev", output="dev.json")
    for other in ("mail@dev", "dev.json"):
        edits = main("store", "diff", "mail", other, "--json").json()["edits"]
        assert sorted(changes(edits)) == sorted(expected)
    assert changes(hold.diff("mail/forward", "mail@dev")) == expected[2:]


def test_diff_ignores_the_order_of_keys(hold, versioned_mail):
    hold.set("mail/receiver", "uid", {"a": 1, "b": 2})
    assert hold.diff("mail/receiver", {"uid": {"b": 2, "a": 1}}) == []


def test_diff_prefers_an_address_to_a_file_of_its_name(hold, versioned_mail, write):
    for name in ("mail/receiver", "state"):
        write(name, '{"uid": 6}')
    assert hold.diff("mail/receiver", "mail/receiver") == []
    for file in ("./mail/receiver", "state"):
        assert changes(hold.diff("mail/receiver", file)) == [("mail/receiver", "uid", "changed")]


@pytest.mark.parametrize(
    ("exported", "saved", "kept"), [(None, "2", 7), ("2", "2", 7), ("1", "2", None)]
)
def test_the_first_save_keeps_what_was_imported_for_it(
    hold, remember, write, exported, saved, kept
):
    remember("old/step", {"n": 7}, version=exported)
    hold.import_slots("job", hold.export_slots("old"), create=True)
    node = f'kind = "command"\ncommand = ["true"]\nversion = "{saved}"'
    hold.save_template(write("job.toml", f'name = "job"\n[nodes.step]\n{node}'))
    assert hold.get("job/step", "n", default=None) == kept
