"""From an address to the branch, task and boxes that it names."""

from typing import NamedTuple

from holdover.catalog import branches, nodes, tasks
from holdover.db.driver import Transaction
from holdover.model.addresses import SHARED, Address
from holdover.model.errors import InputError
from holdover.model.records import Box, Branch, Task
from holdover.slots import boxes


class Place(NamedTuple):
    address: Address
    branch: Branch
    task: Task | None
    boxes: list[Box]
    """All that a listing of the address covers; a node's private box comes first."""

    @property
    def box(self) -> Box | None:
        """The one box that the address means. A task has none until it writes there."""
        return next((box for box in self.boxes if box.scope == self.address.scope), None)


def locate(tx: Transaction, address: Address) -> Place:
    if address.task is None:
        return in_branch(tx, branches.get(tx, address), address)
    task = tasks.get(tx, address.task)
    branch = branches.by_id(tx, task.branch_id)
    found = [box for box in boxes.of_task(tx, task) if address.covers(box.node, box.scope)]
    if not found and address.node not in (None, SHARED, *nodes.of(tx, branch)):
        raise nodes.missing(tx, branch, address.node_id)
    return Place(address, branch, task, sorted(found, key=lambda b: (b.node, b.scope != "private")))


def in_branch(tx: Transaction, branch: Branch, address: Address) -> Place:
    found = [b for b in boxes.current(tx, branch, address.node) if address.covers(b.node, b.scope)]
    if address.node and not found:
        raise nodes.missing(tx, branch, address.node)
    return Place(address, branch, None, found)


def writable(address: Address) -> Address:
    if address.task is not None:
        raise InputError(
            f"{address} is a task's own data, which is read-only from outside.",
            f"`holdover task rm {address.task}` deletes it with the task.",
        )
    return address
