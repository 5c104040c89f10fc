"""One column of one input: which type its values suggest, and reading them as a type."""

import re
from collections import Counter
from collections.abc import Callable
from functools import cache, cached_property

import polars as pl

from holdover.datasets import dtypes
from holdover.datasets.columns import ColumnType
from holdover.datasets.reading import dates, numbers, tables
from holdover.datasets.reading.clues import Clues, ConvertibleError, MisfitError, matches, refuse
from holdover.datasets.reading.options import ReadOptions
from holdover.datasets.reading.tables import Field, Table

TIMES: tuple[ColumnType, ...] = ("date", "timestamp")

_LOOKS: dict[ColumnType, str] = {
    "boolean": "(?i:true|false)",
    "date": dates.LOOKS,
    "number": numbers.LOOKS,
}
_TRUE = ["true", "t", "yes", "y", "1", "wahr", "vrai", "verdadero", "vero", "waar"]
_FALSE = ["false", "f", "no", "n", "0", "falsch", "faux", "falso", "onwaar"]
_SAMPLE = 20
_PROOF_SAMPLE = 1_000


class Cells:
    def __init__(
        self, table: Table, field: Field, options: ReadOptions, nearby: Callable[[], set[str]]
    ) -> None:
        self.table, self.field, self.options, self.nearby = table, field, options, nearby
        self.is_text = field.values.dtype == pl.String

    @classmethod
    def of(cls, table: Table, options: ReadOptions) -> list["Cells"]:
        nearby = cache(lambda: set().union(*(cells.proof() for cells in columns)))
        columns: list[Cells] = [cls(table, field, options, nearby) for field in table.fields]
        return columns

    def _without_nulls(self, text: pl.Series) -> pl.Series:
        if not self.options.nulls:
            return text
        unwanted = [word.strip() for word in self.options.nulls]
        return text.set(text.str.strip_chars().is_in(unwanted), None)

    @cached_property
    def written(self) -> pl.Series:
        """The values as text, as the input has them."""
        values = self.field.values
        return self._without_nulls(values) if self.is_text else dtypes.spelled(values, values.dtype)

    @cached_property
    def bare(self) -> pl.Series:
        return tables.trimmed(self.written)

    @cached_property
    def declared(self) -> dict[ColumnType, int]:
        declared = self.field.declared
        if not (self.options.nulls and self.is_text):
            return declared
        kept = {kind: at for kind, at in declared.items() if self.bare[at] is not None}
        return kept or dict.fromkeys(declared, tables.first(self.bare.is_not_null()) or 0)

    @property
    def is_empty(self) -> bool:
        return not (self.bare if self.is_text else self.field.values).count()

    def proof(self) -> set[str]:
        if not self.is_text or self.field.has_numerals:
            return set()
        sample = tables.trimmed(self.written.drop_nulls().head(_PROOF_SAMPLE)).drop_nulls()
        return numbers.proof(sample) | dates.proof(sample)

    def suggested_type(self) -> ColumnType:
        """What most of the first values look like. A timestamp passes for a date."""
        if given := [kind for kind in self.declared if kind != "text"]:
            return given[0]
        if self.table.has_date_type:
            return "text"
        sample = self.bare.drop_nulls().head(_SAMPLE)
        looks = Counter(map(looks_like, sample))
        others = looks.pop("text", 0)
        [(kind, count)] = looks.most_common(1) or [("text", 0)]
        return kind if count >= others and (kind == "date" or not self.declared) else "text"

    def is_otherwise(self, kind: ColumnType) -> bool:
        """Whether the column is of another type altogether, rather than untidy."""
        if self.declared:
            return len(self.declared) == 1 and self.contradiction(kind) is not None
        return not matches(self.bare, _LOOKS["date" if kind in TIMES else kind]).any()

    def contradiction(self, kind: ColumnType) -> tuple[ColumnType, int] | None:
        """The first value to which the input itself gives another type, and that type."""
        fitting = (*TIMES, "text") if kind in TIMES else (kind,)
        others = [(other, at) for other, at in self.declared.items() if other not in fitting]
        return min(others, key=lambda other: other[1], default=None)

    def read(self, kind: ColumnType, clues: Clues) -> pl.Series:
        if kind == "text":
            return self.text()
        if not self.is_text and not self.contradiction(kind):
            return self.field.values
        reader = {"number": numbers.read, "boolean": _booleans}.get(kind, dates.read)
        return reader(self.bare, clues)

    def text(self) -> pl.Series:
        if self.table.is_stored:
            return self.written
        if self.options.trim is not None or not self.table.is_padded:
            return self.bare if self.options.trim else self.written
        if (index := tables.first(self.bare != self.written)) is not None:
            self.table.trimmed[self.field.name] = index
        return self.bare


@cache
def _pattern(kind: ColumnType) -> re.Pattern[str]:
    return re.compile(_LOOKS[kind])


def looks_like(value: str) -> ColumnType:
    if value.isdigit() and value.isascii():
        return "number"
    return next((kind for kind in _LOOKS if _pattern(kind).fullmatch(value)), "text")


def _booleans(text: pl.Series, clues: Clues) -> pl.Series:
    words = text.str.to_lowercase()
    values = words == "true"
    if (index := tables.first(~values & (words != "false"))) is None:
        return values
    if not clues.expected:
        raise MisfitError(index)
    refuse(~words.is_in(_TRUE + _FALSE))
    if not (clues.forced or "other words" in clues.earlier):
        raise ConvertibleError(index, "is not true or false")
    clues.spellings.add("other words")
    return words.is_in(_TRUE)
