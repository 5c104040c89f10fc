"""A new run takes over the messages that earlier tasks have left undelivered."""

from typing import NamedTuple

from holdover.catalog import messages, tasks
from holdover.db.driver import Transaction
from holdover.model import wording
from holdover.model.errors import InputError
from holdover.model.records import Branch, Task
from holdover.ops.tasks import locking
from holdover.template.definition import Definition


class Takeover(NamedTuple):
    holders: list[Task]
    """Locked."""
    emptied: set[int]
    """Those that have no deferred message, and so nothing more to wait for."""

    def apply(self, tx: Transaction, heir: Task) -> list[str]:
        """Move the messages, and say so."""
        notices = []
        for task in self.holders:
            if taken := messages.hand_over(tx, task.id, heir.id, deferred=False):
                stored = wording.count(taken, "stored message")
                notices.append(f"Task {heir.id} takes over {stored} from task {task.id}.")
            if task.id in self.emptied:
                locking.end(tx, task, "successful")
        return notices


NOTHING = Takeover([], set())


def plan(tx: Transaction, branch: Branch, definition: Definition) -> Takeover:
    """For a locked branch. A message that has no place in `definition` refuses the run."""
    locking.still_active(tx, branch)
    holders = [tasks.lock(tx, task_id) for task_id in messages.holders(tx, branch)]
    for task in holders:
        require_places(tx, task, definition, deferred=False)
    return Takeover(holders, {t.id for t in holders if not messages.count_deferred(tx, t.id)})


def require_places(tx: Transaction, task: Task, definition: Definition, *, deferred: bool) -> None:
    for name, wire in messages.places(tx, task.id, deferred=deferred):
        node = definition["nodes"].get(name)
        wires = node.get("inputs", []) if node else []
        if node is None or (wire and not (wire in wires and len(wires) > 1)):
            raise InputError(
                f"Task {task.id} has a message at {name}, which the saved template no longer has "
                "or has wired differently.",
                f"Put it back, or drop the messages with `holdover task drop {task.id}`.",
            )
