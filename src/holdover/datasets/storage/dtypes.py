"""The polars type that holds each kind of column, and older rows brought up to it."""

from collections.abc import Sequence
from typing import TypeVar

import polars as pl

from holdover.datasets.storage.columns import RESERVED_PREFIX, Column, Spelling

MAX_DIGITS = 38
USUAL_SCALE = 9
"""Numbers with more digits after the point than this were most likely floats."""

_Values = TypeVar("_Values", pl.Expr, pl.Series)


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


def column(name: str, held: pl.DataType, spellings: frozenset[Spelling] = frozenset()) -> Column:
    """The reverse of `dtype`."""
    match held:
        case pl.Int64():
            return Column(name, "number", "integer", 0, spellings)
        case pl.Decimal(scale=scale):
            return Column(name, "number", "decimal", scale, spellings)
        case pl.Float64():
            return Column(name, "number", "float", 0, spellings)
        case pl.Datetime(time_unit=unit, time_zone=zone):
            scale = 9 if unit == "ns" else 6
            return Column(name, "timestamp", "utc" if zone else "local", scale, spellings)
        case pl.Date():
            return Column(name, "date", spellings=spellings)
        case pl.Boolean():
            return Column(name, "boolean", spellings=spellings)
    return Column(name, "text", spellings=spellings)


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


def widened(values: _Values, source: pl.DataType, target: pl.DataType) -> _Values:
    """A cast that reading has already found to lose nothing.

    It is not strict, because rows since replaced, and the blanks of an empty column, need not fit.
    """
    if source.is_float() != target.is_float():
        # A float stands for its shortest spelling: 0.1, not 0.1000000000000000055.
        values = values.cast(pl.String)
        if target.is_integer():
            values = values.cast(pl.Decimal(MAX_DIGITS, 0), strict=False)
    if source == pl.String and (target.is_temporal() or target == pl.Boolean):
        values = values.cast(pl.Int64, strict=False)  # polars has no cast from text to these
    return values.cast(target, strict=False)


def spelled(values: _Values, held: pl.DataType) -> _Values:
    """Values as text that reads back as the same values."""
    if isinstance(held, pl.Datetime):
        zone = {None: "", "UTC": "Z"}.get(held.time_zone, "%:z")
        return values.dt.to_string(f"%Y-%m-%dT%H:%M:%S%.f{zone}")
    if held == pl.Time:
        return values.dt.to_string("%H:%M:%S%.f")
    if held == pl.Duration:
        return values.dt.to_string("iso")
    return values.bin.encode("hex") if held == pl.Binary else values.cast(pl.String)
