"""`store ls`, once or live."""

import time
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import typer

from holdover.cli import failures, rendering
from holdover.cli.invocation import session
from holdover.cli.terminal import output, reporting
from holdover.ops import listing

_REFRESH_SECONDS = 0.5


def show(address: str | None, stale: str | None = None, *, as_json: bool) -> None:
    _print(view := _view(address, stale), as_json)
    if stale is not None and view["boxes"]:
        raise typer.Exit(failures.FAILED)


def watch(address: str | None, stale: str | None, *, as_json: bool) -> None:
    """Redraw on a terminal; elsewhere, print again at each change. Ends at Ctrl-C."""
    from rich.live import Live

    console = rendering.tables.console()
    with suppress(KeyboardInterrupt):
        if console.is_interactive and not as_json:
            # A screen of its own, because a table redrawn in place is garbled by a resize.
            with Live(console=console, auto_refresh=False, screen=True) as live:
                for view in _views(address, stale):
                    live.update(
                        rendering.tables.fitted(console, partial(_tables, view)), refresh=True
                    )
        last = None
        for view in _views(address, stale):
            if view != last:
                _print(last := view, as_json)
            if output.reader_has_gone():
                return


def _view(address: str | None, stale: str | None) -> Any:
    if address is None and stale is None:
        return {"templates": listing.list_branches(session())}
    return listing.ls(session(), address, stale=stale)


def _views(address: str | None, stale: str | None) -> Iterator[Any]:
    while True:
        yield _view(address, stale)
        time.sleep(_REFRESH_SECONDS)


def _print(view: Any, as_json: bool) -> None:
    reporting.result(view, as_json, lambda: _tables(view))


def _tables(view: Any, most: int | None = None) -> Iterator[Any]:
    if "templates" in view:
        return rendering.store_tables.branches(view["templates"], most)
    if "stale" in view:
        return rendering.store_tables.stale(view, most)
    return rendering.store_tables.listing(view, most)
