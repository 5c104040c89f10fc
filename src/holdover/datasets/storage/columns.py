"""A dataset's columns as the catalog holds them. Nothing here imports polars."""

import unicodedata
from collections.abc import Iterable
from typing import Any, Literal, NamedTuple, TypeAlias

from holdover.model.tabular import ColumnType

Storage: TypeAlias = Literal["integer", "decimal", "float", "local", "utc"]

RESERVED_PREFIX = "__holdover"
"""Starts the names of hidden columns, so no incoming column may have it."""


class Column(NamedTuple):
    name: str
    type: ColumnType | None = None
    """None while the column has been empty throughout: it still fits any type."""
    storage: Storage | None = None
    """How a number is held, or whether a timestamp has a time zone."""
    scale: int = 0
    """The digits after the point, of a decimal or of a timestamp's seconds."""
    spellings: frozenset[str] = frozenset()
    """How earlier files wrote the values. They settle what is ambiguous in a later one."""

    @property
    def type_name(self) -> str:
        return self.type or "empty"

    def to_json(self) -> dict[str, Any]:
        return {**self._asdict(), "spellings": sorted(self.spellings)}

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "Column":
        return cls(**{**fields, "spellings": frozenset(fields["spellings"])})


def folded(name: str) -> str:
    """What is left of a name without its letter case, spaces, hyphens and underscores."""
    text = unicodedata.normalize("NFC", name).casefold()
    words = text.replace("_", " ").split()
    if not words or words[0][0] != text.lstrip()[0]:
        return text.strip()  # `_id` is not `id`
    joined = " ".join(words)
    return (joined[0] + joined[1:-1].replace("-", "") + joined[1:][-1:]).replace(" ", "")


def find(name: str, names: Iterable[str]) -> str | None:
    """The name among `names` that someone who types `name` means."""
    names = list(names)
    if name in names:
        return name
    alike = [other for other in names if folded(other) == folded(name)]
    return alike[0] if len(alike) == 1 else None
