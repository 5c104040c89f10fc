"""What the readers of numbers, dates and booleans go by, and how they refuse a value."""

from collections.abc import Callable
from dataclasses import dataclass, field

import polars as pl

from holdover.datasets.columns import ColumnType
from holdover.datasets.reading import tables
from holdover.datasets.reading.options import ReadOptions
from holdover.datasets.reading.tables import Field, Table


class MisfitError(Exception):
    """A value is not of the type that it was read as."""

    def __init__(
        self, index: int, why: str = "", remedy: str = "", *, found: ColumnType | None = None
    ) -> None:
        self.index, self.why, self.remedy, self.found = index, why, remedy, found


class AmbiguityError(MisfitError):
    """A value has two readings, and nothing says which is meant."""


class ConvertibleError(MisfitError):
    """A value would be of the type if the user said so, for something of it would be dropped."""


@dataclass
class Clues:
    """About one column of one input."""

    table: Table
    source: Field
    options: ReadOptions
    nearby: Callable[[], set[str]]
    """Gives the spellings that the input's columns prove."""
    earlier: frozenset[str] = frozenset()
    """The spellings of this column in earlier files."""
    elsewhere: frozenset[str] = frozenset()
    """The same, of all the dataset's columns."""
    expected: bool = False
    """The column is known to have this type, so its values need not prove it."""
    forced: bool = False
    """The user asked for this type."""
    spellings: set[str] = field(default_factory=set)
    """What reading found."""
    notices: list[str] = field(default_factory=list)

    def notice(self, text: str) -> None:
        self.notices.append(f'{self.table.label}: "{self.source.name}" {text}')


def matches(text: pl.Series, pattern: str) -> pl.Series:
    return text.str.contains(f"^(?:{pattern})$")


def refuse(
    flags: pl.Series, why: str = "", remedy: str = "", error: type[MisfitError] = MisfitError
) -> None:
    if (index := tables.first(flags)) is not None:
        raise error(index, why, remedy)
