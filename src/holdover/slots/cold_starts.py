"""Why a task started cold: a box that is emptied from outside keeps the cause for later tasks.

It keeps it until one of them succeeds, since the job that follows a failed one starts cold too.
"""

from collections.abc import Iterable, Sequence

from holdover.db.driver import Transaction
from holdover.model import wording
from holdover.model.addresses import SHARED
from holdover.model.records import Branch, Edit, NodeChange, Task
from holdover.slots import history

_CURRENT = "branch_id = ? AND task_id IS NULL AND retired IS NULL AND scope != 'config'"
_FORGET = "UPDATE boxes SET emptied_why = NULL, emptied_by = NULL WHERE id = ?"
_HOLDS_DATA = "EXISTS (SELECT 1 FROM slots WHERE box_id = boxes.id)"


def note(
    tx: Transaction,
    branch: Branch,
    change_id: int | None,
    action: str,
    edits: Iterable[Edit],
    saved: Sequence[NodeChange],
) -> None:
    """Mark the boxes that a change has left empty."""
    causes = {e.node: action for e in edits if e.after is None and e.scope != "config"}
    causes |= {node.node: node.why or action for node in saved if node.action == "cold start"}
    # A rename that was not carried leaves its data behind.
    if lost := [node.node for node in saved if node.action == "removed" and node.node in causes]:
        why = f"new in the save that removed {wording.listed(lost)}"
        causes |= {node.node: why for node in saved if node.action == "new"}
    tx.run_many(
        "UPDATE boxes SET emptied_why = ?, emptied_by = ?"
        f" WHERE {_CURRENT} AND node = ? AND NOT {_HOLDS_DATA}",
        [(why, change_id, branch.id, node) for node, why in causes.items()],
    )


def record(tx: Transaction, task: Task, only: str | None) -> None:
    """Put in a new task's change which of its nodes, or whether its `only` one, start cold."""
    if task.origin == "load":  # which reads no slot
        return
    marked = tx.rows(
        f"SELECT id, node, emptied_why, emptied_by, {_HOLDS_DATA} FROM boxes"
        f" WHERE {_CURRENT} AND emptied_why IS NOT NULL",
        task.branch_id,
    )
    cold = []
    for box_id, node, why, cause, holds_data in marked:
        if holds_data or _is_over(tx, task, node, cause):
            tx.run(_FORGET, box_id)
        elif only is None or node in (only, SHARED):
            cold.append(NodeChange(node, "cold start", *_versions(tx, cause, node), why, cause))
            if cause is None:  # a purge leaves no change to know it by, so it is told once
                tx.run(_FORGET, box_id)
    if cold:
        history.add_nodes(tx, history.open_for_task(tx, task), cold)


def _versions(tx: Transaction, change_id: int | None, node: str) -> tuple[str | None, str | None]:
    sql = "SELECT old_version, new_version FROM node_changes WHERE change_id = ? AND node = ?"
    [(old, new), *_] = tx.rows(sql, change_id, node) or [(None, None)]
    return old, new


def _is_over(tx: Transaction, task: Task, node: str, cause: int | None) -> bool:
    """Whether a task has succeeded since, even if it found nothing to store."""
    sql = """
        SELECT 1 FROM changes c JOIN node_changes n ON n.change_id = c.id
            JOIN tasks t ON t.id = c.task_id
        WHERE c.branch_id = ? AND n.node = ? AND n.cause = ?
            AND t.status = 'successful' LIMIT 1
    """
    return bool(tx.rows(sql, task.branch_id, node, cause))
