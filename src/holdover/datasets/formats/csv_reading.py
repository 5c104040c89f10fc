"""CSV and TSV, read as text.

polars reads each block that is regular. It would pad a short row and cannot say which row is at
fault, so from the first block that is not, Python's reader takes over.
"""

import csv
import re
from collections.abc import Iterator, Sequence
from itertools import islice

import polars as pl

from holdover.datasets.formats import csv_dialects, headers, raw_tables
from holdover.datasets.formats.csv_dialects import Dialect
from holdover.datasets.formats.headers import Batch
from holdover.datasets.formats.raw_tables import RawTable
from holdover.model import wording
from holdover.model.errors import InputError, TooLargeError
from holdover.model.options import Blank, option
from holdover.model.read_options import ReadOptions

BLOCK_BYTES = 16 << 20
_BATCH_CELLS = 200_000
_LONE_RETURN = re.compile(rb"\r(?!\n)")
_PSQL_RULE = re.compile(r"-{3,}(\+-{3,})+")
_EMPTY_LINE = re.compile(rb"\n(?=\r?\n)")


@csv_dialects.long_cells()
def read(data: bytes, label: str, options: ReadOptions, named: str | None) -> RawTable:
    dialect, data = csv_dialects.detect(data.removesuffix(b"\x1a"), options, named)
    data = _without_footer(data, options.footer_rows or 0, dialect)
    head, ends = _head(data, dialect, (options.header_row or 0) + headers.SEARCHED_ROWS)
    number, notices = headers.choose_header(head, label, options)
    if number:
        header = head[number - 1]
    else:
        header = headers.numbered_names(len(next(filter(headers.extent, head), [""])))
    raw_tables.check_size(label, headers.extent(header))
    header = header[: raw_tables.MAX_COLUMNS]
    if options.header_row is None and (len(header) == 1 or dialect.spaced):
        # With no suffix to say that it is a table, one column takes a plain name over some rows.
        _refuse_prose(header, label, most_words=6 if named else int(len(head) > number))
    is_guess = options.header_row is None and options.separator is None
    if is_guess and dialect.spaced and headers.may_be_one_column(head, number):
        raise InputError(
            f'{label} may be one column whose values hold "{dialect.separator}", or a table '
            "under a title.",
            f"Give {option('separator', 'tab')} to read each line whole, or "
            f"{option('header_row', number)} if that row has the names.",
        )
    for _ in _careful_rows(data[: ends[number]], 1, dialect, label):
        pass  # a quote left open in the header would swallow the table

    body = _Body(data, dialect, header, label, options)
    batches = body.batches(ends[number], number + 1)
    table = headers.assemble(label, header, batches, options, body.undivided)
    if body.lone_cell and len(table) and body.lone_cell[0] <= table.numbers[-1]:
        raise body.ragged(*body.lone_cell)
    if 0 < len(body.overlong) < len(table):
        notices.append(
            f"{label}, row {body.overlong[0]} ends in an extra separator, unlike other rows. "
            "Check that no value there lacks its quotes."
        )
    table.notices[:0], table.separator = notices, dialect.separator
    table.doubt = headers.doubt(head, number, label, options)
    table.is_padded = not (dialect.quoted and _quotes_spaces(data, dialect.separator))
    return table


def _head(data: bytes, dialect: Dialect, count: int) -> tuple[list[list[str]], list[int]]:
    """The first rows, and the offsets at which they start and the last one ends."""
    offset = 0

    def measured() -> Iterator[str]:
        nonlocal offset
        for line in csv_dialects.lines_of(data):
            offset += len(line.encode())
            yield line

    rows, offsets = [], [0]
    try:
        for row in islice(dialect.rows(measured(), strict=False), count):
            rows.append(row)
            offsets.append(offset)
    except csv.Error:
        rows.append(["…"])  # too long a cell, which is reported when the rows are read
        offsets.append(len(data))
    return rows, offsets


def _without_footer(data: bytes, count: int, dialect: Dialect) -> bytes:
    end, blank = len(data), f' \t\r\n"{dialect.separator}'.encode()
    while count and end:
        start = data.rfind(b"\n", 0, end - 1) + 1
        start = max(start, data.rfind(b"\r", start, max(end - 2, 0)) + 1)
        count -= bool(data[start:end].strip(blank))
        end = start
    return data[:end]


def _refuse_prose(header: list[str], label: str, *, most_words: int) -> None:
    words = " ".join(header).split()
    is_sentence = len(words) > 3 * len(header) and words[-1][-1] in ".!"
    if is_sentence or (len(header) == 1 and len(words) > most_words):
        raise InputError(
            f"{label} is not a table: its first row is not a list of column names.",
            f"If it is one, give its {option('separator')}, or {option('header_row', 1)}.",
        )


class _Body:
    """The rows below the header."""

    def __init__(
        self, data: bytes, dialect: Dialect, header: list[str], label: str, options: ReadOptions
    ) -> None:
        self.data, self.dialect, self.label = data, dialect, label
        self.skipped, self.pads = options.skip_rows, options.pad_rows
        self.lone_cell: tuple[int, list[str]] | None = None
        """The first row of only one cell. It is ragged, unless it turns out to be a note."""
        self.undivided: set[int] = set()
        """The numbers of all such rows."""
        self.overlong: list[int] = []
        """The rows that end in more separators than the header."""
        self.width = len(header)
        self.named_width = headers.extent(header)
        self.schema = {str(position): pl.String for position in range(self.width)}

    def batches(self, start: int, number: int) -> Iterator[Batch]:
        while start < len(self.data):
            block = self._block(start)
            if (rows := self._regular(block)) is None:
                yield from self._irregular(start, number)
                return
            yield Batch(rows, raw_tables.counted(rows.height, number))
            start, number = start + len(block), number + rows.height

    def _block(self, start: int) -> bytes:
        """Whole rows: it ends at a line end that no quotes enclose."""
        end, quotes, counted_to = start + BLOCK_BYTES, 0, start
        while end < start + 2 * BLOCK_BYTES and (end := self.data.find(b"\n", end) + 1):
            if self.data.find(b'"', counted_to, end) >= 0:  # far quicker than counting
                quotes += self.data.count(b'"', counted_to, end)
            if quotes % 2 == 0:
                break
            counted_to = end
        return self.data[start : end or None]

    def _regular(self, block: bytes) -> pl.DataFrame | None:
        """The rows, if each has the header's width and nothing is open to interpretation."""
        separator = self.dialect.separator
        quoted = self.dialect.quoted and b'"' in block
        if self.dialect.spaced or (b"\r" in block and _LONE_RETURN.search(block)):
            return None
        if block.count(b"\n") * self.width > 2 * len(block) + _BATCH_CELLS:
            return None  # mostly empty lines, for each of which polars would make a whole row
        # The made-up first line keeps polars from taking the first bytes for a file's signature.
        block = separator.join(self.schema).encode() + b"\n" + block
        try:
            rows = pl.read_csv(
                block,
                separator=separator,
                quote_char='"' if quoted else None,
                schema=self.schema,
                truncate_ragged_lines=False,
            )
        except pl.exceptions.PolarsError:
            return None
        if quoted:
            if not _plainly_quoted(block, separator):
                return None
            rows = rows.select(pl.all().replace("", None))
        if rows.to_series(-1).has_nulls() and self._has_short_row(block, rows, quoted):
            return None
        return rows

    def _has_short_row(self, block: bytes, rows: pl.DataFrame, quoted: bool) -> bool:
        separator = self.dialect.separator
        missing = (self.width - 1) * (rows.height + 1) - block.count(separator.encode())
        if quoted:
            inside = rows.select(pl.all().str.count_matches(separator, literal=True).sum())
            missing += sum(inside.row(0))
        if missing and block.count(b"\n") - block.endswith(b"\n") == rows.height:
            missing -= (self.width - 1) * len(_EMPTY_LINE.findall(block))
        return missing != 0

    def _irregular(self, start: int, number: int) -> Iterator[Batch]:
        rows = _careful_rows(self.data[start:], number, self.dialect, self.label)
        while batch := list(islice(rows, _BATCH_CELLS // self.width + 1)):
            numbers, number = range(number, number + len(batch)), number + len(batch)
            kept: Sequence[int] = numbers
            if set(map(len, batch)) != {self.width}:
                kept = [at for at, row in zip(numbers, batch, strict=True) if headers.extent(row)]
                batch = [self._fitted(batch[at - numbers.start], at) for at in kept]
            if batch:
                frame = pl.DataFrame(list(zip(*batch, strict=True)), self.schema, orient="col")
                yield Batch(
                    frame.select(pl.all().replace("", None)), pl.Series(kept, dtype=pl.UInt32)
                )

    def _fitted(self, row: list[str], number: int) -> list[str]:
        """A row that differs from the header only by separators at its end, or may be padded."""
        if len(row) == self.width or number in self.skipped:
            return (row + [""] * self.width)[: self.width]
        extent = headers.extent(row)
        if extent <= self.named_width <= len(row):
            if len(row) > self.width:
                self.overlong.append(number)
        elif len(row) == 1 and _PSQL_RULE.fullmatch(row[0]):
            row = []
        elif self.pads and len(row) < self.width:
            self.undivided.update([number] if extent == 1 else [])
        elif extent == 1 and number <= (self.lone_cell or (number,))[0] + headers.SEARCHED_ROWS:
            self.lone_cell = self.lone_cell or (number, row)
            self.undivided.add(number)
        else:
            raise self.ragged(*self.lone_cell or (number, row))
        return (row + [""] * self.width)[: self.width]

    def ragged(self, number: int, row: list[str]) -> InputError:
        found = f"only {raw_tables.quoted(row[0])}" if len(row) == 1 else f"{len(row):,} cells"
        remedy = f"Complete it, read what it lacks as empty with {option('pad_rows', True)}"
        if len(row) > self.named_width:
            remedy = "Put quotes around a value that holds the separator"
        if self.named_width == 1:
            remedy += f", read each line whole with {option('separator', 'tab')}"
        return InputError(
            f"{self.label}, row {number} has {found}, but the header has "
            f"{wording.count(self.named_width, 'column')}.",
            f"{remedy}, leave it out with {option('skip_rows', [number])} or "
            f"{option('footer_rows', Blank('N'))}, or give {option('separator')} or "
            f"{option('header_row')} if the header was misread.",
        )


def _quotes_spaces(data: bytes, separator: str) -> bool:
    """Whether a cell has quotes around its outer spaces, which says that they are meant."""
    if b'"' not in data:
        return False
    edge, space = (
        f"[\\x{ord(separator):02x}\\r\\n]",
        f"[{raw_tables.PADDING.replace(separator, '')}]",
    )
    pattern = f'{edge}"{space}|{space}"(?:{edge}|$)'
    blocks = (data[at : at + BLOCK_BYTES + 8] for at in range(0, len(data), BLOCK_BYTES))
    texts = (pl.Series([block.decode(errors="ignore")]) for block in blocks)
    return any(text.str.contains(pattern).item() for text in texts)


def _plainly_quoted(block: bytes, separator: str) -> bool:
    """Whether quotes only ever enclose whole cells."""
    mark = f"\\x{ord(separator):02x}"
    cell = f'(?:"(?:[^"]|"")*"|[^"{mark}\\n]*)'
    pattern = f"\\A(?:{cell}(?:{mark}|\\r?\\n))*{cell}\\z"
    return bool(pl.Series([block]).cast(pl.String).str.contains(pattern).item())


def _careful_rows(data: bytes, number: int, dialect: Dialect, label: str) -> Iterator[list[str]]:
    try:
        for row in dialect.rows(csv_dialects.lines_of(dialect.unpadded(data))):
            yield row
            number += 1
    except csv.Error as error:
        if "limit" in str(error):
            raise TooLargeError(
                f"{label}, row {number} has a cell of more than "
                f"{csv_dialects.MAX_CELL_LENGTH:,} characters, or a quote that is never closed.",
                "Correct the row.",
            ) from None
        closed = "never closed" if "end of data" in str(error) else "closed before its cell ends"
        raise InputError(
            f"{label}, row {number} has a quote that is {closed}.",
            'Check that the file is complete. Inside quotes, a quote is written twice: "".',
        ) from None
