"""Closing a change from outside: its history, its report, and asking first."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from itertools import chain
from typing import Any, TypeVar, cast

from holdover.catalog import branches
from holdover.db.driver import Transaction
from holdover.model.addresses import Address
from holdover.model.errors import ConfirmationError, SecretError
from holdover.model.records import Branch, Change, Edit, NodeChange
from holdover.ops import views
from holdover.ops.secrets import masking, secrets
from holdover.ops.views import Outcome
from holdover.slots import cold_starts, history

Whole = TypeVar("Whole", bound=Outcome)


def counted(
    address: Address, edits: list[Edit], *, dry_run: bool = False, blocked_by: Sequence[int] = ()
) -> Outcome:
    kinds = Counter(map(views.kind_of, edits))
    return {
        "address": str(address),
        "change": None,
        "dry_run": dry_run,
        "added": kinds["added"],
        "changed": kinds["changed"],
        "removed": kinds["removed"],
        "edits": None,
        "blocked_by": list(blocked_by),
    }


def conclude(
    tx: Transaction,
    branch: Branch,
    outcome: Outcome,
    edits: list[Edit],
    action: str | None,
    question: str | None = None,
    also_secret: Sequence[tuple[str, str]] = (),
    saved: Sequence[NodeChange] = (),
) -> Outcome:
    """Record edits under `action`, if any. A dry run previews them, and so does a `question`."""
    if outcome["dry_run"] or question:
        # Changes need no key, so without one a preview has its counts and no values.
        with suppress(SecretError):
            scrubber = masking.scrubber_for(tx, branch).including(also_secret)
            outcome["edits"] = views.of_edits(branch.address, edits, scrubber)
    elif action and (edits or saved):  # changing nothing is no change
        author = secrets.masked_author(tx, branch)
        outcome["change"] = history.record(tx, branch, action, author, edits, saved)
    if not (outcome["dry_run"] or question):
        cold_starts.note(tx, branch, outcome["change"], action or "purge", edits, saved)
    if question and not outcome["dry_run"]:
        raise ask(question, outcome)
    return outcome


def joined(
    tx: Transaction,
    parts: Sequence[Whole],
    address: Address | None = None,
    *,
    dry_run: bool,
    question: str | None = None,
) -> Whole:
    """Make one change and one outcome of what was concluded in each branch.

    If there is a `question`, the parts were only previewed.
    """
    gathered: defaultdict[str, list[Any]] = defaultdict(list)
    for part in parts:
        for key, value in part.items():
            if value is not None:
                gathered[key].append(value)
    if len(change_ids := gathered["change"]) > 1:
        history.join(tx, change_ids, secrets.masked_author(tx, None))
    whole: Any = {**parts[0], "dry_run": dry_run, "change": next(iter(change_ids), None)}
    for key, values in gathered.items():
        if key in ("added", "changed", "removed"):
            whole[key] = sum(values)
        elif values and isinstance(values[0], list):
            whole[key] = list(chain(*values))
    if len(parts) > 1 or (address and address.is_pattern):
        whole |= {"address": str(address or "*"), "matched": gathered["address"]}
    if question and not dry_run:
        raise ask(question, whole)
    return cast("Whole", whole)


def locked_parts(tx: Transaction, change_id: int) -> list[tuple[Branch, Change]]:
    """Each branch that a change was made in, locked, with its part of the change."""
    owners = [branches.by_id(tx, part.branch_id) for part in history.parts(tx, change_id)]
    locked = branches.lock_all(tx, owners)
    parts = {part.branch_id: part for part in history.parts(tx, change_id)}
    return [(branch, parts[branch.id]) for branch in locked if branch.id in parts]


def ask(question: str, preview: object = None) -> ConfirmationError:
    """Raised inside the transaction, so that nothing lands until the call is repeated."""
    error = ConfirmationError(question)
    error.preview = preview
    return error
