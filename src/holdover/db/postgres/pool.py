"""A process's connections to one server. However many threads it has, it uses only a few."""

import os
import weakref
from contextlib import suppress
from queue import Empty, SimpleQueue

import psycopg
from psycopg.pq import TransactionStatus

from holdover.db.driver import BUSY_SECONDS, busy
from holdover.db.postgres.server import Cursor, PostgresServer
from holdover.model.errors import HoldoverError

MAX_BUSY = 8
_IDLE = TransactionStatus.IDLE


class Pool:
    """Hands out each connection as its one cursor."""

    def __init__(self, server: PostgresServer) -> None:
        self.server = server
        self._idle: list[Cursor] = []
        self._start_afresh()
        weakref.finalize(self, _close_all, self._idle)
        _pools.add(self)

    def take(self) -> Cursor:
        """A connection for a moment, to `give_back`. Waits while all are busy."""
        try:
            self._turns.get(timeout=BUSY_SECONDS)
        except Empty:
            raise busy(self.server.label) from None
        try:
            return self.take_for_long()
        except BaseException:
            self._turns.put(None)
            raise

    def give_back(self, cursor: Cursor) -> None:
        self.keep(cursor)
        self._turns.put(None)

    def take_for_long(self) -> Cursor:
        """A connection that does not count as busy, to `keep` afterwards."""
        try:
            return self._idle.pop()
        except IndexError:
            pass
        try:
            cursor = self.server.connect()
        except psycopg.Error as error:
            raise self.server.explain(error) from None
        self._made.add(cursor)
        return cursor

    def keep(self, cursor: Cursor) -> None:
        connection = cursor.connection
        if connection.pgconn.transaction_status == _IDLE and len(self._idle) <= MAX_BUSY:
            self._idle.append(cursor)
        else:
            connection.close()

    def explain(self, error: Exception, cursor: Cursor) -> HoldoverError:
        """What to raise. After a loss, the idle connections go too, so that only one call fails."""
        if lost := cursor.connection.closed:
            self.close()
        return self.server.explain(error, lost=lost)

    def close(self) -> None:
        _close_all(self._idle)

    def _start_afresh(self) -> None:
        self._idle.clear()
        self._made: weakref.WeakSet[Cursor] = weakref.WeakSet()
        self._turns: SimpleQueue[None] = SimpleQueue()
        for _ in range(MAX_BUSY):
            self._turns.put(None)

    def disown(self) -> None:
        """In a forked child: let go of the parent's sockets without a word to the server."""
        nowhere = os.open(os.devnull, os.O_RDWR)
        for cursor in list(self._made):
            with suppress(psycopg.Error):
                os.dup2(nowhere, cursor.connection.fileno())
            cursor.connection.close()
        os.close(nowhere)
        self._start_afresh()


def _close_all(idle: list[Cursor]) -> None:
    with suppress(IndexError):
        while True:
            idle.pop().connection.close()


_pools: weakref.WeakSet[Pool] = weakref.WeakSet()


def _after_fork_in_child() -> None:
    # A socket left open here would keep the parent's leases alive after its death.
    for pool in list(_pools):
        pool.disown()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork_in_child)
