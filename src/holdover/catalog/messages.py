"""Messages that a task keeps between processes."""

from typing import Any, NamedTuple

from holdover.db.driver import Transaction
from holdover.model import jsontext


class StoredMessage(NamedTuple):
    id: int
    node: str
    reason: str
    body: Any


def of(tx: Transaction, task_id: int) -> list[StoredMessage]:
    rows = tx.rows(
        "SELECT id, node, reason, body FROM messages WHERE task_id = ? ORDER BY id", task_id
    )
    return [StoredMessage._make((*row[:-1], jsontext.loads(row[-1]))) for row in rows]
