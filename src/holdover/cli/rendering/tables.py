"""The pieces that every table is made of. Stored text only ever enters as plain `Text`."""

import sys
from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime

from rich import box
from rich.console import Console, ConsoleOptions, Group, RenderableType, RenderResult
from rich.padding import Padding
from rich.segment import Segment, SegmentLines
from rich.table import Column, Table
from rich.text import Text

from holdover.cli.terminal import output
from holdover.model import jsontext
from holdover.model.wording import count, literal
from holdover.ops.views import DatasetCard

# More than any terminal shows of one cell, and far less than a value can be.
_MOST_SHOWN = 1000
MASK = r"\[secret:\w*\]?"  # even one that has been cut short
_NARROW = 60  # columns
_AGES = ((86_400, "d"), (3600, "h"), (60, "min"), (1, "s"))


class _Console(Console):
    def on_broken_pipe(self) -> None:
        self.quiet = True
        output.discard(sys.stderr if self.stderr else sys.stdout)


class _Addresses(Column):
    """Its cells are pasted into commands, so they are never broken to make room."""


class _Table(Table):
    """On a terminal too narrow for its columns, each row becomes a few labelled lines."""

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        room = options.max_width
        whole = [cell for c in self.columns if isinstance(c, _Addresses) for cell in c.cells]
        longest = max((cell.cell_len for cell in whole if isinstance(cell, Text)), default=0)
        is_tight = room < _NARROW or longest > room // 2
        if is_tight and console.measure(self, options=options.update_width(999))[1] > room:
            return self._stacked()
        return super().__rich_console__(console, options)

    def _stacked(self) -> Iterator[RenderableType]:
        titles = [str(column.header).lower() for column in self.columns]
        for first, *rest in zip(*(column.cells for column in self.columns), strict=True):
            yield first
            for title, cell in zip(titles[1:], rest, strict=True):
                if not isinstance(cell, (str, Text)):
                    yield Padding.indent(cell, 2)
                elif str(cell):
                    yield Padding.indent(Text.assemble((f"{title}: ", "dim"), cell), 2)


def console(*, stderr: bool = False) -> Console:
    (sys.stderr if stderr else sys.stdout).reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    return _Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def show(parts: Iterable[RenderableType], *, stderr: bool = False) -> None:
    screen = console(stderr=stderr)
    with screen.capture() as captured:
        screen.print(Group(*parts))
    # Rich pads every line, which is noise in a file, a diff or a pasted address.
    output.styled(
        "".join(f"{line.rstrip(' ')}\n" for line in captured.get().split("\n")[:-1]), stderr
    )


def fitted(screen: Console, draw: Callable[[int], Iterable[RenderableType]]) -> Group:
    """What `draw` makes of as many rows as fit on the screen. Any lines still over are counted."""
    rows = screen.height
    while True:
        lines = list(Segment.split_lines(screen.render(Group(*draw(rows)))))
        if len(lines) <= screen.height:
            return Group(SegmentLines(lines, new_lines=True))
        if rows == 1:
            shown = lines[: screen.height - 1]
            more = f"… and {count(len(lines) - len(shown), 'more line')}. Watch one node to see it."
            return Group(SegmentLines(shown, new_lines=True), Text(more, "dim", no_wrap=True))
        rows = max(1, min(rows - 1, rows * screen.height // len(lines)))


def table(*columns: str | Column) -> Table:
    """A column given by its title alone wraps, so that an address is never cut."""
    return _Table(
        *(Column(c, overflow="fold") if isinstance(c, str) else c for c in columns),
        box=box.SIMPLE_HEAD,
        show_edge=False,
        pad_edge=False,
        collapse_padding=True,
        header_style="bold",
        border_style="dim",
    )


def addresses(title: str) -> Column:
    return _Addresses(title, no_wrap=True)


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
    return Text(literal(str(plain), keep), style)


def value(shown: object, masked: bool = False) -> Text:
    """A scrubbed value as one line of JSON, cut short where the room ends."""
    return one_line(jsontext.dumps(shown), masked)


def one_line(plain: str, masked: bool) -> Text:
    cell = text(plain if len(plain) <= _MOST_SHOWN else f"{plain[:_MOST_SHOWN]}…")
    cell.no_wrap, cell.overflow = True, "ellipsis"
    if masked:
        cell.highlight_regex(MASK, "yellow")
    return cell


def mode(card: DatasetCard) -> str:
    """`append`, `upsert on id, day`."""
    return f"upsert on {', '.join(card['keys'])}" if card["mode"] == "upsert" else card["mode"]


def age(timestamp: str) -> float:
    """In seconds."""
    return (datetime.now(UTC) - datetime.fromisoformat(timestamp)).total_seconds()


def ago(timestamp: str | None) -> str:
    if timestamp is None:
        return ""
    seconds = age(timestamp)
    ages = (f"{seconds // span:.0f} {unit} ago" for span, unit in _AGES if seconds >= span)
    return next(ages, "just now")


def status(name: str) -> Text:
    colours = {"successful": "green", "failed": "red", "running": "cyan", "pending": "yellow"}
    return Text(name, colours.get(name, "dim"))
