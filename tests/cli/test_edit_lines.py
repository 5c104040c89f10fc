"""At 80 columns, a changed value shows the part that changed."""

import pytest

STAMP = "2026-01-05T10:00:00Z"
STREAMS = {name: {"key": "updated_at", "at": STAMP} for name in ("orders", "users")}


@pytest.mark.parametrize(
    ("before", "after", "shown"),
    [
        (5, 6, ["~ k  5 → 6"]),
        ({"a": 1}, {"a": 2}, ['~ k  {"a":1} → {"a":2}']),
        (
            STREAMS,
            STREAMS | {"users": {"key": "updated_at", "at": 0}, "a b": None},
            ["~ k", f'.users.at  "{STAMP}" → 0', '["a b"]  unset → null'],
        ),
        ([0] * 900, [0] * 900 + [7], ["~ k  …,0,0,0,0,0,0]", "→ …,0,0,0,0,0,0,7]"]),
        ("a" * 50, "b" * 50, [f'~ k  "{"a" * 50}"', f'→ "{"b" * 50}"']),
    ],
)
def test_what_changed_is_in_view(before, after, shown, hold, main, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    for node, value in (("a", before), ("b", after)):
        hold.set(f"job/{node}", "k", value, create=True)
    _, *lines = main("store", "diff", "job/a", "job/b").stdout.splitlines()
    assert [line.strip() for line in lines] == shown


def test_a_long_name_is_whole_and_leaves_room_for_its_value(hold, main):
    hold.set("job/a", "n" * 128, "the value", create=True)
    shown = main("store", "log", "job").stdout
    assert "n" * 128 in "".join(shown.split())
    assert '"the value"' in shown
