"""The tables and indexes that the migrations add up to."""

from functools import cache
from typing import NamedTuple

from holdover.db.schema import FORMAT
from holdover.db.sqlite.transaction import blank_store

_NAMES = "SELECT name FROM sqlite_schema WHERE type = ? AND name NOT LIKE 'sqlite%' ORDER BY rowid"
_COLUMNS = "SELECT name, type, coalesce(dflt_value, 'NULL') FROM pragma_table_info(?)"


class SchemaTable(NamedTuple):
    name: str
    columns: list[str]
    defaults: list[str]
    """For each column, SQL for what it holds in rows that are older than it."""

    @property
    def gives_ids(self) -> bool:
        return "id" in self.columns

    @property
    def select(self) -> str:
        return f"SELECT {', '.join(self.columns)} FROM {self.name}"


@cache
def tables(version: int = FORMAT) -> list[SchemaTable]:
    """Each after those that it refers to."""
    found = []
    with blank_store(version) as tx:
        for (name,) in tx.rows(_NAMES, "table"):
            columns = tx.rows(_COLUMNS, name)
            defaults = [
                f"CAST({default} AS {kind})".replace(" AS BLOB)", " AS {bytes})")
                for _, kind, default in columns
            ]
            found.append(SchemaTable(name, [column[0] for column in columns], defaults))
    return found


@cache
def names(version: int = FORMAT) -> list[str]:
    """Of every table and index."""
    with blank_store(version) as tx:
        return [name for kind in ("table", "index") for (name,) in tx.rows(_NAMES, kind)]
