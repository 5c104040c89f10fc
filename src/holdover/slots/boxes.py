"""Boxes: which group of names an address, or a running task, means."""

from collections.abc import Iterable

from holdover.db.driver import Transaction
from holdover.model.addresses import SHARED, Scope
from holdover.model.records import Box, Branch, Task

_SELECT = "SELECT id, node, scope FROM boxes "
_OF_BRANCH = "WHERE branch_id = ? AND task_id IS NULL "


def current(tx: Transaction, branch: Branch, node: str | None = None) -> list[Box]:
    """The boxes that a new task would get: all of them, or one node's."""
    sql = _SELECT + _OF_BRANCH + "AND retired IS NULL"
    rows = tx.rows(sql + " AND node = ?", branch.id, node) if node else tx.rows(sql, branch.id)
    return sorted(Box(*row) for row in rows)


def at_revision(tx: Transaction, task: Task, node: str, scope: Scope) -> Box | None:
    """The template's box as it was when the task began."""
    rows = tx.rows(
        _SELECT
        + _OF_BRANCH
        + "AND node = ? AND scope = ? AND born <= ? AND (retired IS NULL OR retired > ?)",
        task.branch_id,
        node,
        scope,
        task.revision,
        task.revision,
    )
    return Box(*rows[0]) if rows else None


def of_task(tx: Transaction, task: Task) -> list[Box]:
    return sorted(Box(*row) for row in tx.rows(_SELECT + "WHERE task_id = ?", task.id))


def find_in_task(tx: Transaction, task: Task, node: str, scope: Scope) -> Box | None:
    rows = tx.rows(_SELECT + "WHERE task_id = ? AND node = ? AND scope = ?", task.id, node, scope)
    return Box(*rows[0]) if rows else None


def open_in_task(tx: Transaction, task: Task, node: str, scope: Scope) -> None:
    tx.run(
        "INSERT INTO boxes (branch_id, task_id, node, scope, born) VALUES (?, ?, ?, ?, 0)"
        " ON CONFLICT DO NOTHING",
        task.branch_id,
        task.id,
        node,
        scope,
    )


def scopes(node: str) -> tuple[Scope, ...]:
    """The boxes that a node has, private first."""
    return ("shared",) if node == SHARED else ("private", "config")


def open_for(tx: Transaction, branch: Branch, nodes: Iterable[str]) -> None:
    """Give nodes empty boxes from the branch's present revision on."""
    tx.run_many(
        "INSERT INTO boxes (branch_id, node, scope, born) VALUES (?, ?, ?, ?)",
        [(branch.id, node, scope, branch.revision) for node in nodes for scope in scopes(node)],
    )


def retire(tx: Transaction, branch: Branch, nodes: Iterable[str]) -> None:
    """Leave the nodes' boxes to the tasks that began before the present revision."""
    tx.run_many(
        "UPDATE boxes SET retired = ? " + _OF_BRANCH + "AND node = ? AND retired IS NULL",
        [(branch.revision, branch.id, node) for node in nodes],
    )


def rename(tx: Transaction, branch: Branch, old: str, new: str) -> None:
    tx.run("UPDATE boxes SET node = ? " + _OF_BRANCH + "AND node = ?", new, branch.id, old)


def drop_unreachable(tx: Transaction, branch_id: int) -> None:
    """Delete a locked branch's retired boxes that no active task still uses."""
    tx.run(
        """
        DELETE FROM boxes WHERE id IN (
            SELECT id FROM boxes b WHERE branch_id = ? AND retired IS NOT NULL AND NOT EXISTS (
                SELECT 1 FROM tasks t WHERE t.branch_id = b.branch_id AND t.ended_at IS NULL
                    AND t.revision >= b.born AND t.revision < b.retired))
        """,
        branch_id,
    )


def lock(tx: Transaction, box: Box) -> bool:
    """Guard the box's budget of names. Returns whether it is still the template's current box."""
    rows = tx.rows(
        "SELECT task_id IS NULL AND retired IS NULL FROM boxes WHERE id = ? {for_update}", box.id
    )
    return bool(rows and rows[0][0])
