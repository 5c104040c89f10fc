"""Rows of a CSV file or sheet that sum up other rows, and so would be counted twice."""

import dataclasses
import math
import re

import polars as pl

from holdover.datasets.formats import raw_tables
from holdover.datasets.formats.raw_tables import Doubt, Field, RawTable
from holdover.datasets.typing import numbers
from holdover.datasets.typing.cells import seeming_type
from holdover.datasets.typing.hints import Hints, MisfitError, matches
from holdover.model import wording
from holdover.model.errors import InputError
from holdover.model.options import option
from holdover.model.read_options import ReadOptions

_WORD = r"(?:sub-?|zwischen)?(?:totals?|totale|totaal|sum|summe|gesamt(?:summe)?)"
_LABEL = rf"(?i)\s*(?:\w+ )?{_WORD} ?:?\s*"
_NAMED_ROWS = 20


def settle(table: RawTable, options: ReadOptions) -> None:
    """Leave out a last total that adds up, refuse one that does not, and point out the others."""
    last = table.footer.start - 1
    if last < 1 or options.footer_rows == 0:
        return
    is_total = matches(_labels(table), _LABEL).fill_null(False)
    is_total[last] = is_total[last] or _has_label_alone(table, last)
    among = is_total[:last].arg_true().head(_NAMED_ROWS)
    if rows := [table.numbers[index] for index in among if index and _amounts(table, index)]:
        what = f"what looks like a subtotal in row {wording.listed(rows)} is loaded"
        advice = f"{option('skip_rows', rows[:1])} leaves it out."
        table.notices.append(Doubt(f"{table.label}: {what}. {advice}"))

    if not (is_total[last] or _may_be_total(table, last)):
        return
    amounts = _amounts(table, last)
    adds_up = amounts and all(_is_sum(each, is_total, table, options) for each in amounts)
    leave_out = option("footer_rows", len(table.footer) + 1 + (options.footer_rows or 0))
    if is_total[last] and adds_up:
        table.notices.append(f"{table.place(last)}: the total adds up, and is left out.")
        table.keep(raw_tables.counted(len(table), 0) != last)
        table.footer = range(last, table.footer.stop - 1)
    elif is_total[last] and amounts and options.footer_rows is None:
        raise InputError(
            f"{table.place(last)} looks like a total, but is not the sum of the rows above it.",
            f"Give {leave_out} to leave it out, or {option('footer_rows', 0)} to load it as a row.",
        )
    elif is_total[last] or adds_up:
        table.footer = range(last, table.footer.stop)
        found = f"{table.place(last)} looks like a total, but is loaded as a row."
        table.notices.append(Doubt(f"{found} {leave_out} leaves it out."))


def _labels(table: RawTable) -> pl.Series:
    """The first cell of each row that is not empty."""
    labels = table.fields[0].values
    for field in table.fields[1:]:
        if not labels.has_nulls():
            break
        labels = labels.zip_with(labels.is_not_null(), field.values)
    return labels


def _has_label_alone(table: RawTable, index: int) -> bool:
    """Whether all that the row has beside numbers and dates is a total's label, in any column."""
    cells = ((field, (field.values[index] or "").strip()) for field in table.fields)
    words = [(field, cell) for field, cell in cells if cell and seeming_type(cell) == "text"]
    labelled = [field for field, cell in words if re.fullmatch(_LABEL, cell)]
    if not labelled or any(matches(field.values[:index], _LABEL).any() for field in labelled):
        return False  # a word that other rows have too is a value
    # A unit, such as the currency, is in the row above as well.
    others = ((field, cell) for field, cell in words if not re.fullmatch(_LABEL, cell))
    return all((field.values[:index].str.strip_chars() == cell).all() for field, cell in others)


def _may_be_total(table: RawTable, index: int) -> bool:
    """Whether the row has no label, or the word somewhere in it."""
    cells = [(field.values[index] or "").strip() for field in table.fields]
    return not cells[0] or any(re.search(rf"(?i)\b{_WORD}\b", cell) for cell in cells)


def _amounts(table: RawTable, index: int) -> list[Field]:
    cells = ((field, (field.values[index] or "").strip()) for field in table.fields)
    return [field for field, cell in cells if seeming_type(cell) == "number"]


def _is_sum(field: Field, is_total: pl.Series, table: RawTable, options: ReadOptions) -> bool:
    """Whether the last value is the sum of those above, with either decimal mark."""
    last = table.footer.start - 1
    above = field.values[:last].filter(~is_total[:last])
    text = raw_tables.trimmed(pl.concat([above, field.values[last : last + 1]]))
    text = text.filter(matches(text, numbers.LOOKS))
    for mark in ("point", "comma"):
        hints = Hints(table, field, dataclasses.replace(options, decimal_mark=mark), set)
        hints.forced = hints.expected = True
        try:
            *parts, total = numbers.read(text, hints).cast(pl.Float64)
        except MisfitError:
            continue
        # A sheet's formula has added floats, so its last digits may differ.
        if parts and math.isclose(sum(parts), total, rel_tol=1e-12, abs_tol=1e-9):
            return True
    return False
