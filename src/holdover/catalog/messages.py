"""Messages that a task keeps between processes."""

from typing import Literal, NamedTuple, TypeAlias

from holdover.db.driver import Parameter, Transaction
from holdover.model import jsontext
from holdover.model.records import Branch

Reason: TypeAlias = Literal["join", "deferred", "due", "answered", "resumed"]
"""`task resume` makes a deferred message due, or answers for it; a run then marks it resumed."""


class StoredMessage(NamedTuple):
    node: str
    reason: Reason
    text: str
    wire: str | None = None
    flight: str | None = None
    note: str = ""
    id: int = 0


def _select(
    tx: Transaction, where: str, *parameters: Parameter, body: str = "coalesce(given, body)"
) -> list[StoredMessage]:
    columns = f"node, reason, {body}, wire, flight, note, id"
    rows = tx.rows(f"SELECT {columns} FROM messages WHERE {where}", *parameters)
    return [StoredMessage._make((*row[:-2], jsontext.loads(row[-2]), row[-1])) for row in rows]


def of(tx: Transaction, task_id: int, limit: int) -> list[StoredMessage]:
    """As they were stored, whatever `task resume` has given in their place."""
    return _select(tx, "task_id = ? ORDER BY id LIMIT ?", task_id, limit, body="body")


def of_flight(tx: Transaction, task_id: int, flight: str) -> list[StoredMessage]:
    return _select(tx, "task_id = ? AND flight = ? ORDER BY id", task_id, flight)


def find(tx: Transaction, task_id: int, message_id: int) -> StoredMessage | None:
    return next(iter(_select(tx, "task_id = ? AND id = ?", task_id, message_id)), None)


def counts(tx: Transaction, task_id: int) -> dict[Reason, int]:
    sql = "SELECT reason, count(*) FROM messages WHERE task_id = ? GROUP BY reason"
    return dict(tx.rows(sql, task_id))


def count(tx: Transaction, task_id: int) -> int:
    return sum(counts(tx, task_id).values())


def places(tx: Transaction, task_id: int) -> list[tuple[str, str | None]]:
    """The nodes at which the task has messages, each with the wire if it is a join."""
    return tx.rows("SELECT DISTINCT node, wire FROM messages WHERE task_id = ?", task_id)


def unpaired(tx: Transaction, task_id: int) -> list[tuple[int, str, str]]:
    """The id, node and wire of those at a join that wait for no deferred message in particular."""
    return tx.rows(
        "SELECT id, node, wire FROM messages WHERE task_id = ? AND flight IS NULL ORDER BY id",
        task_id,
    )


def due_flights(tx: Transaction, task_id: int, limit: int) -> list[str]:
    rows = tx.rows(
        "SELECT flight FROM messages WHERE task_id = ? AND reason IN ('due', 'answered')"
        " ORDER BY id LIMIT ?",
        task_id,
        limit,
    )
    return list(dict.fromkeys(flight for (flight,) in rows))


def left_behind(tx: Transaction, branch: Branch) -> list[int]:
    """The branch's tasks that ended with messages still stored."""
    rows = tx.rows(
        "SELECT id FROM tasks WHERE id IN (SELECT task_id FROM messages)"
        " AND branch_id + 0 = ? AND ended_at IS NOT NULL",  # + 0: not by way of all its tasks
        branch.id,
    )
    return sorted(task_id for (task_id,) in rows)


def add(tx: Transaction, task_id: int, message: StoredMessage) -> int:
    [(message_id,)] = tx.rows(
        "INSERT INTO messages (task_id, node, reason, body, wire, flight, note)"
        " VALUES (?, ?, ?, ?, ?, ?, ?) RETURNING id",
        task_id,
        *message[:-2],
        jsontext.dumps(message.note),
    )
    return int(message_id)


def make_due(
    tx: Transaction, task_id: int, only: int | None, reason: Reason, text: str | None
) -> int:
    """Mark one deferred message or all, perhaps with a stand-in, and count them."""
    return tx.run(
        "UPDATE messages SET reason = ?, given = coalesce(?, given)"
        " WHERE task_id = ? AND reason IN ('deferred', 'due') AND id = coalesce(?, id)",
        reason,
        text,
        task_id,
        only,
    )


def mark_resumed(tx: Transaction, task_id: int, flight: str) -> None:
    """An answer stays one until it has been passed on."""
    sql = "UPDATE messages SET reason = 'resumed' WHERE task_id = ? AND flight = ? AND reason = ?"
    tx.run(sql, task_id, flight, "due")


def hand_over(tx: Transaction, from_task: int, to_task: int) -> int:
    """Those that the first task was still working on are deferred again, as they were stored."""
    return tx.run(
        "UPDATE messages SET task_id = ?, given = NULL,"
        " reason = CASE reason WHEN 'join' THEN reason ELSE 'deferred' END WHERE task_id = ?",
        to_task,
        from_task,
    )


def delete(tx: Transaction, message_ids: list[int]) -> None:
    tx.run_many("DELETE FROM messages WHERE id = ?", [(id_,) for id_ in message_ids])


def delete_all(tx: Transaction, task_id: int) -> None:
    tx.run("DELETE FROM messages WHERE task_id = ?", task_id)
