"""One edit as a few lines, in which the part that changed is the part that shows."""

import os
from collections.abc import Iterator
from itertools import islice
from typing import Any

from rich.text import Text

from holdover.cli import tables
from holdover.model import jsontext, values
from holdover.ops.views import EditView

_SIGNS = {"added": ("+", "green"), "changed": ("~", "yellow"), "removed": ("-", "red")}
_LINE = 80  # columns that an edit may fill before it is split up
_LONG_LABEL = 48
_MOST_PARTS = 8
_CONTEXT = 12  # characters kept before the first that differs
_ABSENT = object()
_ARROW = Text("→ ", "dim")


def lines(edit: EditView) -> Iterator[Text]:
    sign, colour = _SIGNS[edit["change"]]
    head = Text.assemble((f"  {sign} ", colour), tables.text(edit["name"], "bold"))
    before, after, masked = edit["before"], edit["after"], edit["masked"]
    if edit["change"] != "changed":
        yield from _labelled(head, tables.value(after if sign == "+" else before, masked))
        return
    parts = list(islice(_differing("", before, after), _MOST_PARTS + 1))
    if not parts or not parts[0][0] or _fits(head, *(tables.value(v) for v in (before, after))):
        yield from _transition(head, before, after, masked)
        return
    yield head
    for path, old, new in parts[:_MOST_PARTS]:
        yield from _transition(tables.text(f"      {path}"), old, new, masked)
    if len(parts) > _MOST_PARTS:
        yield Text("      and more, which --json lists", "dim")


def _differing(path: str, old: Any, new: Any) -> Iterator[tuple[str, Any, Any]]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in {**old, **new}:
            step = f".{key}" if key.isidentifier() else f"[{jsontext.dumps(key)}]"
            yield from _differing(path + step, old.get(key, _ABSENT), new.get(key, _ABSENT))
    elif not values.same(old, new):
        yield path, old, new


def _transition(label: Text, old: object, new: object, masked: bool) -> Iterator[Text]:
    before, after = (
        Text("unset", "dim") if side is _ABSENT else tables.value(side, masked)
        for side in (old, new)
    )
    if _fits(label, before, after):
        yield _cut(Text.assemble(label, "  ", before, " ", _ARROW, after))
        return
    margin = _margin(label)
    if _ABSENT not in (old, new):
        written = [jsontext.dumps(old), jsontext.dumps(new)]
        if (shared := len(os.path.commonprefix(written))) > _LINE - margin - _CONTEXT:  # noqa: RUF071
            before, after = (tables.text("…" + t[shared - _CONTEXT :][:_LINE]) for t in written)
    yield from _labelled(label, before)
    yield _cut(Text.assemble(" " * (margin - _ARROW.cell_len), _ARROW, after))


def _labelled(label: Text, value: Text) -> Iterator[Text]:
    if label.cell_len > _LONG_LABEL:  # a name is never cut: it may have to be typed
        yield label
        yield _cut(Text.assemble(" " * _margin(label), value))
    else:
        yield _cut(Text.assemble(label, "  ", value))


def _margin(label: Text) -> int:
    """The column at which the label's values start."""
    return 10 if label.cell_len > _LONG_LABEL else label.cell_len + 2


def _fits(label: Text, before: Text, after: Text) -> bool:
    return label.cell_len + before.cell_len + after.cell_len + 5 <= _LINE


def _cut(line: Text) -> Text:
    line.no_wrap, line.overflow = True, "ellipsis"
    return line
