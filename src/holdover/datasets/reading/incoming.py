"""The rows of one load: every input, typed and consolidated by column name."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import polars as pl

from holdover.datasets import dtypes
from holdover.datasets.columns import Column
from holdover.datasets.reading.options import ReadOptions


class Source(NamedTuple):
    data: Any
    """A path, `-`, a file's bytes, a polars frame, an Arrow table, or dicts."""
    label: str = ""
    """What messages call it. A path is its own label."""


class Stored(NamedTuple):
    columns: Sequence[Column]
    rows: pl.LazyFrame
    """Read only when a column has to change how it is held."""


@dataclass(frozen=True)
class Incoming:
    rows: pl.LazyFrame
    count: int
    columns: list[Column]
    given: list[str]
    notices: list[str]
    converted: pl.LazyFrame | None

    def place(self, index: int) -> str:
        return f"row {index + 1}"


def read(
    sources: Sequence[Source],
    options: ReadOptions | None = None,
    stored: Stored | None = None,
    *,
    replace: bool = False,
) -> Incoming:
    frames = [
        pl.read_csv(os.fspath(data)) if isinstance(data, str | os.PathLike) else pl.DataFrame(data)
        for data, _ in sources
    ]
    rows = pl.concat(frames, how="diagonal_relaxed")
    columns = {column.name: column for column in stored.columns} if stored and not replace else {}
    for name, dtype in rows.schema.items():
        number = Column(name, "number", "integer" if dtype.is_integer() else "float")
        columns.setdefault(name, number if dtype.is_numeric() else Column(name, "text"))
    merged = list(columns.values())
    return Incoming(dtypes.conform(rows.lazy(), merged), len(rows), merged, rows.columns, [], None)
