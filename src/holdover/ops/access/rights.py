"""What the bearer of a token may do. Every check comes before the operation that it guards."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from holdover.catalog import branches, tokens
from holdover.catalog import tasks as task_rows
from holdover.catalog.tokens import Rights, Token
from holdover.model import addresses, authors
from holdover.model.addresses import Address
from holdover.model.errors import (
    ForbiddenError,
    HoldoverError,
    NotFoundError,
    StoreError,
    UnauthorizedError,
)
from holdover.model.records import Status
from holdover.ops import listing
from holdover.ops.secrets import masking
from holdover.ops.session import Session
from holdover.ops.slots import editing
from holdover.ops.tasks import tasks
from holdover.ops.tasks.tasks import StartedTask
from holdover.ops.views import ListedTask, Listing, Outcome, TaskDetails, TaskView
from holdover.scrub.scrubber import Scrubber


class Bearer:
    """The operations that are open to one token."""

    def __init__(self, session: Session, token: Token) -> None:
        self._session = session
        self._token = token

    def ls(self, address: str) -> Listing:
        self._require("edit" if addresses.parse(address).task is None else "view", address)
        return listing.ls(self._session, address)

    def set(self, address: str, name: str, value: object) -> Outcome:
        self._require("edit", address)
        return editing.set_slot(self._session, address, name, value)

    def clear(self, address: str, name: str | None) -> Outcome:
        """Give back one name, or with None all that the address holds."""
        self._require("edit", address)
        if name is None:
            return editing.clear(self._session, address, yes=True)
        return editing.remove_slots(self._session, address, name)

    def list_tasks(
        self, address: str | None, status: Status | None, limit: int
    ) -> list[ListedTask]:
        address = self._token.template if address is None else address
        self._require("view", address)
        return tasks.list_tasks(self._session, address, status=status, limit=limit)

    def show_task(self, task: str) -> TaskDetails:
        self._require("view", _task_address(task))
        details = tasks.show_task(self._session, task)
        if self._token.rights == "edit":
            return details
        # What a task changed in its template is template data.
        return {**details, "change": None, "cold_starts": [], "edits": []}

    def start_task(self, address: str | None, *, pending: bool) -> StartedTask:
        address = self._token.template if address is None else address
        self._require("edit", address)
        return tasks.start_task(self._session, address, pending=pending)

    def stop_task(self, task: str, *, yes: bool) -> TaskView:
        self._require("edit", _task_address(task))
        return tasks.stop_task(self._session, task, yes=yes)

    def _require(self, rights: Rights, address: str) -> None:
        """No refusal tells what exists outside the token's template."""
        target, template = addresses.parse(address), self._token.template
        if target.task is None and target.template != template:
            raise ForbiddenError(
                f"The token is for the template {template} alone.", "Use one for this template."
            )
        if target.task is not None and not self._owns(target.task):
            raise NotFoundError(
                f"The template {template} has no task {target.task}.", "Check the id and the token."
            )
        if rights == "edit" and self._token.rights != "edit":
            raise ForbiddenError(
                "This needs edit rights. A view token reads only the data of tasks.",
                f"Get one with `holdover token create {template} --rights edit`.",
            )

    def _owns(self, task_id: int) -> bool:
        with self._session.db.read() as tx:
            task = task_rows.find(tx, task_id)
            branch = task and branches.by_id(tx, task.branch_id)
        return bool(branch and branch.template_id == self._token.template_id)


def _task_address(task: str) -> str:
    return str(Address(task=addresses.parse_number(task, "task")))


@contextmanager
def bearer(session: Session, token: str) -> Iterator[Bearer]:
    """Look a token up afresh, so that a revocation holds at once."""
    with session.db.read() as tx:
        found = tokens.by_text(tx, token)
    if found is None:
        raise UnauthorizedError(
            "The token is not one that this store gave out, or it has been revoked.",
            "Get one with `holdover token create`.",
        )
    try:
        with authors.acting("serve", actor=found.label or f"token {found.id}"):
            yield Bearer(session, found)
    except StoreError:
        raise
    except HoldoverError as error:
        masking.mask_error(error, _scrubber_for_error(session, found))
        raise


def _scrubber_for_error(session: Session, token: Token) -> Scrubber:
    """Of its own template alone, or a mask would confirm a guess at another's secret."""
    with suppress(NotFoundError), session.db.read() as tx:
        return masking.scrubber_for_input(tx, branches.get(tx, Address(token.template)))
    return Scrubber()
