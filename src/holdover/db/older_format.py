"""Reading a store that has not been upgraded yet, with today's queries.

Each query is preceded by a `WITH` that stands in for the tables that the missing migrations would
make or widen. That needs no right but to read, on either database.
"""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any

from holdover.db import schema_tables
from holdover.db.driver import Parameter, Row, Transaction

_OWN_WITH = re.compile(r"\s*WITH\s+(RECURSIVE\s)?", re.IGNORECASE)


class OlderFormat:
    """A snapshot in which the missing tables are empty and the missing columns null."""

    def __init__(self, tx: Transaction, found: int, namespace: str) -> None:
        self._tx = tx
        self._stand_ins = _stand_ins(found, namespace)
        self._missing = {*schema_tables.names()} - {*schema_tables.names(found)}

    def rows(self, sql: str, *parameters: Parameter) -> list[Row]:
        return self._tx.rows(self._adapted(sql), *parameters)

    def scan(self, sql: str) -> Iterator[Row]:
        return self._tx.scan(self._adapted(sql))

    def has_table(self, name: str) -> bool:
        return name in self._missing or self._tx.has_table(name)

    def last_id(self, table: str) -> int:
        return 0 if table in self._missing else self._tx.last_id(table)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._tx, name)

    def _adapted(self, sql: str) -> str:
        if not self._stand_ins:
            return sql
        if own := _OWN_WITH.match(sql):
            return f"{own[0]}{self._stand_ins}, {sql[own.end() :]}"
        return f"WITH {self._stand_ins} {sql}"


@cache
def _stand_ins(found: int, namespace: str) -> str:
    stored = {table.name: table.columns for table in schema_tables.tables(found)}
    stand_ins = []
    for table in schema_tables.tables():
        present = stored.get(table.name, [])
        if present != table.columns:
            columns = ", ".join(
                name if name in present else f"{default} AS {name}"
                for name, default in zip(table.columns, table.defaults, strict=True)
            )
            source = f'FROM "{namespace}".{table.name}' if present else "WHERE 1 = 0"
            stand_ins.append(f"{table.name} AS NOT MATERIALIZED (SELECT {columns} {source})")
    return ", ".join(stand_ins)
