"""`store ls`, once or live."""

import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from holdover.cli import rendering
from holdover.cli.invocation import session
from holdover.cli.terminal import output, reporting
from holdover.ops import listing

_REFRESH_SECONDS = 0.5
_MORE = "… and more. Watch one node, or use a taller window."


def show(address: str | None, *, as_json: bool) -> None:
    _print(_view(address), as_json)


def watch(address: str | None, *, as_json: bool) -> None:
    """Redraw on a terminal; elsewhere, print again at each change. Ends at Ctrl-C."""
    from rich.live import Live

    console = rendering.tables.console()
    with suppress(KeyboardInterrupt):
        if console.is_interactive and not as_json:
            # A screen of its own, because a table redrawn in place is garbled by a resize.
            with Live(console=console, auto_refresh=False, screen=True) as live:
                for view in _views(address):
                    live.update(
                        rendering.tables.cropped(console, _tables(view), _MORE), refresh=True
                    )
        last = None
        for view in _views(address):
            if view != last:
                _print(last := view, as_json)
            if output.reader_has_gone():
                return


def _view(address: str | None) -> Any:
    if address is None:
        return {"templates": listing.list_branches(session())}
    return listing.ls(session(), address)


def _views(address: str | None) -> Iterator[Any]:
    while True:
        yield _view(address)
        time.sleep(_REFRESH_SECONDS)


def _print(view: Any, as_json: bool) -> None:
    reporting.result(view, as_json, lambda: _tables(view))


def _tables(view: Any) -> Iterator[Any]:
    if "templates" in view:
        return rendering.store_tables.branches(view["templates"])
    return rendering.store_tables.listing(view)
