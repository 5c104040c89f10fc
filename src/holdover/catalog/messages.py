"""Messages that a task keeps between processes."""

from typing import Literal, NamedTuple, TypeAlias

from holdover.db.driver import Parameter, Transaction
from holdover.model import jsontext
from holdover.model.records import Branch

Reason: TypeAlias = Literal["queued", "endless", "join", "deferred", "due", "answered", "resumed"]
"""`task resume` makes a deferred message due, or answers for it; a run then marks it resumed."""

_IS_DEFERRED = "reason IN ('deferred', 'due', 'answered', 'resumed')"
# A group that has a deferred message waits with it.
_GOES_ON_BY_ITSELF = f"""NOT EXISTS (
    SELECT 1 FROM messages AS other
    WHERE other.task_id = messages.task_id AND other.flight = messages.flight AND {_IS_DEFERRED})"""
_IS_KEPT = "is_spare IS NULL"
_IS_LEFT_OVER = f"{_IS_KEPT} AND {_GOES_ON_BY_ITSELF}"


class StoredMessage(NamedTuple):
    node: str
    reason: Reason
    text: str
    wire: str | None = None
    group: str | None = None
    """Its key in the column `flight`. Messages of one group are replayed together."""
    is_spare: bool = False
    """Whether it is stored only to save memory, and so ends with its task."""
    is_new: bool = False
    failed_at: frozenset[str] = frozenset()
    note: str = ""
    id: int = 0


def _select(
    tx: Transaction, where: str, *parameters: Parameter, body: str = "coalesce(given, body)"
) -> list[StoredMessage]:
    columns = f"node, reason, {body}, wire, flight, is_spare, is_new, coalesce(failed_at, '')"
    rows = tx.rows(f"SELECT {columns}, note, id FROM messages WHERE {where}", *parameters)
    return [
        StoredMessage._make(
            (*start, bool(spare), bool(new), frozenset(failed.split()), jsontext.loads(note), id_)
        )
        for *start, spare, new, failed, note, id_ in rows
    ]


def _standing(message: StoredMessage) -> tuple[Parameter, ...]:
    failed_at = " ".join(sorted(message.failed_at)) or None
    return message.reason, message.group, 1 if message.is_spare else None, failed_at


def of(tx: Transaction, task_id: int, limit: int) -> list[StoredMessage]:
    """As they were stored, whatever `task resume` has given in their place."""
    return _select(tx, "task_id = ? ORDER BY id LIMIT ?", task_id, limit, body="body")


def of_group(tx: Transaction, task_id: int, group: str) -> list[StoredMessage]:
    return _select(tx, "task_id = ? AND flight = ? ORDER BY id", task_id, group)


def find(tx: Transaction, task_id: int, message_id: int) -> StoredMessage | None:
    return next(iter(_select(tx, "task_id = ? AND id = ?", task_id, message_id)), None)


def count(tx: Transaction, task_id: int) -> int:
    return int(tx.rows("SELECT count(*) FROM messages WHERE task_id = ?", task_id)[0][0])


def count_deferred(tx: Transaction, task_id: int) -> int:
    """Those that wait for `task resume`, with the rest of their groups."""
    sql = f"SELECT count(*) FROM messages WHERE task_id = ? AND NOT {_GOES_ON_BY_ITSELF}"
    return int(tx.rows(sql, task_id)[0][0])


def any_kept(tx: Transaction, task_id: int) -> bool:
    return bool(
        tx.rows(f"SELECT 1 FROM messages WHERE task_id = ? AND {_IS_KEPT} LIMIT 1", task_id)
    )


def places(tx: Transaction, task_id: int, *, deferred: bool) -> list[tuple[str, str | None]]:
    """The nodes at which the task has messages, each with the wire if it is a join."""
    which = "1 = 1" if deferred else _IS_LEFT_OVER
    return tx.rows(
        f"SELECT DISTINCT node, wire FROM messages WHERE task_id = ? AND {which}", task_id
    )


def left_over(tx: Transaction, task_id: int) -> list[StoredMessage]:
    """Those that need no `task resume`, without their text."""
    return _select(tx, f"task_id = ? AND {_GOES_ON_BY_ITSELF} ORDER BY id", task_id, body="''")


def due_groups(tx: Transaction, task_id: int, limit: int) -> list[str]:
    rows = tx.rows(
        "SELECT flight FROM messages WHERE task_id = ? AND reason IN ('due', 'answered')"
        " ORDER BY id LIMIT ?",
        task_id,
        limit,
    )
    return list(dict.fromkeys(group for (group,) in rows))


def holders(tx: Transaction, branch: Branch) -> list[int]:
    """The branch's tasks that have stored messages, and no process to deliver them."""
    rows = tx.rows(
        "SELECT id FROM tasks WHERE id IN (SELECT task_id FROM messages)"
        " AND branch_id + 0 = ? AND has_process = 0",  # + 0: not by way of all its tasks
        branch.id,
    )
    return sorted(task_id for (task_id,) in rows)


def add(tx: Transaction, task_id: int, message: StoredMessage) -> int:
    [(message_id,)] = tx.rows(
        "INSERT INTO messages"
        " (task_id, node, body, wire, is_new, note, reason, flight, is_spare, failed_at)"
        " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?) RETURNING id",
        task_id,
        message.node,
        message.text,
        message.wire,
        int(message.is_new),
        jsontext.dumps(message.note),
        *_standing(message),
    )
    return int(message_id)


def update(tx: Transaction, task_id: int, changed: list[StoredMessage]) -> None:
    tx.run_many(
        "UPDATE messages SET reason = ?, flight = ?, is_spare = ?, failed_at = ?"
        " WHERE task_id = ? AND id = ?",
        [(*_standing(message), task_id, message.id) for message in changed],
    )


def keep(tx: Transaction, message_ids: list[int]) -> None:
    tx.run_many("UPDATE messages SET is_spare = NULL WHERE id = ?", [(id_,) for id_ in message_ids])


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


def mark_resumed(tx: Transaction, task_id: int, group: str) -> None:
    """An answer stays one until it has been passed on."""
    sql = "UPDATE messages SET reason = 'resumed' WHERE task_id = ? AND flight = ? AND reason = ?"
    tx.run(sql, task_id, group, "due")


def hand_over(tx: Transaction, from_task: int, to_task: int, *, deferred: bool) -> int:
    """Move those that need no `task resume`, or with `deferred` all.

    Those that the first task was resuming are deferred again, as they were stored.
    """
    return tx.run(
        "UPDATE messages SET task_id = ?, given = NULL,"
        f" reason = CASE WHEN {_IS_DEFERRED} THEN 'deferred' ELSE reason END"
        f" WHERE task_id = ? AND {'1 = 1' if deferred else _IS_LEFT_OVER}",
        to_task,
        from_task,
    )


def delete(tx: Transaction, task_id: int, message_ids: list[int]) -> None:
    sql = "DELETE FROM messages WHERE task_id = ? AND id = ?"
    tx.run_many(sql, [(task_id, id_) for id_ in message_ids])


def delete_all(tx: Transaction, task_id: int) -> None:
    tx.run("DELETE FROM messages WHERE task_id = ?", task_id)


def delete_deferred(tx: Transaction, task_id: int) -> None:
    tx.run(f"DELETE FROM messages WHERE task_id = ? AND NOT {_GOES_ON_BY_ITSELF}", task_id)


def delete_spares(tx: Transaction, task_id: int) -> None:
    tx.run(f"DELETE FROM messages WHERE task_id = ? AND NOT {_IS_KEPT}", task_id)
