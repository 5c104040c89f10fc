"""Tasks, from outside: starting one by hand, looking at them, stopping and deleting them."""

from typing import TypedDict, get_args

from holdover.catalog import branches, messages, tasks
from holdover.db.driver import Transaction
from holdover.model import addresses, values, wording
from holdover.model.addresses import Address
from holdover.model.errors import BlockedError, InputError
from holdover.model.records import Branch, Status, Task
from holdover.ops import (
    liveness,
    locating,
    masking,
    outcomes,
    reading,
    run_reports,
    starting,
    views,
)
from holdover.ops.session import Session
from holdover.ops.views import MessageView, TaskDetails, TaskView
from holdover.scrub.scrubber import Scrubber
from holdover.slots import history

_MOST_LISTED = 1000  # of a task's stored messages


class StartedTask(TypedDict):
    task: int
    signature: str


def start_task(session: Session, template: str, *, pending: bool = False) -> StartedTask:
    """Open a task by hand. It has no process, and holds the lock until it is stopped."""
    address = addresses.parse_branch(template)
    task = starting.start(session, address, origin="manual", has_process=False, pending=pending)
    return {"task": task.id, "signature": task.signature}


def list_tasks(
    session: Session, template: str | None = None, *, status: Status | None = None, limit: int = 50
) -> list[TaskView]:
    """The tasks of one branch, or of all, newest first."""
    if status not in (None, *get_args(Status)):
        raise InputError(f"{status!r} is no status.", f"Use one of {', '.join(get_args(Status))}.")
    liveness.notice_deaths(session)
    with session.db.read() as tx:
        branch = None if template is None else branches.get(tx, addresses.parse_branch(template))
        found = tasks.newest(tx, branch, status, values.check_limit(limit))
        owners = {id_: branches.by_id(tx, id_) for id_ in {task.branch_id for task in found}}
    return [_view(task, owners[task.branch_id]) for task in found]


def show_task(session: Session, task: int | str) -> TaskDetails:
    """A task's status, what it changed, its own data and its stored messages, scrubbed."""
    task_id = addresses.parse_number(task, "task")
    liveness.notice_deaths(session)
    with session.db.read() as tx:
        place = locating.locate(tx, Address(task=task_id))
        scrubber = masking.scrubber_for(tx, place.branch)
        error, report, _ = tasks.details(tx, task_id)
        change = history.of_task(tx, task_id)
        edits = history.edits(tx, change) if change else []
        return {
            **_view(tasks.get(tx, task_id), place.branch),
            "error": scrubber.optional(error),
            "report": run_reports.view(report, scrubber) if report else None,
            "change": change.id if change else None,
            "edits": views.of_edits(place.branch.address, edits, scrubber),
            "boxes": reading.box_views(tx, place, scrubber),
            "messages": [
                _message_view(m, scrubber) for m in messages.of(tx, task_id, _MOST_LISTED)
            ],
            "stored_messages": messages.count(tx, task_id),
            "template_data_at": str(place.branch.address),
        }


def stop_task(session: Session, task: int | str, *, yes: bool = False) -> TaskView:
    """Stop a task, and its process's run. `yes` agrees to dropping its stored messages."""
    task_id = addresses.parse_number(task, "task")
    with session.db.write() as tx:
        found, branch = liveness.settled(tx, task_id)
        _drop_messages(tx, task_id, "Stop", yes)
        liveness.end(tx, found, "stopped")
        return _view(tasks.get(tx, task_id), branch)


def delete_task(session: Session, task: int | str, *, yes: bool = False) -> TaskView:
    """Delete a task that has ended, and its own data. `yes` agrees to dropping stored messages."""
    with session.db.write() as tx:
        found, branch = liveness.settled(tx, addresses.parse_number(task, "task"))
        if found.ended_at is None:
            raise BlockedError(
                f"Task {found.id} is {found.status}.",
                f"Stop it first with `holdover task stop {found.id}`.",
            )
        _drop_messages(tx, found.id, "Delete", yes)
        tasks.delete(tx, found.id)
    return _view(found, branch)


def _drop_messages(tx: Transaction, task_id: int, verb: str, yes: bool) -> None:
    if not yes and (stored := messages.count(tx, task_id)):
        raise outcomes.ask(
            f"{verb} task {task_id} and drop its {wording.count(stored, 'stored message')}?"
        )
    messages.delete_all(tx, task_id)


def _message_view(message: messages.StoredMessage, scrubber: Scrubber) -> MessageView:
    value, masked = scrubber.stored(message.text)
    return {
        "id": message.id,
        "node": message.node,
        "reason": "join" if message.reason == "join" else "deferred",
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
