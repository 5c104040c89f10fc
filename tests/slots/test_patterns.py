"""A `*` in an address: what it stands for in `store ls`, `log` and `clear`."""

import pytest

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
