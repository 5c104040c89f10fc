"""A `*` in an address: what it stands for in `store ls`, `log` and `clear`."""

import pytest

import holdover

BOXES = ["a_1/fetch", "a_1/send", "a_1/shared", "ab1/fetch", "A_2/fetch", "b/Fetch", "b/fetch-old"]


@pytest.fixture
def jobs(hold):
    for address in BOXES:
        hold.set(address, "uid", 1, create=True)
    hold.create_branch("a_1@dev")
    hold.set("a_1@dev/fetch", "uid", 1)


def holding(hold, pattern):
    return [box["address"] for box in hold.ls(pattern)["boxes"] if box["slots"]]


MATCHES = {
    "*/fetch": ["A_2/fetch", "a_1/fetch", "ab1/fetch"],
    "a_*": ["a_1/fetch", "a_1/send", "a_1/shared"],
    "a_1/*": ["a_1/fetch", "a_1/send"],
    "a_1/s*": ["a_1/send"],
    "*/shared": ["a_1/shared"],
    "b/f*h*": ["b/fetch-old"],
    "*@dev/fetch": ["a_1@dev/fetch"],
}


def test_a_star_stands_for_any_part_of_an_id_and_nothing_else_is_special(hold, jobs):
    assert {pattern: holding(hold, pattern) for pattern in MATCHES} == MATCHES


def test_a_listing_of_a_pattern_names_each_template(main, jobs):
    index = main("store", "ls", "*/fetch").stdout.partition("\n\n")[0]
    assert all(address in index for address in MATCHES["*/fetch"])


@pytest.mark.parametrize(
    "command",
    [("store", "rm", "*/fetch", "uid"), ("template", "rm", "*", "-y"), ("store", "ls", "task:1/*")],
)
def test_other_commands_refuse_a_pattern(main, hold, jobs, command):
    assert "is a pattern" in main(*command, code=2).stderr
    assert holding(hold, "*/fetch") == MATCHES["*/fetch"]


def test_a_log_covers_what_a_listing_does(hold, jobs):
    for pattern, expected in {**MATCHES, None: sorted([*BOXES, "a_1@dev/fetch"])}.items():
        assert sorted(e["address"] for c in hold.log(pattern) for e in c["edits"]) == expected


def test_a_clear_of_a_pattern_asks_and_is_one_change(main, hold, jobs):
    assert (
        "3 names from */fetch, in 3 templates" in main("store", "clear", "*/fetch", code=2).stderr
    )
    cleared = main("store", "clear", "*/fetch", "--yes", "--json").json()
    assert (cleared["removed"], cleared["matched"]) == (3, MATCHES["*/fetch"])
    assert holding(hold, "*") == ["a_1/send", "a_1/shared", "b/Fetch", "b/fetch-old"]
    with holdover.task("ab1/fetch") as ctx:
        ctx.store.private("uid", "taskTemplate").set(2)
    assert hold.show_task(ctx.task_id)["cold_starts"][0]["cause"] == cleared["change"]

    asked = main("store", "undo", cleared["change"], code=2).stderr
    assert "although ab1 changed again" in asked
    assert holding(hold, "*/fetch") == ["ab1/fetch"]
    main("store", "undo", cleared["change"], "--yes")
    assert [hold.get(address, "uid") for address in MATCHES["*/fetch"]] == [1, 1, 1]


def test_a_purge_of_a_pattern_erases_only_what_it_matches(hold, jobs):
    hold.clear("*/f*", purge=True)
    logged = {edit["address"] for change in hold.log() for edit in change["edits"]}
    assert logged == {"a_1/send", "a_1/shared", "b/Fetch", "a_1@dev/fetch"}


@pytest.mark.parametrize("pattern", ["z*/fetch", "*/nothing", "b/z*"])
def test_a_pattern_that_matches_nothing_exits_3(main, jobs, pattern):
    for command in ("store ls {}", "store log {}", "store clear {} -y", "template bump {} 2 -y"):
        assert f"Nothing matches {pattern}" in main(*command.format(pattern).split(), code=3).stderr
    main("store", "clear", pattern, "--missing-ok")
