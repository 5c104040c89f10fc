"""`task resume`: getting a task's stored messages into a process again."""

import time
from contextlib import ExitStack
from typing import NamedTuple

from holdover.catalog import branches, messages, tasks, tokens
from holdover.db.driver import Transaction
from holdover.model import wording
from holdover.model.errors import BlockedError, InputError, NotFoundError
from holdover.model.records import Branch, Task
from holdover.ops import transactions
from holdover.ops.runs import launching
from holdover.ops.runs.launching import Started, Target
from holdover.ops.secrets import secrets
from holdover.ops.session import Session
from holdover.ops.tasks import locking, starting
from holdover.ops.tasks.active_task import ActiveTask

_POLL_SECONDS = 0.05
_HANDOVER_SECONDS = 5


class ResumeRequest(NamedTuple):
    """Which deferred message, or with None all, and JSON text for its input or its output."""

    message: int | None = None
    text: str | None = None
    is_output: bool = False


class Resumed(NamedTuple):
    started: Started
    has_deferred: bool
    """If not, its sources run too, as only they can bring partners to a join."""


def resume(session: Session, task_id: int, request: ResumeRequest) -> Resumed | None:
    """Take the task over, or return None if it goes on elsewhere."""

    def work(tx: Transaction) -> tuple[Task, Branch] | None:
        task, branch = locking.settled(tx, task_id)
        if task.ended_at is None and task.origin == "manual" and task.status == "pending":
            tasks.set_state(tx, task.id, "running", has_process=False)
            return None
        if not messages.count(tx, task.id):
            raise _nothing_to_resume(task)
        if task.has_process and not _make_due(tx, task.id, request):
            raise _nothing_to_resume(task)
        return task, branch

    if not (found := transactions.write(session, work)):
        return None
    task, branch = found
    if task.ended_at is not None:
        return _adopt(session, task, branch, request)
    if not task.has_process:
        return _take_over(session, task.id, request)
    return None if _is_taken_up(session, task.id) else _take_over(session, task.id, None)


def _nothing_to_resume(task: Task) -> InputError:
    return InputError(
        f"Task {task.id} is {task.status} and has no deferred message.",
        f"See `holdover task show {task.id}`, or start a new task with `holdover run`.",
    )


def _make_due(tx: Transaction, task_id: int, request: ResumeRequest) -> bool:
    reason: messages.Reason = "answered" if request.is_output else "due"
    marked = messages.make_due(tx, task_id, request.message, reason, request.text)
    if not marked and (request.message is not None or request.is_output):
        raise NotFoundError(
            f"Task {task_id} has no such deferred message.",
            f"List its messages with `holdover task show {task_id}`.",
        )
    return bool(messages.due_groups(tx, task_id, 1))


def _is_taken_up(session: Session, task_id: int) -> bool:
    """Wait for the task's own process, which may leave just before it sees the request."""
    deadline = time.monotonic() + _HANDOVER_SECONDS
    while time.monotonic() < deadline:
        with session.db.read() as tx:
            # In this order, because a process marks messages before it leaves.
            has_left = tasks.get(tx, task_id).status == "pending"
            if not messages.due_groups(tx, task_id, 1):
                return True
        if has_left:
            return False
        time.sleep(_POLL_SECONDS)
    return True


def _take_over(session: Session, task_id: int, request: ResumeRequest | None) -> Resumed:
    signature = tokens.new_credential()
    unconfirmed = ExitStack()

    def work(tx: Transaction) -> Resumed:
        unconfirmed.close()
        task, branch = locking.settled(tx, task_id)
        _, report, definition = tasks.details(tx, task_id)
        if task.has_process or task.ended_at is not None or definition is None:
            raise _taken(task_id)
        used = secrets.resolve(session, definition.get("secrets", []))
        secrets.record(tx, branch, list(used.items()))
        has_deferred = _make_due(tx, task_id, request) if request else True
        tasks.set_state(tx, task_id, "running", has_process=True)
        tasks.set_signature(tx, task_id, tokens.digest(signature))
        lease = session.db.lease("task", task_id)
        unconfirmed.callback(lease.release)
        active = ActiveTask(session, task, branch, signature=signature, secrets=used, lease=lease)
        return Resumed(Started(active, definition, branch.source, False, report), has_deferred)

    with unconfirmed:
        started, has_deferred = transactions.write(session, work)
        started = started._replace(can_scrub=launching.can_scrub(started.task))
        unconfirmed.pop_all()
    return Resumed(started, has_deferred)


def _adopt(session: Session, ended: Task, branch: Branch, request: ResumeRequest) -> Resumed:
    """An ending stands, so a new task of the template as it is now saved takes the messages."""

    def rehearse(tx: Transaction) -> bool:
        tasks.hold(tx, ended.id)
        starting.require_places(tx, ended, branches.definition(tx, branch), deferred=True)
        messages.hand_over(tx, ended.id, ended.id, deferred=True)
        return _make_due(tx, ended.id, request)

    # Refuse what can be refused before it starts.
    was_deferred = transactions.write(session, rehearse, dry_run=True)
    started = launching.start(session, Target(branch.address), heir_of=ended.id)
    if not was_deferred:
        return Resumed(started, has_deferred=False)

    def hand_over(tx: Transaction) -> tuple[int, bool]:
        tasks.hold(tx, ended.id)
        started.task.require_active(tx)
        starting.require_places(tx, ended, started.definition, deferred=True)
        if not (taken := messages.hand_over(tx, ended.id, started.task.id, deferred=True)):
            raise _taken(ended.id)
        return taken, _make_due(tx, started.task.id, request)

    with launching.failing_on_error(started.task):
        taken, has_deferred = transactions.write(session, hand_over)
    stored = wording.count(taken, "stored message")
    session.notify(f"Task {ended.id} has ended, so task {started.task.id} takes its {stored}.")
    return Resumed(started, has_deferred)


def _taken(task_id: int) -> BlockedError:
    return BlockedError(
        f"Another process has just resumed or stopped task {task_id}.",
        f"See `holdover task show {task_id}`.",
    )
