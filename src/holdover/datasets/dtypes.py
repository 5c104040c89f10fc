"""The polars type that holds each kind of column, and older rows brought up to it."""

from collections.abc import Sequence

import polars as pl

from holdover.datasets.columns import RESERVED_PREFIX, Column

MAX_DIGITS = 38


def dtype(column: Column) -> pl.DataType:
    match column.type, column.storage:
        case "number", "integer":
            return pl.Int64()
        case "number", "decimal":
            return pl.Decimal(MAX_DIGITS, column.scale)
        case "number", _:
            return pl.Float64()
        case "timestamp", zone:
            return pl.Datetime("ns" if column.scale > 6 else "us", "UTC" if zone == "utc" else None)
        case "date", _:
            return pl.Date()
        case "boolean", _:
            return pl.Boolean()
    return pl.String()


def schema(columns: Sequence[Column]) -> pl.Schema:
    return pl.Schema({column.name: dtype(column) for column in columns})


def named(name: str) -> pl.Expr:
    """Like `pl.col`, which would take a user's column `*` or `^a$` for a pattern."""
    if name == "*" or (name.startswith("^") and name.endswith("$")):
        return pl.col(f"^{pl.escape_regex(name)}$")
    return pl.col(name)


def conform(rows: pl.LazyFrame, columns: Sequence[Column]) -> pl.LazyFrame:
    """Rows written under earlier columns, with the present ones. Hidden columns come last."""
    present = rows.collect_schema()
    wanted = schema(columns)
    hidden = [name for name in present if name.startswith(RESERVED_PREFIX)]
    if list(present.items()) == [*wanted.items(), *((name, present[name]) for name in hidden)]:
        return rows
    changed = [
        widened(named(name), present[name], target)
        if name in present
        else pl.lit(None, target).alias(name)
        for name, target in wanted.items()
        if present.get(name) != target
    ]
    return rows.with_columns(changed).select(*map(named, wanted), *hidden)


def widened(values: pl.Expr, source: pl.DataType, target: pl.DataType) -> pl.Expr:
    """A cast that reading has already found to lose nothing.

    It is not strict, because rows since replaced, and the blanks of an empty column, need not fit.
    """
    if source.is_float() != target.is_float():
        # A float stands for its shortest spelling: 0.1, not 0.1000000000000000055.
        values = values.cast(pl.String)
    if target.is_temporal():
        values = values.cast(pl.Int64, strict=False)
    elif target == pl.Boolean:
        values = values.cast(pl.Int8, strict=False)
    return values.cast(target, strict=False)
