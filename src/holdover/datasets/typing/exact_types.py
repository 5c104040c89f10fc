"""Choosing the one polars type that holds a column's values without changing any."""

from collections.abc import Sequence

import polars as pl

from holdover.datasets.formats import raw_tables
from holdover.datasets.formats.raw_tables import Field
from holdover.datasets.storage import dtypes
from holdover.datasets.typing import numbers
from holdover.datasets.typing.hints import MisfitError


def for_numbers(
    parts: Sequence[pl.Series], stored: pl.DataType | None, fields: Sequence[Field]
) -> list[pl.DataType]:
    """The types to try, best first."""
    types = {part.dtype for part in parts}
    if types == {pl.Float64()}:
        return [pl.Float64()]
    scale = max(map(numbers.scale_of, parts))
    exact: list[pl.DataType] = [pl.Int64()] if not scale else []
    if scale <= dtypes.MAX_DIGITS:
        exact.append(pl.Decimal(dtypes.MAX_DIGITS, scale))
    # Money that is stored exactly stays so. Measurements stay floats, which multiply freely.
    has_floats = any(field.has_floats for field in fields) and not isinstance(stored, pl.Decimal)
    if (has_floats or scale > dtypes.USUAL_SCALE) and not any(each.has_decimals for each in fields):
        return [pl.Float64(), *exact]
    return [*exact, pl.Float64()]


def for_moments(parts: Sequence[pl.Series]) -> list[pl.DataType]:
    zones = [part.dtype.time_zone for part in parts if isinstance(part.dtype, pl.Datetime)]
    zone = zones[0] if zones else None
    return [pl.Datetime("us", zone), pl.Datetime("ns", zone)]


def cast(values: pl.Series, dtype: pl.DataType) -> pl.Series:
    source = values.dtype
    if source == dtype:
        return values
    if dtype.is_temporal() and _has_zone(source) != _has_zone(dtype):
        index = raw_tables.first(values.is_not_null()) or 0
        why = f"has {'a' if _has_zone(source) else 'no'} time zone, unlike the column"
        raise MisfitError(index, why, found=dtypes.column("", source).type)
    held = dtypes.widened(values, source, dtype)
    if (
        lost := raw_tables.first(dtypes.widened(held, dtype, source).ne_missing(values))
    ) is not None:
        why = "" if dtype == pl.Date else "cannot be held exactly beside the other values"
        raise MisfitError(lost, why, found=dtypes.column("", source).type)
    return held


def _has_zone(dtype: pl.DataType) -> bool:
    return isinstance(dtype, pl.Datetime) and dtype.time_zone is not None
