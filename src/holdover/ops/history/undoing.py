"""Taking a change back."""

from collections import defaultdict

from holdover.catalog import branches, tasks
from holdover.db.driver import Transaction
from holdover.model import addresses, wording
from holdover.model.addresses import Scope
from holdover.model.errors import ConfirmationError, NotFoundError
from holdover.model.records import Branch, Change, Edit
from holdover.ops import transactions
from holdover.ops.history import recording, rows
from holdover.ops.secrets import secrets
from holdover.ops.session import Session
from holdover.ops.slots import editing
from holdover.ops.tasks import locking
from holdover.ops.views import Outcome
from holdover.slots import boxes, history


def undo(
    session: Session,
    change: int | str,
    *,
    dry_run: bool = False,
    yes: bool = False,
    wait: float = 0,
) -> Outcome:
    """Put back the values and rows from before a change, or before `task:17`, as a new change.

    `yes` agrees to overwriting values that have moved since, to taking back later changes to the
    same datasets, and to leaving out removed nodes and purged slots.
    """

    def work(tx: Transaction) -> Outcome:
        parts = _settled_parts(tx, change)
        done, doubtful = [], []
        for branch, part in parts:
            try:
                done.append(take_back(session, tx, branch, part, dry_run=dry_run, yes=yes))
            except ConfirmationError as error:
                if len(parts) == 1:
                    raise
                doubtful.append(error.preview)
        where = wording.listed((outcome["address"] for outcome in doubtful), most=3)
        question = where and f"Undo change {change}, although {where} changed again after it?"
        return recording.joined(tx, doubtful or done, dry_run=dry_run, question=question)

    return transactions.write(session, work, wait=wait, dry_run=dry_run)


def settle(tx: Transaction, branch: Branch) -> None:
    """Complete a locked branch's history: with the ends of dead tasks, and what format 1 kept."""
    locking.still_active(tx, branch)
    rows.adopt(tx, branch)


def take_back(
    session: Session, tx: Transaction, branch: Branch, undone: Change, *, dry_run: bool, yes: bool
) -> Outcome:
    """The one undo, on a settled branch."""
    rewind = rows.Rewind(tx, undone)
    others = [history.get(tx, id_) for id_ in sorted(rewind.change_ids - {undone.id})]
    past = history.net_edits(tx, [undone, *others])
    blocked_by = locking.require_idle(tx, branch, dry_run=dry_run, changes_slots=bool(past))
    edits, moved, gone = _restore(tx, branch, past, has_rows=rewind.has_rows)
    doubts = []
    if others:
        named = (
            f"change {c.id} ({f'task {c.task_id}' if c.task_id else c.action})" for c in others
        )
        doubts.append(
            f"that also takes back the rows and slots of {wording.listed(named, most=20)}"
        )
    if moved:
        doubts.append(f"{wording.count(moved, 'name')} changed again after it")
    if gone:
        doubts.append(f"the data of the removed node {wording.listed(gone)} cannot return")
    if rewind.has_rows and any(history.lacks_edits(tx, id_) for id_ in rewind.change_ids):
        doubts.append(
            "slots that were written with its rows have been purged, and stay as they are"
        )
    question = f"Undo change {undone.number}, although {' and '.join(doubts)}?"
    outcome = recording.counted(branch.address, edits, dry_run=dry_run, blocked_by=blocked_by)
    outcome["skipped"], outcome["datasets"] = gone, rewind.preview(session)
    outcome["also_undone"] = [other.id for other in others]
    action = f"undo of {undone.number}"
    recording.conclude(tx, branch, outcome, edits, action, question if doubts and not yes else None)
    if rewind.has_rows and not dry_run:
        if (change_id := outcome["change"]) is None:
            author = secrets.masked_author(tx, branch)
            outcome["change"] = change_id = history.open_change(tx, branch, action, author)
        rewind.apply(change_id)
    return outcome


def _settled_parts(tx: Transaction, given: int | str) -> list[tuple[Branch, Change]]:
    """Each branch of a change, or of `task:17`, locked and settled, with its part of the change."""
    if not str(given).startswith("task:"):
        parts = recording.locked_parts(tx, addresses.parse_number(given, "change"))
        for branch, _ in parts:
            settle(tx, branch)
        return parts
    task_id = addresses.parse_number(given, "task")
    owner = history.of_task(tx, task_id) or tasks.get(tx, task_id)
    branch = branches.lock(tx, branches.by_id(tx, owner.branch_id))
    settle(tx, branch)  # after which the task has its change, if not before
    return [(branch, find(tx, given))]


def find(tx: Transaction, given: int | str) -> Change:
    """A change by its id, or as `task:17`."""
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
    tx: Transaction, branch: Branch, past: list[Edit], *, has_rows: bool
) -> tuple[list[Edit], int, list[str]]:
    """Returns the edits made, how many names had moved since, and the nodes that are gone."""
    wanted: defaultdict[tuple[str, Scope], dict[str, str | None]] = defaultdict(dict)
    for edit in past:
        wanted[edit.node, edit.scope][edit.name] = edit.before
    current = {(box.node, box.scope): box for box in boxes.current(tx, branch)}
    gone = sorted({node for node, scope in wanted if (node, scope) not in current})
    if gone and not (has_rows or wanted.keys() & current.keys()):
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
