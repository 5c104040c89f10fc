"""Upgrading a PostgreSQL store that other roles and other processes are using."""

import time

from psycopg import errors

from holdover.db import schema, schema_tables
from holdover.db.driver import BUSY_SECONDS, busy
from holdover.db.postgres.transaction import PostgresTransaction

# For each table. Their sum stays under the second after which the server looks for a deadlock.
_PATIENCE_MS = 30
_PAUSE_SECONDS = 0.05

_OWNER = "SELECT pg_get_userbyid(relowner) FROM pg_class WHERE oid = 'tasks'::regclass"
_SAME_GRANTS = """
    SELECT format('GRANT %s ON %s TO %s', given.privilege_type, made.oid::regclass,
        CASE given.grantee WHEN 0 THEN 'PUBLIC' ELSE given.grantee::regrole::text END)
    FROM pg_class model, aclexplode(model.relacl) given, pg_class made
    WHERE model.oid IN ('tasks'::regclass, 'tasks_id_seq'::regclass)
    AND made.relkind = model.relkind AND made.relnamespace = model.relnamespace
    AND made.relname IN (?, ?)
"""


def upgrade(tx: PostgresTransaction, found: int, label: str) -> None:
    """Migrate. The new tables get the owner and the grants that the old ones have."""
    old = [table.name for table in schema_tables.tables(found)]
    [(owner,)] = tx.rows(_OWNER)
    [(role,)] = tx.rows("SELECT current_setting('role')")
    tx.rows("SELECT set_config('role', ?, true)", owner)
    _lock_all(tx, old, label)
    schema.migrate(tx)
    for name in {table.name for table in schema_tables.tables()}.difference(old):
        for (grant,) in tx.rows(_SAME_GRANTS, name, f"{name}_id_seq"):
            tx.script(grant.replace("{", "{{").replace("}", "}}"))
    tx.rows("SELECT set_config('role', ?, true)", role)


def _lock_all(tx: PostgresTransaction, tables: list[str], label: str) -> None:
    """Let go and try again rather than wait, so that no job stalls or loses a deadlock."""
    deadline = time.monotonic() + BUSY_SECONDS
    tx.script("SAVEPOINT unlocked")
    while True:
        tx.script(f"SET LOCAL lock_timeout = {_PATIENCE_MS}")
        with tx.translated():
            try:
                tx.cursor.execute(f"LOCK TABLE {', '.join(tables)}".encode(), prepare=False)
                break
            except (errors.LockNotAvailable, errors.DeadlockDetected, errors.QueryCanceled):
                tx.script("ROLLBACK TO unlocked")
        if time.monotonic() > deadline:
            raise busy(label)
        time.sleep(_PAUSE_SECONDS)
    tx.script(f"RELEASE unlocked; SET LOCAL lock_timeout = '{BUSY_SECONDS}s'")
