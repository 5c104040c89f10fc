"""`/v1`: slots and tasks from outside, scrubbed, in the shapes that `--json` prints."""

from typing import Any

from holdover.model.records import Status
from holdover.ops.access.rights import bearer
from holdover.ops.session import Session
from holdover.server.calls import Arguments, Call


class _Place(Arguments):
    address: str


class _Setting(_Place):
    name: str
    value: Any


class _Clearing(_Place):
    # Not optional in type: a null name is a slip, and must not clear everything.
    name: str = ""


class _TaskFilter(Arguments):
    address: str | None = None
    status: Status | None = None
    limit: int = 50


class _Starting(Arguments):
    address: str | None = None
    pending: bool = False


class _Stopping(Arguments):
    yes: bool = False


def list_slots(session: Session, call: Call) -> object:
    with bearer(session, call.credential) as allowed:
        return allowed.ls(call.arguments(_Place).address)


def set_slot(session: Session, call: Call) -> object:
    with bearer(session, call.credential) as allowed:
        given = call.arguments(_Setting)
        return allowed.set(given.address, given.name, given.value)


def clear_slots(session: Session, call: Call) -> object:
    with bearer(session, call.credential) as allowed:
        given = call.arguments(_Clearing)
        name = given.name if "name" in given.model_fields_set else None
        return allowed.clear(given.address, name)


def list_tasks(session: Session, call: Call) -> object:
    with bearer(session, call.credential) as allowed:
        given = call.arguments(_TaskFilter)
        return {"tasks": allowed.list_tasks(given.address, given.status, given.limit)}


def start_task(session: Session, call: Call) -> object:
    with bearer(session, call.credential) as allowed:
        given = call.arguments(_Starting)
        return allowed.start_task(given.address, pending=given.pending)


def show_task(session: Session, call: Call) -> object:
    with bearer(session, call.credential) as allowed:
        call.arguments(Arguments)
        return allowed.show_task(call.request.path_params["task"])


def stop_task(session: Session, call: Call) -> object:
    with bearer(session, call.credential) as allowed:
        given = call.arguments(_Stopping)
        return allowed.stop_task(call.request.path_params["task"], yes=given.yes)
