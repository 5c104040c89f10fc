"""The pieces that every table is made of. Stored text only ever enters as plain `Text`."""

import sys
from collections.abc import Iterable
from datetime import UTC, datetime

from rich import box
from rich.console import Console, Group, RenderableType
from rich.table import Column, Table
from rich.text import Text

from holdover.cli import output
from holdover.model import jsontext

# More than any terminal shows of one cell, and far less than a value can be.
_MOST_SHOWN = 1000
_AGES = ((86_400, "d"), (3600, "h"), (60, "min"), (1, "s"))


class _Console(Console):
    def on_broken_pipe(self) -> None:
        self.quiet = True
        output.discard(sys.stderr if self.stderr else sys.stdout)


def console(*, stderr: bool = False) -> Console:
    (sys.stderr if stderr else sys.stdout).reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    return _Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def show(parts: Iterable[RenderableType], *, stderr: bool = False) -> None:
    console(stderr=stderr).print(Group(*parts))


def table(*columns: str | Column) -> Table:
    """A column given by its title alone wraps, so that an address is never cut."""
    return Table(
        *(Column(c, overflow="fold") if isinstance(c, str) else c for c in columns),
        box=box.SIMPLE_HEAD,
        show_edge=False,
        pad_edge=False,
        collapse_padding=True,
        header_style="bold",
        border_style="dim",
    )


def figures(title: str) -> Column:
    return Column(title, justify="right", no_wrap=True)


def fields(rows: Iterable[tuple[str, str | None]]) -> Table:
    """Labelled facts, one a line."""
    grid = Table.grid(Column(style="dim", no_wrap=True), Column(overflow="fold"), padding=(0, 2))
    for label, fact in rows:
        if fact is not None:
            grid.add_row(label, text(fact, keep="\n"))
    return grid


def text(plain: object, style: str = "", keep: str = "") -> Text:
    return Text(output.literal(str(plain), keep), style)


def value(shown: object, masked: bool = False) -> Text:
    """A scrubbed value as one line of JSON, cut short where the room ends."""
    cell = text(jsontext.dumps(shown)[:_MOST_SHOWN])
    cell.no_wrap, cell.overflow = True, "ellipsis"
    if masked:
        cell.highlight_regex(r"\[secret:\w*\]?", "yellow")
    return cell


def ago(timestamp: str | None) -> str:
    if timestamp is None:
        return ""
    seconds = (datetime.now(UTC) - datetime.fromisoformat(timestamp)).total_seconds()
    ages = (f"{seconds // span:.0f} {unit} ago" for span, unit in _AGES if seconds >= span)
    return next(ages, "just now")


def status(name: str) -> Text:
    colours = {"successful": "green", "failed": "red", "running": "cyan", "pending": "yellow"}
    return Text(name, colours.get(name, "dim"))
