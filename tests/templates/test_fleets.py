"""One bump or clear of many templates: all or none, and one change."""

import json

import pytest

import holdover

DOUBLE = "def migrate(node, old, new, slots):\n    return {'twice': slots['uid'] * 2}\n"


def doubled(node, old_version, new_version, slots):
    return {"twice": slots["uid"] * 2}


@pytest.fixture
def fleet(hold, write):
    write("double.py", DOUBLE)

    def make(count):
        for number in range(1, count + 1):
            hold.set(f"job-{number:03}/fetch", "uid", number, create=True)
        hold.bump("*/fetch", "1", carry=True)
        return state(hold)

    return make


def state(hold, pattern="*/fetch"):
    return [
        (box["version"], {slot["name"]: slot["value"] for slot in box["slots"]})
        for box in hold.ls(pattern)["boxes"]
        if box["scope"] == "private"
    ]


@pytest.mark.parametrize("count", [30, 200])
def test_a_migration_that_fails_on_the_18th_template_changes_none(main, hold, fleet, count):
    fleet(count)
    hold.rm("job-018/fetch", "uid")
    before, log = state(hold), hold.log()
    bump = ("template", "bump", "*/fetch", 2, "--migrate", "double.py", "--yes")
    assert "job-018: The migration of fetch raised KeyError" in main(*bump, code=2).stderr
    assert (state(hold), hold.log()) == (before, log)

    hold.set("job-018/fetch", "uid", 18)
    main(*bump)
    assert state(hold) == [("2", {"twice": 2 * n}) for n in range(1, count + 1)]


def test_a_fleet_bump_asks_first_and_a_single_one_does_not(main, hold, fleet):
    before = fleet(3)
    assert "3 templates" in main("template", "bump", "*/fetch", 2, code=2).stderr
    preview = main("template", "bump", "*/fetch", 2, "--dry-run", "--json").json()
    assert (preview["change"], preview["removed"], len(preview["edits"])) == (None, 3, 3)
    assert state(hold) == before
    main("template", "bump", "job-001/fetch", 2)
    assert state(hold) == [("2", {}), *before[1:]]


def test_a_fleet_bump_is_one_change_in_every_log(main, hold, fleet):
    before = fleet(3)
    bump = ("template", "bump", "*/fetch", 2, "--migrate", "double.py", "--yes", "--json")
    change = main(*bump).json()["change"]
    newest, older = main("store", "log", "--limit", 2, "--json").json()["changes"]
    assert (newest["id"], len(newest["nodes"]), len(newest["edits"])) == (change, 3, 6)
    assert len(older["nodes"]) == 3
    [own] = hold.log("job-002", limit=1)
    assert (own["id"], {edit["address"] for edit in own["edits"]}) == (change, {"job-002/fetch"})

    hold.undo(change)
    assert state(hold) == [("2", slots) for _, slots in before]


def test_a_fleet_rolls_back_and_forth_as_one(hold, fleet):
    before = fleet(3)
    change = hold.bump("*/fetch", "2", migrate=doubled)["change"]
    after = state(hold)
    back = hold.rollback(change, yes=True)["change"]
    assert state(hold) == before
    hold.rollback(back, yes=True)
    assert state(hold) == after


def test_a_change_outlives_the_first_of_its_templates(hold, fleet):
    before = fleet(3)
    change = hold.bump("*/fetch", "2", migrate=doubled)["change"]
    hold.delete_template("job-001")
    hold.rollback(change, yes=True)
    assert state(hold) == before[1:]


def test_retention_drops_no_half_of_a_change(hold, fleet, sql, monkeypatch):
    fleet(3)
    change = hold.clear("*/fetch")["change"]
    sql(f"UPDATE changes SET made_at = 0 WHERE id = {change}")
    hold.prune_tasks()
    assert change not in [logged["id"] for logged in hold.log()]


def test_one_template_that_has_moved_on_stops_a_rollback_of_all(hold, fleet):
    fleet(3)
    change = hold.bump("*/fetch", "2", migrate=doubled)["change"]
    hold.bump("job-003/fetch", "3", carry=True)
    now = state(hold)
    with pytest.raises(holdover.InputError, match="job-003 has changed again"):
        hold.rollback(change, yes=True)
    assert state(hold) == now


@pytest.mark.parametrize(
    "command", [("template", "bump", "*/fetch", 2, "--carry"), ("store", "clear", "*/fetch")]
)
def test_an_active_task_in_any_template_blocks_all_and_is_named(main, hold, fleet, command):
    before = fleet(3)
    task = hold.start_task("job-002")["task"]
    for agreed in ((), ("--yes",)):
        assert f"job-002 is in use by task {task}" in main(*command, *agreed, code=4).stderr
    assert main(*command, "--dry-run", "--json").json()["blocked_by"] == [task]
    assert state(hold) == before


def test_a_template_from_a_file_is_named_and_stops_all(hold, fleet, write):
    before = fleet(2)
    hold.save_template(write("z.toml", 'name = "z"\n[nodes.fetch]\nkind = "service"\n'))
    with pytest.raises(holdover.InputError, match="z was saved from a file"):
        hold.bump("*/fetch", "2")
    assert state(hold, "job-*/fetch") == before


def test_a_star_for_the_node_bumps_every_node_that_has_a_version(hold, fleet):
    fleet(1)
    hold.set("job-001/send", "uid", 4, create=True)
    hold.create_storage_node("job-001/rows")
    hold.bump("job-001/*", "2", migrate=doubled)
    assert state(hold, "job-001") == [("2", {"twice": 2}), ("2", {"twice": 8})]


def test_a_kill_during_a_migration_changes_none(hold, fleet, spawn, write):
    before = fleet(5)
    write(
        "stall.py",
        """
        import os, time

        def migrate(node, old, new, slots):
            if slots["uid"] == 4:
                os.write(1, b"stalled\\n")
                time.sleep(60)
            return {}
        """,
    )
    bump = spawn("holdover", "template", "bump", "*/fetch", 2, "--migrate", "stall.py", "--yes")
    assert bump.stdout.readline() == "stalled\n"
    bump.kill()
    bump.wait()
    assert state(hold) == before
    hold.bump("*/fetch", "2", migrate=doubled)
    assert [version for version, _ in state(hold)] == ["2"] * 5


def test_overlapping_fleet_commands_do_not_deadlock(hold, fleet, race):
    fleet(12)
    hold.create_branch("job-005@dev")
    race(
        4,
        """
        wait_for_the_others()
        for turn in range(6):
            pattern = random.choice(["*/fetch", "*1*/fetch", "job-00*/*"])
            if me == 0:
                hold.undo(hold.clear(pattern)["change"] or hold.log()[0]["id"], yes=True)
            elif me == 1:
                hold.create_branch(f"job-005@b{turn}")
                hold.set("job-010/fetch", "other", turn)
            else:
                hold.bump(pattern, f"{me}.{turn}", migrate=lambda *given: given[-1])
        """,
    )
    assert not hold.check()["damage"]


def test_each_template_of_a_change_masks_its_own_secrets(main, hold, fleet, remember):
    fleet(2)
    remember("job-002/fetch", {"token": "s3cr3t-pin"}, secrets={"PIN": "s3cr3t-pin"})
    shown = main("store", "clear", "*", "--dry-run", "--json").output
    hold.clear("*", reason="s3cr3t-pin leaked")
    shown += json.dumps(hold.log()) + json.dumps(hold.log("*/fetch"))
    assert "token" in shown
    assert "s3cr3t-pin" not in shown
