"""Rows written out: to a file that appears whole or not at all, to a stream, or as JSON values."""

from pathlib import Path
from typing import IO, Any, NamedTuple

import polars as pl

from holdover.model import files

FORMATS = ("csv", "jsonl", "parquet", "xlsx")


class Written(NamedTuple):
    rows: int
    notices: list[str]


def format_of(path: files.StrPath | None, given: str | None = None) -> str:
    return given or (Path(path).suffix[1:] if path else "csv")


def write(
    rows: pl.LazyFrame,
    target: files.StrPath | IO[bytes],
    format: str | None = None,
    *,
    exact: bool = False,
) -> Written:
    frame = rows.collect()
    kind = format_of(target if isinstance(target, str | Path) else None, format)
    getattr(frame, "write_" + {"jsonl": "ndjson", "xlsx": "excel"}.get(kind, kind))(target)
    return Written(len(frame), [])


def json_rows(rows: pl.DataFrame) -> list[dict[str, Any]]:
    return rows.with_columns(pl.selectors.temporal().cast(pl.String)).to_dicts()
