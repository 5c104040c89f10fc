"""From an address to the branch, task and boxes that it names."""

from collections.abc import Callable
from typing import NamedTuple

from holdover.catalog import branches, nodes, tasks
from holdover.db.driver import Transaction
from holdover.model.addresses import SHARED, Address
from holdover.model.errors import InputError, NotFoundError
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
    return _among(tx, [branch], address)[0]


def every(tx: Transaction, address: Address) -> list[Place]:
    """A place for each branch in which a pattern matches. A plain address has one."""
    if address.task is not None:
        return [locate(tx, address)]
    return _among(tx, branches.matching(tx, address), address)


def every_locked(
    tx: Transaction, address: Address, also: Callable[[Branch], object] = lambda _: False
) -> list[Place]:
    """As `every`, for a change from outside. A branch for which `also` holds needs no such node."""
    matched = _among(tx, branches.matching(tx, writable(address)), address, also)
    # Found again under lock, since a save may have given them other boxes.
    return _among(tx, branches.lock_all(tx, (place.branch for place in matched)), address, also)


def _among(
    tx: Transaction,
    candidates: list[Branch],
    address: Address,
    also: Callable[[Branch], object] = lambda _: False,
) -> list[Place]:
    only = None if "*" in (address.node or "") else address.node
    places = []
    for branch in candidates:
        found = [b for b in boxes.current(tx, branch, only) if address.covers(b.node, b.scope)]
        if found or not address.node or also(branch):
            places.append(Place(address._replace(template=branch.template), branch, None, found))
    if not places:
        raise no_match(tx, address)
    return places


def no_match(tx: Transaction, address: Address) -> NotFoundError:
    if address.is_pattern:
        return NotFoundError(f"Nothing matches {address}.", "See `holdover store ls`.")
    return nodes.missing(tx, branches.get(tx, address), address.node or SHARED)


def writable(address: Address) -> Address:
    if address.task is not None:
        raise InputError(
            f"{address} is a task's own data, which is read-only from outside.",
            f"`holdover task rm {address.task}` deletes it with the task.",
        )
    return address
