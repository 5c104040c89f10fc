"""Reading history, and taking a change back."""

from collections import defaultdict

from holdover.catalog import branches, nodes, tasks
from holdover.db.driver import Transaction
from holdover.model import addresses, values, wording
from holdover.model.addresses import SHARED, Address, Scope
from holdover.model.errors import NotFoundError
from holdover.model.records import Branch, Change, Edit
from holdover.ops import transactions, views
from holdover.ops.history import recording
from holdover.ops.secrets import masking
from holdover.ops.session import Session
from holdover.ops.slots import editing
from holdover.ops.tasks import locking
from holdover.ops.views import ChangeView, Outcome
from holdover.slots import boxes, history


def log(session: Session, address: str, *, limit: int = 50) -> list[ChangeView]:
    """The changes at an address, or the one that a task made, newest first and scrubbed."""
    target = addresses.parse(address)
    with session.db.read() as tx:
        branch, changes = _changes_at(tx, target, values.check_limit(limit))
        scrubber = masking.scrubber_for(tx, branch)
        logged: list[ChangeView] = [
            {
                "id": change.id,
                "action": scrubber.text(change.action),
                "task": change.task_id,
                "made_at": views.timestamp(change.made_at),
                **views.of_author(change, scrubber),
                "nodes": views.of_nodes(
                    branch.address, history.nodes(tx, change, target), scrubber
                ),
                "edits": views.of_edits(
                    branch.address, history.edits(tx, change, target), scrubber
                ),
            }
            for change in changes
        ]
    return [change for change in logged if change["edits"] or change["nodes"]]


def _changes_at(tx: Transaction, address: Address, limit: int) -> tuple[Branch, list[Change]]:
    if address.task is not None:
        change = history.of_task(tx, address.task)
        owner = change or tasks.get(tx, address.task)
        return branches.by_id(tx, owner.branch_id), [change] if change else []
    branch = branches.get(tx, address)
    changes = history.newest(tx, branch, address, limit)
    # A removed node still has a past.
    if not changes and address.node not in (None, SHARED, *nodes.of(tx, branch)):
        raise nodes.missing(tx, branch, address.node_id)
    return branch, changes


def undo(
    session: Session,
    change: int | str,
    *,
    dry_run: bool = False,
    yes: bool = False,
    wait: float = 0,
) -> Outcome:
    """Put back the values from before a change, or before `task:17`, as a new change.

    `yes` agrees to overwriting values that have moved since, and to leaving out removed nodes.
    """

    def work(tx: Transaction) -> Outcome:
        branch = branches.lock(tx, branches.by_id(tx, _find(tx, change).branch_id))
        blocked_by = locking.require_idle(tx, branch, dry_run=dry_run)
        undone = _find(tx, change)
        edits, moved, gone = _restore(tx, branch, history.edits(tx, undone))
        doubts = []
        if moved:
            doubts.append(f"{wording.count(moved, 'name')} changed again after it")
        if gone:
            doubts.append(f"the data of the removed node {wording.listed(gone)} cannot return")
        question = f"Undo change {undone.id}, although {' and '.join(doubts)}?"
        outcome = recording.counted(branch.address, edits, dry_run=dry_run, blocked_by=blocked_by)
        action = f"undo of {undone.id}"
        recording.conclude(
            tx, branch, outcome, edits, action, question if doubts and not yes else None
        )
        outcome["skipped"] = gone
        return outcome

    return transactions.write(session, work, wait=wait, dry_run=dry_run)


def _find(tx: Transaction, given: int | str) -> Change:
    if not str(given).startswith("task:"):
        return history.get(tx, addresses.parse_number(given, "change"))
    task_id = addresses.parse_number(given, "task")
    if change := history.of_task(tx, task_id):
        return change
    tasks.get(tx, task_id)
    raise NotFoundError(
        f"History holds no change by task {task_id}.", "See `holdover store log ADDRESS`."
    )


def _restore(
    tx: Transaction, branch: Branch, past: list[Edit]
) -> tuple[list[Edit], int, list[str]]:
    """Returns the edits made, how many names had moved since, and the nodes that are gone."""
    wanted: defaultdict[tuple[str, Scope], dict[str, str | None]] = defaultdict(dict)
    for edit in past:
        wanted[edit.node, edit.scope][edit.name] = edit.before
    current = {(box.node, box.scope): box for box in boxes.current(tx, branch)}
    gone = sorted({node for node, scope in wanted if (node, scope) not in current})
    if gone and not wanted.keys() & current.keys():
        raise NotFoundError(
            f"The node {wording.listed(gone)} is no longer in {branch.address}.",
            "Save the template with it again, then undo.",
        )
    edits = [
        edit
        for key, texts in wanted.items()
        if key in current
        for edit in editing.write_at(tx, branch.address, current[key], texts)
    ]
    left_by_change = {edit[:3]: edit.after for edit in past}
    return edits, sum(edit.before != left_by_change[edit[:3]] for edit in edits), gone
