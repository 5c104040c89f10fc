"""Changing a dataset from outside: clear and undo."""

from collections.abc import Callable
from typing import TypedDict

from holdover.catalog import branches
from holdover.datasets.storage.manifest import Manifest
from holdover.db.driver import Transaction
from holdover.model import addresses, wording
from holdover.model.errors import NotFoundError
from holdover.model.options import option
from holdover.ops import transactions
from holdover.ops.datasets import folders, garbage, states
from holdover.ops.datasets.states import State
from holdover.ops.history import recording
from holdover.ops.session import Session
from holdover.ops.tasks import locking


class DatasetChange(TypedDict):
    """What a clear or an undo did, or in a dry run would do."""

    address: str
    action: str | None  # `clear`, or the mode or clear that an undo took back; None if no change
    rows_before: int
    rows: int
    dry_run: bool
    blocked_by: list[int]


def clear(
    session: Session,
    address: str,
    *,
    purge: bool = False,
    dry_run: bool = False,
    yes: bool = True,
    wait: float = 0,
) -> DatasetChange:
    """Empty a dataset and forget its inputs. `purge` also erases what an undo would bring back."""

    def change(tx: Transaction, state: State) -> tuple[State, str | None]:
        manifest = state.manifest
        if state.record is None or not (purge or manifest.columns or manifest.fingerprint):
            return state, None
        if not (yes or dry_run):
            rows = wording.count(manifest.rows, "row")
            extra = ", for good" if purge else ""
            raise recording.ask(f"Clear {rows} from {state.address}{extra}?")
        if not purge:
            return states.advance(tx, state, Manifest(action="clear"), []), "clear"
        folders.find_space(session, tx)  # files out of reach could not be erased
        return states.purge(tx, state), "clear"

    return _change(session, address, change, dry_run=dry_run, wait=wait, erase=purge)


def undo(
    session: Session, address: str, *, redo: bool = False, dry_run: bool = False, wait: float = 0
) -> DatasetChange:
    """Take back the last load or clear, or with `redo` take back that undo."""

    def change(tx: Transaction, state: State) -> tuple[State, str | None]:
        manifest, other = state.manifest, state.other
        if other is None or redo != (other.serial > manifest.serial):
            flag = option("redo", True)
            if redo:
                raise NotFoundError(
                    f"{state.address} has no undo to take back.", f"Leave out {flag}."
                )
            remedy = "Only the last load or clear is kept."
            remedy += f" That has been taken back already; {flag} restores it." if other else ""
            raise NotFoundError(f"{state.address} has no load or clear to take back.", remedy)
        if other.parts:
            state.folder(folders.find_space(session, tx)).require(other.parts)
        return states.put(tx, state, other, manifest), (other if redo else manifest).action

    return _change(session, address, change, dry_run=dry_run, wait=wait)


def _change(
    session: Session,
    address: str,
    change: Callable[[Transaction, State], tuple[State, str | None]],
    *,
    dry_run: bool,
    wait: float,
    erase: bool = False,
) -> DatasetChange:
    target = addresses.parse_node(address)

    def work(tx: Transaction) -> tuple[State, DatasetChange]:
        branch = branches.get_locked(tx, target)
        before = states.locate(tx, branch, target.node_id)
        blocked_by = locking.require_idle(tx, branch, dry_run=dry_run, changes_slots=False)
        after, action = change(tx, before)
        return before, {
            "address": str(target),
            "action": action,
            "rows_before": before.manifest.rows,
            "rows": after.manifest.rows,
            "dry_run": dry_run,
            "blocked_by": blocked_by,
        }

    before, outcome = transactions.write(session, work, wait=wait, dry_run=dry_run)
    if outcome["action"] and not dry_run:
        garbage.tidy(session, before, erase=erase)
    return outcome
