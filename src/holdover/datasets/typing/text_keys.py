"""A key that stayed text for want of an option. It matches only what is spelled the same way."""

from collections.abc import Sequence

import polars as pl

from holdover.datasets.formats import raw_tables
from holdover.datasets.typing.cells import PATTERNS, Cells
from holdover.datasets.typing.hints import matches
from holdover.datasets.typing.misfit_errors import type_option
from holdover.model.errors import InputError
from holdover.model.options import either
from holdover.model.tabular import DATE_ORDERS, DECIMAL_MARKS, ColumnType

_IDLE_ZEROS = r"[.,]000$|\b0"


def settling_option(kind: ColumnType) -> str:
    if kind == "date":
        return either("date_order", DATE_ORDERS)
    marks = either("decimal_mark", DECIMAL_MARKS)
    return f"{marks} (to the earlier file first, if its mark differs)"


def require_one_spelling(name: str, kind: ColumnType, sources: Sequence[Cells], way: str) -> None:
    """Refuse an input that may give a key of the sources before it in another spelling."""
    known = raw_tables.nulls(0)
    for cells in sources:
        keys = cells.bare.unique(maintain_order=True)
        keys = keys.filter(matches(keys, PATTERNS[kind]))
        if len(known) and (key := _respelled(keys, known, cells.field.has_numerals)):
            raise InputError(
                f"{cells.table.place(raw_tables.first(cells.bare == key) or 0)}: "
                f'the key "{name}" is '
                f"text, because its {kind}s had no one clear reading. {raw_tables.quoted(key)} is "
                "spelled unlike them, so its row might be doubled.",
                f"Give {way} to read them all as {kind}s, or {type_option(name, 'text')} to match "
                "them as written.",
            )
        known = pl.concat([known, keys])


def _respelled(keys: pl.Series, known: pl.Series, has_numerals: bool) -> str | None:
    shapes = _shapes(known).drop_nulls().unique()
    unlike = (_shapes(keys) != shapes.first()) | (len(shapes) > 1 or has_numerals)
    short, short_known = (each.str.replace_all(_IDLE_ZEROS, "") for each in (keys, known))
    unlike |= short.is_in(short_known.implode()) & ~keys.is_in(known.implode())
    index = raw_tables.first(unlike)
    return None if index is None else keys[index]


def _shapes(keys: pl.Series) -> pl.Series:
    """`9/9/9999` for `01/02/2024`. Numbers under 1,000 have none, as all files spell them alike."""
    shapes = keys.str.replace_all("[0-9]", "9").str.replace_all(r"^-?9{1,3}\b|\b99\b", "9")
    return shapes.replace("9", None)
