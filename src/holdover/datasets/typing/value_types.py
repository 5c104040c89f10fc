"""The type that one value seems to have."""

import re
from functools import cache

from holdover.datasets.typing import dates, numbers
from holdover.model.tabular import ColumnType

PATTERNS: dict[ColumnType, str] = {
    "boolean": "(?i:true|false)",
    "date": dates.LOOKS,
    "number": numbers.LOOKS,
}
_LONGEST = 100


def like(value: str) -> ColumnType:
    """A timestamp passes for a date."""
    if value.isascii() and value.replace(".", "", 1).isdigit():
        return "number"
    if len(value) > _LONGEST:
        return "text"
    return next((kind for kind in PATTERNS if _compiled(kind).fullmatch(value)), "text")


@cache
def _compiled(kind: ColumnType) -> re.Pattern[str]:
    return re.compile(PATTERNS[kind])
