"""Finding the table among the rows of a CSV file or a sheet, and naming its columns."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import polars as pl

from holdover.datasets.reading import tables
from holdover.datasets.reading.options import ReadOptions
from holdover.datasets.reading.tables import Field, Table
from holdover.model import wording
from holdover.model.errors import InputError

SEARCHED_ROWS = 100

_VALUE = re.compile(r"[-+−(]?[$€£]?\d[\d.,:/ TZ+-]*[%)€]?")  # noqa: RUF001
_YEAR = re.compile(r"(19|20)\d\d")
_TOTAL = re.compile(r"(?i)\s*(grand |sub)?(totals?|totale|totaal|sum|summe|gesamt)\s*:?\s*")


class Batch(NamedTuple):
    rows: pl.DataFrame
    """Text, with one column for each cell of the header."""
    numbers: pl.Series


class _Shape(NamedTuple):
    cells: list[str]
    filled: int
    extent: int
    """The number of cells up to the last that is filled."""

    @classmethod
    def of(cls, row: Sequence[str | None]) -> "_Shape":
        cells = [(cell or "").strip() for cell in row]
        return cls(cells, sum(map(bool, cells)), extent(cells))

    @property
    def is_names(self) -> bool:
        """Whether it reads as names. Years and dates may follow one, as in a table of periods."""
        words = [cell for cell in self.cells if cell]
        values = [word for word in words if _VALUE.fullmatch(word)]
        if not values or words[0] in values:
            return not values
        return all(_YEAR.search(value) for value in values) and len(values) > 1

    def stands_over_values(self, below: "_Shape | None") -> bool:
        pairs = zip(self.cells, below.cells if below else (), strict=False)
        return any(name and _VALUE.fullmatch(cell) for name, cell in pairs)


def extent(row: Sequence[str | None]) -> int:
    size = len(row)
    while size and not (row[size - 1] or "").strip():
        size -= 1
    return size


def find_header(rows: Sequence[Sequence[str | None]]) -> int | None:
    """The index of the header among the first rows, or None if they are all empty."""
    shapes = [(index, shape) for index, row in enumerate(rows) if (shape := _Shape.of(row)).filled]
    if not shapes:
        return None
    header = 0
    for position, (index, shape) in enumerate(shapes[1:], start=1):
        above = [shape for _, shape in shapes[:position]]
        below = shapes[position + 1][1] if position + 1 < len(shapes) else None
        after_gap = shapes[position - 1][0] < index - 1
        if _heads_a_table(shape, above, below, after_gap):
            header = position
        elif position == header + 1 and min(shape.filled, above[-1].filled) >= 3:
            break  # the table has begun
    return shapes[header][0]


def _heads_a_table(row: _Shape, above: list[_Shape], below: _Shape | None, after_gap: bool) -> bool:
    if row.filled < 2 or (below and below.filled > 1 and len(below.cells) < row.extent):
        return False
    titles = [shape for shape in above if not _is_comment(shape, row)]
    widest = max((shape.filled for shape in titles), default=0)
    if widest >= row.filled and not after_gap:
        return False
    if not row.is_names:
        return False
    if widest <= 1:
        # Not under the header of an index and one column, nor deep in a table of one column.
        indexed = row.extent == 2 and any(shape.extent == 2 for shape in titles)
        return not indexed and (len(titles) < 3 or after_gap or row.stands_over_values(below))
    if all(shape.extent < row.extent for shape in titles) and after_gap:
        return True
    if not row.stands_over_values(below):
        return False
    if all(len(shape.cells) != len(row.cells) for shape in titles):
        return after_gap or len(titles) == 1 or not titles[0].stands_over_values(titles[1])
    return widest <= (row.filled + 1) // 2 and all(_has_gaps(shape, row) for shape in titles)


def _is_comment(shape: _Shape, header: _Shape) -> bool:
    return shape.cells[0].startswith("#") and shape.extent != header.extent


def _has_gaps(shape: _Shape, header: _Shape) -> bool:
    return shape.filled <= header.filled - 2


def choose_header(
    rows: Sequence[Sequence[str | None]], label: str, options: ReadOptions
) -> tuple[int, list[str]]:
    """The header's row number, 0 for none, and what to tell the user about it."""
    if options.header_row is not None:
        number = options.header_row
        if number and (number > len(rows) or not extent(rows[number - 1])):
            raise InputError(f"Row {number} of {label} is empty.", "Give another --header-row.")
        return number, []
    index = find_header(rows)
    if index is None:
        raise InputError(f"{label} is empty: it has no header.", "Check how it was made.")
    header = _Shape.of(rows[index])
    values = [cell for cell in header.cells if _VALUE.fullmatch(cell) and not _YEAR.fullmatch(cell)]
    either = f"Give --header-row 0 if it has none, or --header-row {index + 1} if those are names."
    if len(values) == header.filled:
        raise InputError(f"{label} seems to have no header: row {index + 1} holds values.", either)
    notices = []
    if values and not header.is_names:
        notices.append(f'{label}: the header holds the value "{values[0]}". {either}')
    if titles := sum(bool(extent(row)) for row in rows[:index]):
        notices.append(
            f"{label}: row {index + 1} is taken as the header, and {wording.count(titles, 'row')} "
            "above it left out. --header-row chooses another."
        )
    return index + 1, notices


def assemble(label: str, header: Sequence[str | None], batches: Iterable[Batch]) -> Table:
    """The table that the rows below a header make, without those that are not data."""
    fields = [Field((name or "").strip(), tables.nulls(0)) for name in header]
    table = Table(label, fields, tables.counted(0), is_padded=True)
    repeated: list[int] = []
    for rows, numbers in batches:
        empty, repeats = empty_rows(rows), _header_rows(rows, header)
        if (unwanted := empty | repeats).any():
            repeated.extend(numbers.filter(repeats))
            rows, numbers = rows.filter(~unwanted), numbers.filter(~unwanted)
        for field, column in zip(fields, rows, strict=True):
            field.values.append(column)
        table.numbers.append(numbers)
        tables.check_size(label, len(fields), len(table))

    if repeated:
        rows_named = wording.listed(repeated)
        table.notices.append(f"{label}: the header's repeat in row {rows_named} is left out.")
    last_row = (field.values[-1] for field in fields)
    if len(table) > 1 and _TOTAL.fullmatch(next(filter(None, last_row), "")):
        table.ends_in_total = True
        table.notices.append(
            f"{table.place(-1)} looks like a total, and is loaded as a row. "
            "--footer-rows 1 leaves it out."
        )
    return table


def numbered_names(width: int) -> list[str]:
    return [f"column_{position}" for position in range(1, width + 1)]


def empty_rows(rows: pl.DataFrame) -> pl.Series:
    empty = pl.repeat(True, rows.height, eager=True)
    for column in rows:
        empty &= (column.str.strip_chars() == "").fill_null(True)
        if not empty.any():
            break
    return empty


def _header_rows(rows: pl.DataFrame, header: Sequence[str | None]) -> pl.Series:
    """Files that were joined end to end repeat their header."""
    repeats = pl.repeat(extent(header) > 1, rows.height, eager=True)
    for column, name in zip(rows, header, strict=True):
        if not repeats.any():
            break
        repeats &= column.eq_missing(name) if name else column.is_null()
    return repeats
