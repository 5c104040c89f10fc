"""The tables and indexes that the migrations add up to."""

from functools import cache
from typing import NamedTuple

from holdover.db.sqlite import blank_store

_NAMES = "SELECT name FROM sqlite_schema WHERE type = ? AND name NOT LIKE 'sqlite%' ORDER BY rowid"


class Table(NamedTuple):
    name: str
    columns: list[str]

    @property
    def gives_ids(self) -> bool:
        return "id" in self.columns

    @property
    def select(self) -> str:
        return f"SELECT {', '.join(self.columns)} FROM {self.name}"


@cache
def tables() -> list[Table]:
    """Each after those that it refers to."""
    with blank_store() as tx:
        return [
            Table(name, [c for (c,) in tx.rows("SELECT name FROM pragma_table_info(?)", name)])
            for (name,) in tx.rows(_NAMES, "table")
        ]


def indexes() -> list[str]:
    with blank_store() as tx:
        return [name for (name,) in tx.rows(_NAMES, "index")]
