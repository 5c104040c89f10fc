"""Parquet files, polars frames and Arrow tables: inputs whose columns already have types."""

import polars as pl

from holdover.datasets.formats import json_reading, raw_tables
from holdover.datasets.formats.raw_tables import Field, RawTable
from holdover.datasets.storage import dtypes
from holdover.datasets.storage.parts import FAULTS
from holdover.model.errors import InputError


def read_parquet(data: bytes, label: str) -> RawTable:
    try:
        scan = pl.scan_parquet(data)
        raw_tables.check_size(
            label, len(scan.collect_schema()), scan.select(pl.len()).collect().item()
        )
        frame = scan.collect()
    except (*FAULTS, OSError):
        raise InputError(
            f"{label} is a damaged or incomplete Parquet file.", "Export it again."
        ) from None
    return read(frame, label)


def read(frame: pl.DataFrame, label: str) -> RawTable:
    raw_tables.check_size(label, frame.width)
    table = RawTable(label, [], raw_tables.counted(frame.height), is_file=False, has_date_type=True)
    table.fields = [_field(column.name, column.alias(""), table) for column in frame]
    return table


def _field(name: str, values: pl.Series, table: RawTable) -> Field:
    dtype = values.dtype
    if values.null_count() == len(values):
        return Field(name, raw_tables.nulls(len(values)))
    if dtype.is_nested() or dtype in (pl.Binary, pl.Object):
        return json_reading.as_field(name, values.to_list(), table)
    field = Field(name, _plain(values), has_numerals=dtype.is_numeric())
    field.has_floats, field.has_decimals = dtype.is_float(), dtype.is_decimal()
    kind = "number" if dtype.is_numeric() else dtypes.column(name, field.values.dtype).type
    if kind == "text" and not (field.values[0] or "").strip():
        values = raw_tables.trimmed(field.values)  # blanks say nothing about a column's type
    index = raw_tables.first(values.is_not_null()) if values.has_nulls() else 0
    if kind and index is not None:
        field.declared[kind] = index
    return field


def _plain(values: pl.Series) -> pl.Series:
    """The values in a type that columns are held in, or else spelled out."""
    match values.dtype:
        case pl.Boolean() | pl.Date() | pl.Float64() | pl.String():
            return values
        case pl.Datetime(time_zone=zone):
            return values.dt.convert_time_zone("UTC") if zone else values
        case pl.Decimal(scale=scale):
            return values.cast(pl.Decimal(dtypes.MAX_DIGITS, scale))
    if values.dtype.is_integer() and values.dtype not in (pl.UInt64, pl.Int128, pl.UInt128):
        return values.cast(pl.Int64)
    return dtypes.spelled(values, values.dtype)
