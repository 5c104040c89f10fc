"""`--migrate`: all of it lands with the save, or none of it."""

import pytest

import holdover

SECRET = "hunter2-Zq7vXk2Jw9Rb"
HEAD = "def migrate(node, old_version, new_version, slots):\n"
NEST = HEAD + "    return {'inbox': slots}\n"


@pytest.fixture
def migrate(main, write, template_file):
    """Saves version 2 of `mail`'s nodes with that script."""

    def save(script, *flags, code=0, **settings):
        file = template_file(receiver="2", forward="2", **settings)
        script = write("scripts/migrate.py", script)
        return main("template", "save", file, "--migrate", script, *flags, code=code)

    return save


def test_the_private_box_is_migrated_and_the_rest_carried(
    migrate, versioned_mail, data, everything
):
    migrate(NEST)
    nested = {"receiver": {"inbox": {"uid": 5}}, "forward": {"inbox": {"sent": 7}}}
    assert data() == versioned_mail | nested
    once = everything()
    migrate(NEST)
    assert everything() == once


def test_it_is_called_for_cold_starts_alone(hold, template_file):
    hold.save_template(template_file(same="1", bumped="1", old="1", removed="1"))
    calls = []
    hold.save_template(
        template_file(same="1", bumped="2", renamed="3", added="1"),
        carry=["old=renamed"],
        migrate=lambda *arguments: calls.append(arguments) or {},
    )
    assert calls == [("bumped", "1", "2", {}), ("renamed", "1", "3", {})]


def test_a_dry_run_shows_before_and_after(migrate, versioned_mail, everything):
    before = everything()
    script = HEAD + "    return {name: value * 100 for name, value in slots.items()}"
    assert "uid  5 → 500" in migrate(script, "--dry-run").stdout
    edits = migrate(script, "--dry-run", "--json").json()["edits"]
    assert [(e["name"], e["before"], e["after"]) for e in edits] == [
        ("uid", 5, 500),
        ("sent", 7, 700),
    ]
    assert everything() == before


@pytest.mark.parametrize(
    ("statement", "says"),
    [
        ("raise KeyError('uid')", "raised KeyError: 'uid' ("),
        ("import json; json.loads('')", "migrate.py, line 4)"),
        ("raise SystemExit(0)", "raised SystemExit"),
        ("return migrate(node, 1, 2, slots)", "raised RecursionError"),
        ("import holdover; holdover.open().ls('nowhere')", "raised NotFoundError"),
        ("pass", "returned None"),
        ("return [slots]", "returned a list"),
        ("return {1: 2}", "is a string, not int"),
        ("return {'': 2}", "1 to 128 characters"),
        ("return {'n' * 129: 2}", "1 to 128 characters"),
        ("return {str(n): n for n in range(65)}", "at most 64 names"),
        ("return {'big': 'x' * 65_535}", 'name "big"'),
        ("return {'when': {'at': [float('nan')]}}", "$.at[0]"),
        ("return {'ids': {1, 2}}", 'name "ids"'),
    ],
)
def test_a_bad_migration_changes_nothing(statement, says, migrate, versioned_mail, everything):
    before = everything()
    script = f"{HEAD}    if node == 'receiver':\n        return {{}}\n    {statement}\n"
    error = migrate(script, code=2).stderr
    assert "migration of forward" in error
    assert says in error
    assert everything() == before


@pytest.mark.parametrize(
    ("script", "says"),
    [
        ("def migrate(:", "SyntaxError"),
        ("import no_such_module", "ModuleNotFoundError"),
        ("migrate = 1", "no function migrate"),
        ("def migrate(slots): return slots", "TypeError"),
    ],
)
def test_a_bad_file_changes_nothing(script, says, migrate, versioned_mail, everything):
    before = everything()
    assert says in migrate(script, code=2).stderr
    assert everything() == before


def test_a_kill_in_the_middle_changes_nothing(
    cli, write, versioned_mail, everything, template_file
):
    before = everything()
    script = f"import os\n{HEAD}    return {{}} if node == 'receiver' else os._exit(9)"
    file = template_file(receiver="2", forward="2")
    cli("template", "save", file, "--migrate", write("migrate.py", script), code=9)
    assert everything() == before


def test_it_may_import_a_neighbour_and_print(migrate, versioned_mail, data, write):
    write("scripts/migration_shapes.py", "def nested(slots): return {'inbox': slots}")
    script = f"from migration_shapes import nested\nprint('loaded')\n{HEAD}"
    result = migrate(script + "    print(node, '\\x1b[2J')\n    return nested(slots)", "--json")
    assert result.json()["added"] == 2
    assert result.stderr.startswith("loaded\nreceiver \\u001b[2J\n")
    assert data()["receiver"] == {"inbox": {"uid": 5}}


@pytest.mark.parametrize("has_key", [True, False])
@pytest.mark.parametrize(
    "statement", ["raise ValueError(slots)", "return {slots['token']: {slots['token']: b''}}"]
)
def test_a_failure_shows_no_secret(
    statement, has_key, migrate, versioned_mail, remember, monkeypatch
):
    remember("mail/receiver", {"token": SECRET}, secrets={"TOKEN": SECRET})
    if not has_key:
        monkeypatch.setenv("HOLDOVER_KEY", "a wrong key")
    shown = migrate(f"{HEAD}    print(slots)\n    {statement}", code=2).output
    assert SECRET not in shown
    assert ("[secret:TOKEN]" in shown) == has_key


def test_a_secret_that_it_writes_stays_masked(migrate, versioned_mail, hold, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TOKEN", SECRET)
        migrate(f"import os\n{HEAD}    return {{'auth': os.environ['TOKEN']}}", secrets=["TOKEN"])
    assert hold.peek("mail/receiver", "auth") == {"value": "[secret:TOKEN]", "masked": True}


def test_a_migration_can_be_taken_back(hold, remember, data):
    remember("job/step", {"uid": 5}, version="1")
    plan = hold.bump("job/step", "2", migrate=lambda node, old, new, slots: {"inbox": slots})
    assert data("job") == {"step": {"inbox": {"uid": 5}}}
    hold.bump("job/step", "1", carry=True)
    hold.undo(plan["change"])
    assert data("job") == {"step": {"uid": 5}}


def test_a_failed_merge_keeps_the_branch(hold, versioned_mail, data, everything, template_file):
    hold.create_branch("mail@dev")
    hold.save_template(template_file(receiver="2", forward="1"), branch="dev")
    before = everything()
    with pytest.raises(holdover.InputError, match="migration of receiver raised KeyError"):
        hold.merge_branch("mail@dev", migrate=lambda node, old, new, slots: slots["absent"])
    assert everything() == before
    hold.merge_branch("mail@dev", migrate=lambda node, old, new, slots: {"inbox": slots})
    assert data()["receiver"] == {"inbox": {"uid": 5}}
