"""Tasks, from outside: starting one by hand, looking at them, stopping and deleting them."""

from contextlib import suppress
from typing import Literal, TypedDict, get_args

from holdover.catalog import branches, messages, tasks
from holdover.db.driver import Transaction
from holdover.model import addresses, values, wording
from holdover.model.addresses import Address
from holdover.model.errors import (
    BlockedError,
    ConfirmationError,
    InputError,
    NotFoundError,
    SecretError,
)
from holdover.model.records import Branch, Status, Task
from holdover.ops import locating, transactions, views
from holdover.ops.history import rows
from holdover.ops.listing import box_views
from holdover.ops.runs import run_reports
from holdover.ops.secrets import masking
from holdover.ops.session import Session
from holdover.ops.tasks import locking
from holdover.ops.views import AuthorView, ListedTask, MessageView, TaskDetails, TaskView
from holdover.scrub.scrubber import Scrubber
from holdover.slots import history

_MOST_LISTED = 1000  # of a task's stored messages
_REASONS: dict[str, Literal["join", "undelivered"]] = {
    "join": "join",
    "queued": "undelivered",
    "endless": "undelivered",
}


class StartedTask(TypedDict):
    task: int
    signature: str


class Dropped(TaskView):
    dropped: int


def start_task(session: Session, template: str, *, pending: bool = False) -> StartedTask:
    """Open a task by hand. It has no process, and holds the lock until it is stopped."""
    from holdover.ops.tasks import starting

    address = addresses.parse_branch(template)
    task = starting.start(session, address, origin="manual", has_process=False, pending=pending)
    return {"task": task.id, "signature": task.signature}


def list_tasks(
    session: Session, template: str | None = None, *, status: Status | None = None, limit: int = 50
) -> list[ListedTask]:
    """The tasks of one branch, or of all, newest first."""
    if status not in (None, *get_args(Status)):
        raise InputError(f"{status!r} is no status.", f"Use one of {', '.join(get_args(Status))}.")
    with locking.viewing(session) as tx:
        branch = None if template is None else branches.get(tx, addresses.parse_branch(template))
        found = tasks.newest(tx, branch, status, values.check_limit(limit))
        owners = {id_: branches.by_id(tx, id_) for id_ in {task.branch_id for task in found}}
        scrubbers = {}
        for id_, owner in owners.items():
            with suppress(SecretError):  # statuses need no key
                scrubbers[id_] = masking.scrubber_for(tx, owner)
    return [
        {**_view(task, owners[task.branch_id]), **_author(task, scrubbers.get(task.branch_id))}
        for task in found
    ]


def _author(task: Task, scrubber: Scrubber | None) -> AuthorView:
    if scrubber is None:
        return {"actor": None, "command": None, "reason": None}
    return views.of_author(task, scrubber)


def show_task(session: Session, task: int | str) -> TaskDetails:
    """A task's status, what it changed, its own data and its stored messages, scrubbed."""
    task_id = addresses.parse_number(task, "task")
    with locking.viewing(session) as tx:
        place = locating.locate(tx, Address(task=task_id))
        scrubber = masking.scrubber_for(tx, place.branch)
        found = tasks.get(tx, task_id)
        error, report, _ = tasks.details(tx, task_id)
        change = history.of_task(tx, task_id)
        edits = history.edits(tx, change) if change else []
        cold = history.nodes(tx, change) if change else []
        return {
            **_view(found, place.branch),
            **views.of_author(found, scrubber),
            "error": scrubber.optional(error),
            "report": run_reports.view(report, scrubber) if report else None,
            "change": change.id if change else None,
            "cold_starts": views.of_nodes(place.branch.address, cold, scrubber),
            "edits": views.of_edits(place.branch.address, edits, scrubber),
            "datasets": rows.edits(tx, place.branch.address, change, scrubber) if change else [],
            "boxes": box_views(tx, place, scrubber),
            "messages": [
                _message_view(m, scrubber) for m in messages.of(tx, task_id, _MOST_LISTED)
            ],
            "stored_messages": messages.count(tx, task_id),
            "template_data_at": str(place.branch.address),
        }


def stop_task(session: Session, task: int | str, *, yes: bool = False) -> TaskView:
    """Stop a task, and its process's run. `yes` agrees to dropping its deferred messages.

    Its other stored messages stay for the next run.
    """
    task_id = addresses.parse_number(task, "task")

    def work(tx: Transaction) -> TaskView:
        found, branch = locking.settled(tx, task_id)
        _ask_to_drop(f"Stop task {task_id} and drop its", messages.count_deferred(tx, task_id), yes)
        messages.delete_deferred(tx, task_id)
        locking.end(tx, found, "stopped")
        return _view(tasks.get(tx, task_id), branch)

    return transactions.write(session, work)


def delete_task(session: Session, task: int | str, *, yes: bool = False) -> TaskView:
    """Delete a task that has ended, and its own data. `yes` agrees to dropping stored messages."""

    def work(tx: Transaction) -> TaskView:
        found, branch = locking.settled(tx, addresses.parse_number(task, "task"))
        if found.ended_at is None:
            raise BlockedError(
                f"Task {found.id} is {found.status}.",
                f"Stop it first with `holdover task stop {found.id}`.",
            )
        _ask_to_drop(f"Delete task {found.id} and drop its", messages.count(tx, found.id), yes)
        tasks.delete(tx, found.id)
        return _view(found, branch)

    return transactions.write(session, work)


def drop_messages(
    session: Session, task: int | str, *, message: int | None = None, yes: bool = False
) -> Dropped:
    """Give up a task's stored messages, or only that one. They are never delivered."""
    task_id = addresses.parse_number(task, "task")
    only = None if message is None else addresses.parse_number(message, "message")

    def work(tx: Transaction) -> Dropped:
        found, branch = locking.settled(tx, task_id)
        if found.has_process:
            raise BlockedError(
                f"Task {task_id} is running, and is delivering its own messages.",
                f"Stop it first with `holdover task stop {task_id}`.",
            )
        if only is None:
            dropped = messages.count(tx, task_id)
            _ask_to_drop(f"Never deliver task {task_id}'s", dropped, yes)
            messages.delete_all(tx, task_id)
        elif dropped := int(bool(messages.find(tx, task_id, only))):
            if not yes:
                raise ConfirmationError(f"Never deliver message {only} of task {task_id}?")
            messages.delete(tx, task_id, [only])
        else:
            raise NotFoundError(
                f"Task {task_id} has no message {only}. A later run may have taken it over.",
                f"List its messages with `holdover task show {task_id}`.",
            )
        if dropped and not messages.any_kept(tx, task_id):
            locking.end(tx, found, "stopped")  # it has nothing more to wait for
        return {**_view(tasks.get(tx, task_id), branch), "dropped": dropped}

    return transactions.write(session, work)


def _ask_to_drop(question: str, count: int, yes: bool) -> None:
    if count and not yes:
        raise ConfirmationError(f"{question} {wording.count(count, 'stored message')}?")


def _message_view(message: messages.StoredMessage, scrubber: Scrubber) -> MessageView:
    value, masked = scrubber.stored(message.text)
    return {
        "id": message.id,
        "node": message.node,
        "reason": _REASONS.get(message.reason, "deferred"),
        "wire": message.wire,
        "note": scrubber.text(message.note),
        "value": value,
        "masked": masked,
    }


def _view(task: Task, branch: Branch) -> TaskView:
    return {
        "task": task.id,
        "address": str(branch.address),
        "status": task.status,
        "origin": task.origin,
        "temporary": bool(task.is_temporary),
        "started_at": views.timestamp(task.started_at),
        "ended_at": views.optional_timestamp(task.ended_at),
    }
