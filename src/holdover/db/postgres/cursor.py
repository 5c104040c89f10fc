"""A connection's one cursor, with a short way to libpq for a task's reads and writes."""

import itertools
from functools import cached_property

import psycopg
from psycopg import abc, errors, generators
from psycopg.adapt import PyFormat, Transformer
from psycopg.pq import ExecStatus, TransactionStatus
from psycopg.pq.abc import PGresult

from holdover.db.driver import Parameters, Row

_numbers = itertools.count()


class Cursor(psycopg.RawCursor[Row]):
    """On a near server, the bookkeeping of `execute` takes as long as the round trip."""

    @cached_property
    def _prepared(self) -> dict[tuple[bytes, object], bytes]:
        return {}

    @cached_property
    def _values(self) -> abc.Transformer:
        return Transformer(self.connection)

    def run_prepared(self, sql: bytes, parameters: Parameters) -> PGresult:
        values, pgconn = self._values, self.connection.pgconn
        dumped = values.dump_sequence(parameters, [PyFormat.AUTO] * len(parameters))
        if not (name := self._prepared.get((sql, values.types))):
            name = b"holdover_%d" % next(_numbers)
            pgconn.send_prepare(name, sql, values.types)
            self._answer()
            self._prepared[sql, values.types] = name
        pgconn.send_query_prepared(name, dumped, values.formats)
        return self._answer()

    def rows_of(self, result: PGresult) -> list[Row]:
        self._values.set_pgresult(result)
        return self._values.load_rows(0, result.ntuples, tuple)

    def roll_back(self) -> None:
        """Not through psycopg, which would also drop every prepared statement."""
        pgconn = self.connection.pgconn
        if pgconn.transaction_status in (TransactionStatus.INTRANS, TransactionStatus.INERROR):
            pgconn.send_query(b"ROLLBACK")
            self._answer()

    def _answer(self) -> PGresult:
        connection = self.connection
        results: list[PGresult] = connection.wait(generators.execute(connection.pgconn))
        for result in results:  # a failed commit follows its statement's own good result
            if result.status == ExecStatus.FATAL_ERROR:
                raise errors.error_from_result(result)
        return results[0]
