"""Reading history: of a task, an address, a pattern or the whole store."""

from collections.abc import Callable
from functools import cache

from holdover.catalog import branches, tasks
from holdover.db.driver import Transaction
from holdover.model import addresses, values
from holdover.model.addresses import Address
from holdover.model.records import Change
from holdover.ops import locating, views
from holdover.ops.history import rows
from holdover.ops.secrets import masking
from holdover.ops.session import Session
from holdover.ops.views import ChangeView
from holdover.scrub.scrubber import Scrubber
from holdover.slots import history


def log(session: Session, address: str | None = None, *, limit: int = 50) -> list[ChangeView]:
    """The changes at an address or pattern, or else in the store, newest first and scrubbed."""
    target = None if address is None else addresses.parse(address, pattern=True)
    if target is None:
        session.say_if_missing()
    with session.db.read() as tx:

        @cache
        def owner(branch_id: int) -> tuple[Address, Scrubber]:
            branch = branches.by_id(tx, branch_id)
            return branch.address, masking.scrubber_for(tx, branch)

        every_secret = cache(lambda: masking.scrubber_for_input(tx, None))
        found = _changes_at(tx, target, values.check_limit(limit))
        logged = [_view(tx, parts, target, owner, every_secret) for parts in found]
    return [change for change in logged if change["edits"] or change["nodes"] or change["datasets"]]


def _changes_at(tx: Transaction, address: Address | None, limit: int) -> list[list[Change]]:
    if address and address.task is not None:
        if change := history.of_task(tx, address.task):
            return [[change]]
        tasks.get(tx, address.task)
        return []
    changes = history.newest(tx, address, limit)
    if address and not changes:  # and only then, since a removed node still has a past
        locating.every(tx, address)
    return changes


def _view(
    tx: Transaction,
    parts: list[Change],
    at: Address | None,
    owner: Callable[[int], tuple[Address, Scrubber]],
    every_secret: Callable[[], Scrubber],
) -> ChangeView:
    first = parts[0]
    # What was said of several templates may hold the secret of any.
    for_words = every_secret() if first.part_of else owner(first.branch_id)[1]
    view: ChangeView = {
        "id": first.number,
        "action": for_words.text(first.action),
        "task": first.task_id,
        "made_at": views.timestamp(first.made_at),
        **views.of_author(first, for_words),
        "nodes": [],
        "edits": [],
        "datasets": [],
    }
    for part in parts:
        branch, scrubber = owner(part.branch_id)
        view["nodes"] += views.of_nodes(branch, history.nodes(tx, part, at), scrubber)
        view["edits"] += views.of_edits(branch, history.edits(tx, part, at), scrubber)
        view["datasets"] += rows.edits(tx, branch, part, scrubber, at)
    return view
