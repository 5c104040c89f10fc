"""The digests of bytes and of Python's values. Nothing here imports polars."""

import hashlib
import json
from collections.abc import Mapping
from datetime import date, time, timedelta
from decimal import Decimal
from numbers import Integral, Real
from pathlib import PurePath
from uuid import UUID


def of_bytes(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def of_values(values: object) -> str | None:
    """The same for equal values of the same types. None for what no column can hold."""
    try:
        return of_bytes(json.dumps(values, sort_keys=True, default=_typed).encode())
    except (TypeError, ValueError, RecursionError):
        return None


def _typed(value: object) -> object:
    """What JSON lacks, in a form that tells it from the text that spells it."""
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Integral):
        return int(value)
    for kind in (Decimal, Real, date, time, timedelta, UUID, PurePath):
        if isinstance(value, kind):
            return {f"\0{kind.__name__}": str(value)}
    raise TypeError
