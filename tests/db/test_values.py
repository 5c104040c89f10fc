"""What PostgreSQL is fussy about comes back as it went in, on both databases."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import holdover

VALUES = [
    "\0",
    "a\0b\\u0000",
    {"\0": ["\0"]},
    {"z": 1, "a": 2, "aa": 3, "B": 4, "": 5},
    2**63,
    -(10**5000),
    1.0,
    -0.0,
    5e-324,
    1.7976931348623157e308,
    "\U0010ffff\ufffe\ufeff😀e\u0301",
    "'; -- $1 ? {now} %s \\N \\. \t\r\n",
    "x" * 65_534,
]
NAMES = ["\0", "a\0b", "a", "A", "a ", " ", "B", "é", "e\u0301", "\\x00", "%_", "?", "😀" * 128]


def same(left, right):
    """Equal, with the same types and the same order of keys."""
    return left == right if isinstance(left, int) else repr(left) == repr(right)


@pytest.mark.parametrize("value", VALUES, ids=range(len(VALUES)))
def test_a_value_survives_writes_rewrites_and_undo(hold, value):
    with holdover.task("job/node") as ctx:
        slot = ctx.store.private("name", "taskTemplate")
        for _ in ("write", "rewrite"):
            slot.set(value)
            assert same(slot.get(), value)
    hold.undo(hold.clear("job")["change"])
    assert same(hold.get("job/node", "name"), value)


def test_names_are_kept_apart_and_listed_by_code_point(hold):
    with holdover.task("job/node") as ctx:
        for name in NAMES:
            ctx.store.private(name, "taskTemplate").set(name)
    slots = hold.ls("job/node")["boxes"][0]["slots"]
    assert [(slot["name"], slot["value"]) for slot in slots] == [(n, n) for n in sorted(NAMES)]


def test_any_name_holds_any_text(store):
    with holdover.task("job/node") as ctx:

        @given(st.text(min_size=1, max_size=128), st.text())
        def round_trip(name, text):
            slot = ctx.store.private(name, "taskTemplate")
            slot.set(text)
            assert slot.get() == text
            slot.delete()

        round_trip()


def test_a_tasks_error_may_hold_anything(hold):
    with pytest.raises(ValueError, match="bad"), holdover.task("job/node") as ctx:
        raise ValueError("bad \0 byte \udc80")
    assert hold.show_task(ctx.task_id)["error"].startswith("ValueError: bad \0 byte")


def test_templates_are_listed_in_one_order(hold):
    for name in ("b", "B", "_a", "a-b", "ab"):
        hold.set(f"{name}/node", "name", 1, create=True)
    listed = hold.list_branches()
    assert [branch["template"] for branch in listed] == ["B", "_a", "a-b", "ab", "b"]
    assert {type(branch["bytes"]) for branch in listed} == {int}


def test_nothing_but_a_write_makes_a_store(hold):
    assert hold.list_branches() == hold.list_tasks() == []
    hold.import_slots("job/node", {"name": 1}, create=True, dry_run=True)
    with pytest.raises(holdover.NotFoundError):
        hold.set("job/node", "name", 1)
    assert not hold.info()["exists"]
