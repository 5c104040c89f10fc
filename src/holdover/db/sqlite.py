"""The SQLite driver: one file, shared by any number of threads and processes."""

import os
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import (
    ExitStack,
    contextmanager,
    nullcontext,
    suppress,
)
from pathlib import Path

import apsw

from holdover.db import fork_gate, schema, sqlite_file
from holdover.db.driver import (
    BUSY_SECONDS,
    Leasable,
    Lease,
    Parameters,
    Row,
    Transaction,
    nested_write,
)
from holdover.db.older_format import OlderFormat
from holdover.db.sqlite_file import FAULTS, lock_path, translated
from holdover.db.sqlite_transaction import SQLiteTransaction, blank_store, spell
from holdover.model import files

_BUSY_PAUSE = 0.001

# Syncing a log that grows costs about twice as much as syncing one that is reused, so it is
# checkpointed, and then reused, early.
_SETTINGS = """
    PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA foreign_keys = ON;
    PRAGMA secure_delete = ON; PRAGMA wal_autocheckpoint = 256; PRAGMA journal_size_limit = 8388608;
"""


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
        with translated(self.path):
            return self.path.exists()

    @contextmanager
    def read(self) -> Iterator[Transaction]:
        with self._local.gate:
            if not (self._local.cursor or self.exists()):
                with blank_store() as blank:
                    yield blank
            elif (cursor := self._cursor()).connection.in_transaction:
                yield self._as_current(SQLiteTransaction(cursor, self.path))
            else:
                with self._transact(cursor, "BEGIN", commit=False) as tx:
                    readable = self._as_current(tx)
                    self._is_current = readable is tx
                    yield readable

    @contextmanager
    def write(self, *, create: bool = False, commit: bool = True) -> Iterator[Transaction]:
        with self._local.gate, self._writing:
            if create and commit and not self.exists():
                with self._creating():
                    pass
            if not (self._local.cursor or self.exists()):
                with blank_store() as blank:
                    yield blank
                return
            if (cursor := self._cursor()).connection.in_transaction:
                raise nested_write()
            with self._transact(cursor, "BEGIN IMMEDIATE", commit=commit) as tx:
                if not self._is_current:
                    schema.migrate(tx)
                yield tx
            self._is_current |= commit

    @contextmanager
    def write_alone(self) -> Iterator[Transaction]:
        with (
            self._local.gate,
            nullcontext() if self.exists() else self._creating() as new,
            nullcontext(new) if new else self.write() as tx,
        ):
            yield tx

    def reader(self, sql: str) -> Callable[[Parameters], list[Row]]:
        spelled = spell(sql)

        def read(parameters: Parameters) -> list[Row]:
            if not self._is_current:
                with self.read() as tx:
                    return tx.rows(sql, *parameters)
            local = self._local
            gate = local.gate
            try:
                gate.acquire()  # `with` would add a twentieth to a read
                return (local.cursor or self._cursor()).execute(spelled, parameters).fetchall()
            except FAULTS as error:
                raise sqlite_file.explain(error, self.path) from None
            finally:
                gate.release()

        return read

    def writer(self, sql: str) -> Callable[[Parameters], int]:
        spelled = spell(sql)

        def write(parameters: Parameters) -> int:
            if not self._is_current:
                with self.write() as tx:
                    return tx.run(sql, *parameters)
            try:
                with self._local.gate, self._writing:
                    cursor = self._cursor()
                    if cursor.connection.in_transaction:
                        raise nested_write()
                    return cursor.execute(spelled, parameters).connection.changes()
            except FAULTS as error:
                raise sqlite_file.explain(error, self.path) from None

        return write

    def lease(self, kind: Leasable, number: int) -> Lease:
        from holdover.db.file_leases import FileLease

        with translated(self.path):
            return FileLease(lock_path(self.path, f"{kind}-{number}"), single_use=kind == "task")

    def erase_deleted(self) -> None:
        with translated(self.path), self._local.gate, self._writing:
            self._cursor().execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()

    def close(self) -> None:
        with self._local.gate, self._writing:
            self._local = _PerThread()
            for connection in list(self._connections):
                with suppress(apsw.Error):
                    connection.close(True)

    def _forget_connections(self) -> None:
        self._local = _PerThread()
        self._is_current = False
        self._connections: weakref.WeakSet[apsw.Connection] = weakref.WeakSet()
        # Threads queue here, which is fairer and quicker than polling SQLite's own lock.
        self._writing = threading.RLock()

    def _cursor(self) -> apsw.Cursor:
        local = self._local
        if local.cursor is None:
            with translated(self.path):
                local.cursor = self._connect()
        return local.cursor

    def _as_current(self, tx: Transaction) -> Transaction:
        if self._is_current or (found := schema.stored_format(tx)) == schema.FORMAT:
            return tx
        return OlderFormat(tx, found, "main")

    def _connect(self) -> apsw.Cursor:
        connection = sqlite_file.connect(self.path, _wait_while_busy)
        try:
            cursor = connection.cursor()
            cursor.execute(_SETTINGS).fetchall()
            schema.stored_format(SQLiteTransaction(cursor, self.path))
        except BaseException:
            sqlite_file.abandon(connection)
            raise
        self._connections.add(connection)
        return cursor

    @contextmanager
    def _creating(self) -> Iterator[Transaction | None]:
        """Build the file aside and move it in, so that an empty file is always damage.

        Yields None if the store exists by now.
        """
        from holdover.db.file_leases import FileLease

        with translated(self.path), ExitStack() as stack:
            files.make_folders(self.path.parent)
            stack.callback(FileLease(lock_path(self.path, "create"), single_use=False).release)
            tx = None
            if not self.exists():
                sqlite_file.remove_stale_log(self.path)
                draft = stack.enter_context(files.replacing(self.path))
                tx = SQLiteTransaction(stack.enter_context(sqlite_file.building(draft)), self.path)
                schema.migrate(tx)
            yield tx

    @contextmanager
    def _transact(self, cursor: apsw.Cursor, begin: str, *, commit: bool) -> Iterator[Transaction]:
        tx = SQLiteTransaction(cursor, self.path)
        try:
            tx.rows(begin)
            yield tx
            if commit:
                tx.rows("COMMIT")
        finally:
            if cursor.connection.in_transaction:
                SQLiteTransaction(cursor.connection.cursor(), self.path).rows("ROLLBACK")


def _wait_while_busy(attempts: int) -> bool:
    # SQLite's own back-off sleeps so long that one busy writer can starve the rest.
    time.sleep(_BUSY_PAUSE)
    return attempts * _BUSY_PAUSE < BUSY_SECONDS


_open_databases: weakref.WeakSet[SQLiteDatabase] = weakref.WeakSet()


def _after_fork_in_child() -> None:
    # File locks are not inherited, but SQLite's belief that it holds them is, until these close.
    for database in list(_open_databases):
        for connection in list(database._connections):
            sqlite_file.abandon(connection)
        database._forget_connections()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork_in_child)
