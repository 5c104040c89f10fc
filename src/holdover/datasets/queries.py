"""SQL over given tables, and nothing else."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import polars as pl

from holdover.datasets.parts import FAULTS, summary
from holdover.model import wording
from holdover.model.errors import InputError

MAX_LENGTH = 100_000

_FIRST_WORD = re.compile(r"(?:\s|\(|--[^\n]*+|/\*.*?\*/)*+(\w*)", re.DOTALL)


class NoSuchColumnError(InputError):
    """The SQL names a column that its tables lack."""


def run(sql: str, tables: Mapping[str, pl.LazyFrame], limit: int | None = None) -> pl.DataFrame:
    if len(sql) > MAX_LENGTH:
        raise InputError(
            f"The SQL is longer than the limit of {MAX_LENGTH:,} characters.", "Shorten it."
        )
    first = _FIRST_WORD.match(sql)
    # polars would answer a DELETE with the rows that are left, as though it had deleted some.
    if not first or first[1].lower() not in ("select", "with", "values", "from"):
        raise InputError(
            "The SQL is not a query, and only a query can run here.", "Start it with SELECT."
        )
    with _explained(tables):
        context = pl.SQLContext(tables, allow_file_reads=False, allow_file_writes=False)
        rows = context.execute(sql)
        return (rows if limit is None else rows.head(limit)).collect()


def type_name(dtype: pl.DataType) -> str:
    """What a dataset would call the type of a query's column."""
    if dtype.is_numeric():
        return "number"
    name = dtype.base_type().__name__.lower()
    return {"string": "text", "datetime": "timestamp", "null": "empty"}.get(name, name)


@contextmanager
def _explained(tables: Mapping[str, pl.LazyFrame]) -> Iterator[None]:
    try:
        yield
    except FAULTS as error:
        known = (
            f"The table {name} has {wording.listed(names, most=30) or 'no columns'}."
            for name, rows in tables.items()
            for names in [rows.collect_schema()]
        )
        is_missing = isinstance(error, pl.exceptions.ColumnNotFoundError)
        kind = NoSuchColumnError if is_missing else InputError
        raise kind(f"The SQL failed: {summary(error)}", " ".join(known)) from None
