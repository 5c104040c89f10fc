"""Deleting a template or a branch, with all that it holds."""

from holdover.catalog import branches, datasets
from holdover.db.driver import Transaction
from holdover.model import addresses, wording
from holdover.model.addresses import MAIN, Address
from holdover.model.errors import ConfirmationError, InputError
from holdover.model.records import Branch
from holdover.ops import transactions
from holdover.ops.datasets import garbage
from holdover.ops.session import Session
from holdover.ops.tasks import locking
from holdover.ops.transactions import T, Work
from holdover.ops.views import Deletion
from holdover.slots import contents


def delete_template(
    session: Session, name: str, *, dry_run: bool = False, yes: bool = True, wait: float = 0
) -> Deletion:
    """Delete a template with all its branches, data, tasks and history."""
    address = addresses.parse_branch(name)
    if address.branch != MAIN:
        raise InputError(f"{address} is a branch.", f"Use `holdover branch discard {address}`.")

    def work(tx: Transaction) -> Deletion:
        family = branches.lock_family(tx, address.template)
        deletion = prepare(tx, address, family, dry_run=dry_run, yes=yes)
        branches.delete_template(tx, family[0].template_id)
        return deletion

    return for_good(session, work, wait=wait, dry_run=dry_run)


def for_good(session: Session, work: Work[T], *, wait: float, dry_run: bool) -> T:
    """Do work that deletes branches, and then remove what they left on disk."""
    result = transactions.write(session, work, wait=wait, dry_run=dry_run)
    if not dry_run:
        session.erase_deleted(is_purge=False)
        garbage.sweep(session)
    return result


def prepare(
    tx: Transaction, address: Address, doomed: list[Branch], *, dry_run: bool, yes: bool
) -> Deletion:
    """Count what locked branches hold, and refuse unless they are idle and the user agrees."""
    deletion: Deletion = {
        "address": str(address),
        "dry_run": dry_run,
        "branches": len(doomed),
        "names": sum(sum(contents.counts(tx, branch).values()) for branch in doomed),
        "rows": sum(t.rows for branch in doomed for t in datasets.totals(tx, branch).values()),
        "blocked_by": [
            task
            for branch in doomed
            for task in locking.require_idle(tx, branch, dry_run=dry_run, changes_slots=False)
        ],
    }
    if not (yes or dry_run):
        raise ConfirmationError(f"Delete {address} with {holdings(deletion)}, for good?")
    return deletion


def holdings(deletion: Deletion) -> str:
    parts = [wording.count(deletion["names"], "name")]
    if deletion["rows"]:
        parts.append(wording.count(deletion["rows"], "dataset row"))
    if deletion["branches"] > 1:
        parts.append(f"{deletion['branches']} branches")
    return f"{', '.join(parts)} and its history"
