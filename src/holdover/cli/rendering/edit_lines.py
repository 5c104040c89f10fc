"""Edits as lines, in which the part that changed is the part that shows.

They are made of Rich's segments: a `Text` for each is too slow for a diff of a whole template.
"""

import os
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

from rich.cells import cell_len, set_cell_size
from rich.console import Console, ConsoleOptions, RenderResult
from rich.segment import Segment
from rich.style import Style
from rich.text import Text

from holdover.cli.rendering import tables
from holdover.model import jsontext, values
from holdover.model.wording import literal
from holdover.ops.views import EditView

_SIGNS = {
    "added": Segment("  + ", Style(color="green")),
    "changed": Segment("  ~ ", Style(color="yellow")),
    "removed": Segment("  - ", Style(color="red")),
}
_BOLD, _DIM, _MASKED = Style(bold=True), Style(dim=True), Style(color="yellow")
_ARROW = Segment(" → ", _DIM)
_PART_INDENT = Segment(" " * 6)
_VALUE_INDENT = 10  # under a label that is too long to share its line
_MOST_PARTS = 8
_CONTEXT = 12  # characters kept before the first that differs
_ABSENT = object()
_UNSET = "unset"

_Label = tuple[Segment, Segment]


class Edits:
    def __init__(self, edits: list[EditView]) -> None:
        self._edits = edits

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for edit in self._edits:
            yield from _edit(edit, options.max_width)


def _edit(edit: EditView, width: int) -> Iterator[Segment | Text]:
    label = _SIGNS[edit["change"]], Segment(literal(edit["name"]), _BOLD)
    old, new = edit["before"], edit["after"]
    if edit["change"] != "changed":
        yield from _entry(label, [_written(new if edit["change"] == "added" else old)], width)
        return
    sides = [_written(old), _written(new)]
    is_short = _fits(label, sides, width)
    parts = [] if is_short else list(islice(_differing("", old, new), _MOST_PARTS + 1))
    if not (parts and parts[0][0]):
        yield from _entry(label, sides, width)
        return
    yield _alone(label)
    for path, *pair in parts[:_MOST_PARTS]:
        part_label = _PART_INDENT, Segment(literal(path))
        yield from _entry(part_label, list(map(_written, pair)), width)
    if len(parts) > _MOST_PARTS:
        yield Text("      and more, which --json lists", "dim")


def _differing(path: str, old: Any, new: Any) -> Iterator[tuple[str, Any, Any]]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in {**old, **new}:
            step = f".{key}" if key.isidentifier() else f"[{jsontext.dumps(key)}]"
            yield from _differing(path + step, old.get(key, _ABSENT), new.get(key, _ABSENT))
    elif not values.same(old, new):
        yield path, old, new


def _entry(label: _Label, sides: list[str], width: int) -> Iterator[Segment | Text]:
    """A label with one value, or with an old and a new one."""
    margin = _margin(label)
    on_one_line = _fits(label, sides, width)
    if on_one_line or margin <= width * 0.6:
        yield from (*label, Segment("  "))
    else:
        margin = _VALUE_INDENT
        yield from (_alone(label), Segment(" " * margin))
    room = max(width - margin, _CONTEXT)
    if len(sides) > 1 and not on_one_line:
        sides = _from_the_difference(sides, room)
    yield from _value(sides[0], room)
    for side in sides[1:]:
        if not on_one_line:
            yield from (Segment.line(), Segment(" " * (margin - len(_ARROW.text))))
        yield from (_ARROW, *_value(side, room))
    yield Segment.line()


def _from_the_difference(sides: list[str], room: int) -> list[str]:
    same = len(os.path.commonprefix(sides))  # noqa: RUF071 - these are not paths
    if same <= max(room - _CONTEXT, _CONTEXT) or max(map(len, sides)) <= room:
        return sides
    return ["…" + side[same - _CONTEXT :] for side in sides]


def _value(written: str, room: int) -> list[Segment]:
    if len(written) > room or cell_len(written) > room:
        written = set_cell_size(written[:room], room - 1) + "…"
    if "[secret:" not in written:
        return [Segment(written, _DIM if written == _UNSET else None)]
    pieces = re.split(f"({tables.MASK})", written)
    return [Segment(piece, _MASKED if n % 2 else None) for n, piece in enumerate(pieces)]


def _written(value: object) -> str:
    return _UNSET if value is _ABSENT else literal(jsontext.dumps(value))


def _alone(label: _Label) -> Text:
    """A name is wrapped, never cut: it may have to be typed."""
    return Text.assemble(*((part.text, part.style or "") for part in label), overflow="fold")


def _margin(label: _Label) -> int:
    return sum(part.cell_length for part in label) + 2


def _fits(label: _Label, sides: list[str], width: int) -> bool:
    arrows = len(_ARROW.text) * (len(sides) - 1)
    return _margin(label) + arrows + sum(cell_len(side[:width]) for side in sides) <= width
