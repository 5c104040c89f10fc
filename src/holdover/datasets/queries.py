"""SQL over given tables, and nothing else."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import polars as pl

from holdover.datasets import arithmetic
from holdover.datasets.storage.parts import FAULTS, summary
from holdover.model import wording
from holdover.model.errors import InputError

MAX_LENGTH = 1_000_000

_FIRST_WORD = re.compile(r"(?:\s|\(|--[^\n]*+|/\*.*?\*/)*+(\w*)", re.DOTALL)
_QUOTED = re.compile(r"""'[^']*+'|"[^"]*+"|--[^\n]*+""")
# polars recurses once for each link of a chain, and a long enough one kills the process.
_CHAINS = (
    ("operators", 1_000, r"[-+*/%|&^<>=~:\[]+|\b(?:and|or|xor|is|in|like|ilike|div|at|when)\b"),
    ("subqueries and joins", 100, r"\b(?:select|join|values)\b"),
)


class NoSuchColumnError(InputError):
    """The SQL names a column that its tables lack."""


def run(sql: str, tables: Mapping[str, pl.LazyFrame], limit: int | None = None) -> pl.DataFrame:
    _check_size(sql)
    first = _FIRST_WORD.match(sql)
    # polars would answer a DELETE with the rows that are left, as though it had deleted some.
    if not first or first[1].lower() not in ("select", "with", "values", "from"):
        raise InputError(
            "The SQL is not a query, and only a query can run here.", "Start it with SELECT."
        )
    with _explained(tables):
        return arithmetic.collect(_plan, sql, tables, limit)


def _plan(sql: str, tables: Mapping[str, pl.LazyFrame]) -> pl.LazyFrame:
    return pl.SQLContext(tables, allow_file_reads=False, allow_file_writes=False).execute(sql)


def type_name(dtype: pl.DataType) -> str:
    """What a dataset would call the type of a query's column."""
    if dtype.is_numeric():
        return "number"
    name = dtype.base_type().__name__.lower()
    return {"string": "text", "datetime": "timestamp", "null": "empty"}.get(name, name)


def _check_size(sql: str) -> None:
    sizes = [("characters", MAX_LENGTH, len(sql))]
    if len(sql) <= MAX_LENGTH:
        bare = _QUOTED.sub(" ", sql).lower()
        sizes += [(what, most, len(re.findall(link, bare))) for what, most, link in _CHAINS]
    for what, most, size in sizes:
        if size > most:
            raise InputError(
                f"The SQL has more than the limit of {most:,} {what}.",
                "Split it, or write a long run of comparisons as IN (…).",
            )


@contextmanager
def _explained(tables: Mapping[str, pl.LazyFrame]) -> Iterator[None]:
    try:
        yield
    except (*FAULTS, UnicodeError) as error:
        known = (
            f"The table {name} has {wording.listed(names, most=30) or 'no columns'}."
            for name, rows in tables.items()
            for names in [rows.collect_schema()]
        )
        problem, remedy = f"The SQL failed: {summary(error)}", " ".join(known)
        if isinstance(error, pl.exceptions.ColumnNotFoundError):
            raise NoSuchColumnError(
                re.sub("; valid columns: .*", ".", problem),
                f'{remedy} Letter case counts, and a name with a space needs "double quotes".',
            ) from None
        raise InputError(problem, remedy) from None
