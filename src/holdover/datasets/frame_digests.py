"""The digest of a frame: the same for the same values, however they lie in memory."""

import hashlib
import io
from typing import IO, Any, cast

import polars as pl

from holdover.datasets.parts import FAULTS, summary
from holdover.model.errors import InputError


class _Hashing(io.RawIOBase):
    def __init__(self) -> None:
        self.hash = hashlib.sha256()

    def write(self, data: Any) -> int:
        self.hash.update(data)
        return len(data)


def settled(data: Any, label: str) -> tuple[pl.DataFrame, str | None]:
    """A query or an Arrow stream may give its rows only once, so they are kept with the digest."""
    try:
        frame = data.collect() if isinstance(data, pl.LazyFrame) else pl.DataFrame(data)
    except (*FAULTS, OSError, TypeError, ValueError) as error:
        raise InputError(
            f"Cannot get the rows of {label}: {summary(error)}", "Correct it."
        ) from None
    if any(dtype in (pl.Object, pl.Binary) for dtype in frame.dtypes):
        return frame, None
    sink = _Hashing()
    sink.write(repr((frame.schema, frame.null_count().rows())).encode())  # JSON has no NaN
    is_flat = not any(dtype.is_nested() or dtype == pl.Duration for dtype in frame.dtypes)
    try:
        # CSV takes half the time, and tells an empty text from none by its quotes.
        (frame.write_csv if is_flat else frame.write_ndjson)(cast(IO[bytes], sink))
    except FAULTS:
        return frame, None
    return frame, sink.hash.hexdigest()
