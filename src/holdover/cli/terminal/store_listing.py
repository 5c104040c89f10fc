"""`store ls`, once or live."""

import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import TYPE_CHECKING, Any

from holdover.cli.invocation import session
from holdover.cli.terminal import output, reporting
from holdover.ops.slots import reading
from holdover.ops.templates.listing import list_branches

if TYPE_CHECKING:
    from rich.console import Console, Group

_REFRESH_SECONDS = 0.5


def show(address: str | None, *, as_json: bool) -> None:
    _print(_view(address), as_json)


def watch(address: str | None, *, as_json: bool) -> None:
    """Redraw on a terminal; elsewhere, print again at each change. Ends at Ctrl-C."""
    from rich.live import Live

    from holdover.cli.rendering import tables

    console = tables.console()
    with suppress(KeyboardInterrupt):
        if console.is_interactive and not as_json:
            # A screen of its own, because a table redrawn in place is garbled by a resize.
            with Live(console=console, auto_refresh=False, screen=True) as live:
                for view in _views(address):
                    live.update(_cropped(console, _table(view)), refresh=True)
        last = None
        for view in _views(address):
            if view != last:
                _print(last := view, as_json)
            if output.reader_has_gone():
                return


def _cropped(console: "Console", table: "Group") -> "Group":
    """As much as fits on the screen, and a word if that is not all."""
    from rich.console import Group
    from rich.segment import Segment, SegmentLines
    from rich.text import Text

    lines = list(islice(Segment.split_lines(console.render(table)), console.height + 1))
    if len(lines) <= console.height:
        return table
    more = Text("… and more. Watch one node, or use a taller window.", "dim", no_wrap=True)
    return Group(SegmentLines(lines[: console.height - 1], new_lines=True), more)


def _view(address: str | None) -> Any:
    if address is None:
        return {"templates": list_branches(session())}
    return reading.ls(session(), address)


def _views(address: str | None) -> Iterator[Any]:
    while True:
        yield _view(address)
        time.sleep(_REFRESH_SECONDS)


def _print(view: Any, as_json: bool) -> None:
    reporting.result(view, as_json, lambda: [_table(view)])


def _table(view: Any) -> "Group":
    from rich.console import Group

    from holdover.cli.rendering import store_tables

    if "templates" in view:
        return Group(*store_tables.branches(view["templates"]))
    return Group(*store_tables.listing(view))
