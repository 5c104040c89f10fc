"""The secrets that a template's tasks have used, sealed."""

from collections.abc import Iterable

from holdover.db.driver import Transaction
from holdover.model.records import SealedSecret

OF_TASK_AFTER = (
    "SELECT number, name, sealed FROM task_secrets WHERE task_id = ? AND number > ? ORDER BY number"
)


def of(tx: Transaction, template_id: int | None) -> list[SealedSecret]:
    """One template's, or with None the whole store's."""
    sql = "SELECT name, slow_hash, sealed FROM secrets"
    rows = tx.rows(sql + " WHERE template_id = ?", template_id) if template_id else tx.rows(sql)
    return sorted({row[1]: SealedSecret(*row) for row in rows}.values())


def record(tx: Transaction, template_id: int, secrets: Iterable[SealedSecret]) -> None:
    tx.run_many(
        "INSERT INTO secrets (template_id, name, slow_hash, sealed, recorded_at)"
        " VALUES (?, ?, ?, ?, {now}) ON CONFLICT DO NOTHING",
        [(template_id, *secret) for secret in secrets],
    )


def summary(tx: Transaction, template_id: int) -> list[tuple[str, int, int]]:
    """Each name, how many values it has had, and when the last was recorded."""
    sql = "SELECT name, count(*), max(recorded_at) FROM secrets WHERE template_id = ? GROUP BY name"
    return sorted(tx.rows(sql, template_id))


def forget(tx: Transaction, template_id: int) -> int:
    return tx.run("DELETE FROM secrets WHERE template_id = ?", template_id)


def holders(tx: Transaction) -> list[str]:
    """The templates that have any."""
    rows = tx.rows("SELECT name FROM templates WHERE id IN (SELECT template_id FROM secrets)")
    return sorted(name for (name,) in rows)


def add_to_task(tx: Transaction, task_id: int, name: str, sealed: bytes) -> None:
    """The task's branch is locked, so numbers appear in order."""
    [(count,)] = tx.rows("SELECT count(*) FROM task_secrets WHERE task_id = ?", task_id)
    sql = "INSERT INTO task_secrets (task_id, number, name, sealed) VALUES (?, ?, ?, ?)"
    tx.run(sql, task_id, count + 1, name, sealed)
