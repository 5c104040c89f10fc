"""History: one change per command, save or task, with each name's value before and after it."""

from collections.abc import Iterable

from holdover.db.driver import Transaction
from holdover.model.addresses import Address
from holdover.model.errors import NotFoundError
from holdover.model.records import Box, Branch, Change, Edit, Slot, Task

_SELECT = f"SELECT {', '.join(Change._fields)} FROM changes "
_OF_BRANCH = "change_id IN (SELECT id FROM changes WHERE branch_id = ?)"
_HAS_ROWS = "EXISTS (SELECT 1 FROM history WHERE change_id = changes.id"


def record(tx: Transaction, branch: Branch, action: str, edits: list[Edit]) -> int | None:
    """Record an outside change, and return its id. Changing nothing is no change."""
    if not edits:
        return None
    [(change_id,)] = tx.rows(
        "INSERT INTO changes (branch_id, made_at, action) VALUES (?, {now}, ?) RETURNING id",
        branch.id,
        action,
    )
    _add(tx, change_id, edits)
    return int(change_id)


def record_for_task(tx: Transaction, task: Task, edits: list[Edit]) -> None:
    """Add to the task's one change. A name's first `before` is the one that stays."""
    if not edits:
        return
    if (change := of_task(tx, task.id)) is None:
        tx.run(
            "INSERT INTO changes (branch_id, task_id, made_at, action) VALUES (?, ?, {now}, 'task')"
            " ON CONFLICT DO NOTHING",
            task.branch_id,
            task.id,
        )
        change = of_task(tx, task.id)
    assert change is not None
    _add(tx, change.id, edits)
    # A name that came and went leaves no row, so a loop over computed names cannot grow history.
    tx.run_many(
        "DELETE FROM history WHERE change_id = ? AND node = ? AND scope = ? AND name = ?"
        " AND old_value IS NULL",
        [(change.id, e.node, e.scope, e.name.encode()) for e in edits if e.after is None],
    )


def _add(tx: Transaction, change_id: int, edits: list[Edit]) -> None:
    tx.run_many(
        """
        INSERT INTO history (change_id, node, scope, name, old_value, new_value)
        VALUES (?, ?, ?, ?, ?, ?)
        ON CONFLICT (change_id, node, scope, name) DO UPDATE SET new_value = excluded.new_value
        """,
        [(change_id, e.node, e.scope, e.name.encode(), e.before, e.after) for e in edits],
    )


# Rewrites skip history, so while a task lasts its newest values are only in the slots.
_TASKS_LAST_VALUE = """
    coalesce((SELECT s.value FROM changes c
        JOIN boxes b ON b.branch_id = c.branch_id AND b.task_id IS NULL
        JOIN slots s ON s.box_id = b.id AND s.task_id = c.task_id
        WHERE c.id = history.change_id AND b.node = history.node AND b.scope = history.scope
            AND s.name = history.name), new_value)
"""


def settle_last_writer(tx: Transaction, box: Box, slot: Slot) -> None:
    """Another task is taking the name over, so note what its active last writer had reached."""
    tx.run(
        """
        UPDATE history SET new_value = ? WHERE node = ? AND scope = ? AND name = ? AND change_id = (
            SELECT c.id FROM changes c JOIN tasks t ON t.id = c.task_id
            WHERE t.id = ? AND t.ended_at IS NULL)
        """,
        slot.text,
        box.node,
        box.scope,
        slot.name.encode(),
        slot.task_id,
    )


def close_task(tx: Transaction, task_id: int) -> None:
    """Settle what the task left behind, and forget the names that it left as it found them."""
    if (change := of_task(tx, task_id)) is None:
        return
    tx.run(f"UPDATE history SET new_value = {_TASKS_LAST_VALUE} WHERE change_id = ?", change.id)
    tx.run("DELETE FROM history WHERE change_id = ? AND old_value = new_value", change.id)
    tx.run("UPDATE changes SET made_at = {now} WHERE id = ?", change.id)
    tx.run(f"DELETE FROM changes WHERE id = ? AND NOT {_HAS_ROWS})", change.id)


def of_task(tx: Transaction, task_id: int) -> Change | None:
    rows = tx.rows(_SELECT + "WHERE task_id = ?", task_id)
    return Change(*rows[0]) if rows else None


def get(tx: Transaction, change_id: int) -> Change:
    if rows := tx.rows(_SELECT + "WHERE id = ?", change_id):
        return Change(*rows[0])
    raise NotFoundError(
        f"There is no change {change_id}. It never was, or was purged, or retention dropped it.",
        "List them with `holdover store log ADDRESS`.",
    )


def edits(tx: Transaction, change: Change, address: Address | None = None) -> list[Edit]:
    """What the change did, everywhere or at an address."""
    after = _TASKS_LAST_VALUE if change.task_id else "new_value"
    narrowed, at_node = _narrowed_to(address or Address())
    rows = tx.rows(
        f"SELECT node, scope, name, old_value, {after} FROM history WHERE change_id = ?{narrowed}",
        change.id,
        *at_node,
    )
    # An active task has rows for names that it has so far only written back as they were.
    found = (Edit(node, scope, key.decode(), *pair) for node, scope, key, *pair in rows)
    found = (edit for edit in found if edit.before != edit.after)
    return sorted(found, key=lambda edit: (edit.node, edit.scope != "private", edit.name))


def newest(tx: Transaction, branch: Branch, address: Address, limit: int) -> list[Change]:
    """The changes that touched anything at the address."""
    narrowed, at_node = _narrowed_to(address)
    rows = tx.rows(
        _SELECT + f"WHERE branch_id = ? AND {_HAS_ROWS}{narrowed}) ORDER BY id DESC LIMIT ?",
        branch.id,
        *at_node,
        limit,
    )
    return [Change(*row) for row in rows]


def newest_anywhere(tx: Transaction, limit: int) -> list[Change]:
    return [Change(*row) for row in tx.rows(_SELECT + "ORDER BY id DESC LIMIT ?", limit)]


def _narrowed_to(address: Address) -> tuple[str, list[str]]:
    if not address.node:
        return "", []
    return " AND node = ?" + (" AND scope = 'config'" if address.config else ""), [address.node]


def follow_rename(tx: Transaction, branch: Branch, old: str, new: str) -> None:
    """Make a node's past the past of its new id."""
    tx.run(f"DELETE FROM history WHERE node = ? AND {_OF_BRANCH}", new, branch.id)
    tx.run(f"UPDATE history SET node = ? WHERE node = ? AND {_OF_BRANCH}", new, old, branch.id)
    _drop_empty(tx, branch)


def purge(tx: Transaction, branch: Branch, address: Address) -> None:
    """Erase every past value at the address."""
    narrowed, at_node = _narrowed_to(address)
    tx.run(f"DELETE FROM history WHERE {_OF_BRANCH}{narrowed}", branch.id, *at_node)
    _drop_empty(tx, branch)


def purge_names(tx: Transaction, branch: Branch, box: Box, names: Iterable[str]) -> None:
    tx.run_many(
        f"DELETE FROM history WHERE {_OF_BRANCH} AND node = ? AND scope = ? AND name = ?",
        [(branch.id, box.node, box.scope, name.encode()) for name in names],
    )
    _drop_empty(tx, branch)


def _drop_empty(tx: Transaction, branch: Branch) -> None:
    tx.run(f"DELETE FROM changes WHERE branch_id = ? AND NOT {_HAS_ROWS})", branch.id)


def prune(tx: Transaction, age_ms: int, limit: int) -> int:
    """Delete changes of at least that age, except those of active tasks or busy branches."""
    return tx.run(
        """
        DELETE FROM changes WHERE id IN (
            SELECT id FROM changes WHERE made_at <= {now} - ? AND NOT EXISTS (
                SELECT 1 FROM tasks WHERE tasks.id = changes.task_id AND ended_at IS NULL)
                AND EXISTS (SELECT 1 FROM branches WHERE id = changes.branch_id {skip_locked})
            ORDER BY made_at LIMIT ?)
        """,
        age_ms,
        limit,
    )
