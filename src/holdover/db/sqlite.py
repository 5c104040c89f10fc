"""The SQLite driver: one file, shared by any number of threads and processes."""

import os
import threading
import time
import weakref
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import lru_cache
from pathlib import Path

import apsw

from holdover.db import fork_gate, schema, sqlite_file
from holdover.db.driver import Leasable, Lease, Parameter, Parameters, Row, Transaction
from holdover.model import files
from holdover.model.errors import InputError

BUSY_SECONDS = 60
_BUSY_PAUSE = 0.001
_FAULTS = (apsw.Error, OSError, UnicodeDecodeError)

# Row locks are not needed: `BEGIN IMMEDIATE` already admits one writer at a time.
_WORDS = {
    "now": "CAST(unixepoch('subsec') * 1000 AS INTEGER)",
    "for_update": "",
    "for_share": "",
    "skip_locked": "",
    "task_is_held": "1",
    "id": "INTEGER PRIMARY KEY AUTOINCREMENT",
    "bytes": "BLOB",
}
# Syncing a log that grows costs about twice as much as syncing one that is reused, so it is
# checkpointed, and then reused, early.
_SETTINGS = """
    PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA foreign_keys = ON;
    PRAGMA secure_delete = ON; PRAGMA wal_autocheckpoint = 256; PRAGMA journal_size_limit = 8388608;
"""


@lru_cache(maxsize=512)
def _spell(sql: str) -> str:
    return sql.format_map(_WORDS)


class _Transaction:
    def __init__(self, cursor: apsw.Cursor, path: Path) -> None:
        self._cursor = cursor
        self._path = path

    def rows(self, sql: str, *parameters: Parameter) -> list[Row]:
        try:
            return self._cursor.execute(_spell(sql), parameters).fetchall()
        except _FAULTS as error:
            raise sqlite_file.explain(error, self._path) from None

    def run(self, sql: str, *parameters: Parameter) -> int:
        self.rows(sql, *parameters)
        return self._cursor.connection.changes()

    def run_many(self, sql: str, rows: Iterable[Parameters]) -> None:
        with _translated(self._path):
            self._cursor.executemany(_spell(sql), rows)

    def script(self, sql: str) -> None:
        self.rows(sql)

    def has_table(self, name: str) -> bool:
        return bool(self.rows("SELECT 1 FROM sqlite_schema WHERE name = ?", name))

    def is_held(self, kind: Leasable, number: int) -> bool:
        from holdover.db.file_leases import is_held

        with _translated(self._path):
            return is_held(_lock_path(self._path, f"{kind}-{number}"), single_use=kind == "task")


class _PerThread(threading.local):
    cursor: apsw.Cursor | None = None

    def __init__(self) -> None:
        self.gate = fork_gate.gate()


class SQLiteDatabase:
    _local: _PerThread
    _writing: "threading.RLock"

    def __init__(self, path: Path) -> None:
        # Resolved, so that every route to the file finds the same locks beside it.
        self.path = Path(os.path.realpath(path))
        self._forget_connections()
        _open_databases.add(self)

    @property
    def dataset_folder(self) -> Path:
        return self.path.with_name(f"{self.path.name}-datasets")

    def exists(self) -> bool:
        with _translated(self.path):
            return self.path.exists()

    @contextmanager
    def read(self) -> Iterator[Transaction]:
        with self._local.gate, self._cursor_or_blank() as cursor:
            if cursor.connection.in_transaction:
                yield _Transaction(cursor, self.path)
            else:
                with self._transact(cursor, "BEGIN", commit=False) as tx:
                    yield tx

    @contextmanager
    def write(self, *, create: bool = False, commit: bool = True) -> Iterator[Transaction]:
        with self._local.gate, self._writing:
            if create and commit and not self.exists():
                with _translated(self.path):
                    self._create()
            with self._cursor_or_blank() as cursor:
                _refuse_nesting(cursor.connection)
                with self._transact(cursor, "BEGIN IMMEDIATE", commit=commit) as tx:
                    yield tx

    def reader(self, sql: str) -> Callable[[Parameters], list[Row]]:
        spelled = _spell(sql)

        def read(parameters: Parameters) -> list[Row]:
            local = self._local
            gate = local.gate
            try:
                gate.acquire()  # `with` would add a twentieth to a read
                return (local.cursor or self._cursor()).execute(spelled, parameters).fetchall()
            except _FAULTS as error:
                raise sqlite_file.explain(error, self.path) from None
            finally:
                gate.release()

        return read

    def writer(self, sql: str) -> Callable[[Parameters], int]:
        spelled = _spell(sql)

        def write(parameters: Parameters) -> int:
            try:
                with self._local.gate, self._writing:
                    cursor = self._cursor()
                    _refuse_nesting(cursor.connection)
                    return cursor.execute(spelled, parameters).connection.changes()
            except _FAULTS as error:
                raise sqlite_file.explain(error, self.path) from None

        return write

    def lease(self, kind: Leasable, number: int) -> Lease:
        from holdover.db.file_leases import FileLease

        with _translated(self.path):
            return FileLease(_lock_path(self.path, f"{kind}-{number}"), single_use=kind == "task")

    def erase_deleted(self) -> None:
        with _translated(self.path), self._local.gate, self._writing:
            self._cursor().execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()

    def close(self) -> None:
        with self._local.gate, self._writing:
            self._local = _PerThread()
            for connection in list(self._connections):
                with suppress(apsw.Error):
                    connection.close(True)

    def _forget_connections(self) -> None:
        self._local = _PerThread()
        self._connections: weakref.WeakSet[apsw.Connection] = weakref.WeakSet()
        # Threads queue here, which is fairer and quicker than polling SQLite's own lock.
        self._writing = threading.RLock()

    def _cursor(self) -> apsw.Cursor:
        local = self._local
        if local.cursor is None:
            with _translated(self.path):
                local.cursor = self._connect()
        return local.cursor

    @contextmanager
    def _cursor_or_blank(self) -> Iterator[apsw.Cursor]:
        if self._local.cursor or self.exists():
            yield self._cursor()
            return
        with closing(apsw.Connection(":memory:")) as blank:
            blank.pragma("foreign_keys", "ON")
            schema.migrate(_Transaction(blank.cursor(), self.path))
            yield blank.cursor()

    def _connect(self) -> apsw.Cursor:
        connection = sqlite_file.connect(self.path, _wait_while_busy)
        try:
            cursor = connection.cursor()
            cursor.execute(_SETTINGS).fetchall()
            if schema.stored_format(_Transaction(cursor, self.path)) < schema.FORMAT:
                with self._transact(cursor, "BEGIN IMMEDIATE", commit=True) as tx:
                    schema.migrate(tx)
        except BaseException:
            sqlite_file.abandon(connection)
            raise
        self._connections.add(connection)
        return cursor

    def _create(self) -> None:
        """Build the file aside and move it in, so that an empty file is always damage."""
        from holdover.db.file_leases import FileLease

        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        lease = FileLease(_lock_path(self.path, "create"), single_use=False)
        try:
            if not self.exists():
                sqlite_file.remove_stale_log(self.path)
                with files.replacing(self.path) as draft, sqlite_file.building(draft) as cursor:
                    schema.migrate(_Transaction(cursor, draft))
        finally:
            lease.release()

    @contextmanager
    def _transact(self, cursor: apsw.Cursor, begin: str, *, commit: bool) -> Iterator[Transaction]:
        tx = _Transaction(cursor, self.path)
        try:
            tx.rows(begin)
            yield tx
            if commit:
                tx.rows("COMMIT")
        finally:
            if cursor.connection.in_transaction:
                _Transaction(cursor.connection.cursor(), self.path).rows("ROLLBACK")


@contextmanager
def _translated(store: Path) -> Iterator[None]:
    try:
        yield
    except _FAULTS as error:
        raise sqlite_file.explain(error, store) from None


def _lock_path(store: Path, name: str) -> Path:
    return store.with_name(f"{store.name}-locks") / name


def _wait_while_busy(attempts: int) -> bool:
    # SQLite's own back-off sleeps so long that one busy writer can starve the rest.
    time.sleep(_BUSY_PAUSE)
    return attempts * _BUSY_PAUSE < BUSY_SECONDS


def _refuse_nesting(connection: apsw.Connection) -> None:
    if connection.in_transaction:
        raise InputError(
            "The store cannot be written from inside update() or migrate().",
            "Return the new value instead.",
        )


_open_databases: weakref.WeakSet[SQLiteDatabase] = weakref.WeakSet()


def _after_fork_in_child() -> None:
    # File locks are not inherited, but SQLite's belief that it holds them is, until these close.
    for database in list(_open_databases):
        for connection in list(database._connections):
            sqlite_file.abandon(connection)
        database._forget_connections()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork_in_child)
