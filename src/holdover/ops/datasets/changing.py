"""Changing a dataset from outside a run: load, clear and undo."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypedDict

from holdover.catalog import branches, nodes
from holdover.datasets import inputs
from holdover.datasets.inputs import Rule
from holdover.datasets.storage.manifest import Manifest
from holdover.db import schema
from holdover.db.driver import Transaction
from holdover.model import addresses, wording
from holdover.model.addresses import Address
from holdover.model.errors import InputError, NotFoundError
from holdover.model.options import option
from holdover.model.read_options import ReadOptions
from holdover.ops import transactions
from holdover.ops.datasets import folders, garbage, loading, states
from holdover.ops.datasets.loading import Loaded, LoadRequest, Progress, quiet
from holdover.ops.datasets.states import State
from holdover.ops.history import recording
from holdover.ops.session import Session
from holdover.ops.tasks import locking, starting
from holdover.template.definition import DATA_STORAGE, NodeDefinition


class DatasetChange(TypedDict):
    """What a clear or an undo did, or in a dry run would do."""

    address: str
    action: str | None  # `clear`, or the mode or clear that an undo took back; None if no change
    rows_before: int
    rows: int
    dry_run: bool
    blocked_by: list[int]


def load(
    session: Session,
    address: str,
    sources: Sequence[Any],
    *,
    mode: str | None = None,
    keys: str | Iterable[str] | None = None,
    options: ReadOptions | None = None,
    force: bool = False,
    yes: bool = True,
    wait: float = 0,
    progress: Progress = quiet,
) -> Loaded:
    """Store rows, as a task of its own. The load that makes the node sets its mode and keys."""
    target = addresses.parse_node(address)
    if not sources:
        raise InputError("There is nothing to load.", "Give a file, a frame or a list of dicts.")
    own, stored_rows = _node_to_load(session, target)
    rule = (own or Rule()).overridden(mode, keys)
    if rule.mode == "replace" and own and own.mode != "replace" and stored_rows and not yes:
        held = wording.count(stored_rows, "row")
        raise recording.ask(f"Replace the {held} of {target}, whose own mode is {own.mode}?")

    progress("Looking for changes")
    given = [inputs.of(source, options or ReadOptions()) for source in inputs.spread(sources)]
    request = LoadRequest(given, rule, force, progress)
    node: NodeDefinition = {"kind": DATA_STORAGE}
    if own is None:
        request = _read_ahead(request)
        node |= request.rule.as_settings()
    with starting.start(session, target, origin="load", node_if_new=node, wait=wait) as task:
        loaded = loading.load(task, target.node_id, request)
    garbage.sweep(session, wait=False)
    return loaded


def _node_to_load(session: Session, target: Address) -> tuple[Rule | None, int]:
    """The node's own rule, or None if the load will make the node, and its row count."""
    node = target.node_id
    with session.db.read() as tx:
        if schema.read_meta(tx, folders.SPACE_KEY) is None:
            folders.folder_for_new_space(session)
        folders.find_space(session, tx)
        branch = branches.get_or_unsaved(tx, target)
        if branch is None or not (branch.source or node in nodes.of(tx, branch)):
            return None, 0
        state = states.locate(tx, branch, node)
        return Rule.of(branches.definition(tx, branch)["nodes"].get(node, {})), state.manifest.rows


def _read_ahead(request: LoadRequest) -> LoadRequest:
    """A first load that fails must not leave a node behind, least of all with a mistyped key."""
    request.progress("Reading")
    from holdover.datasets import merging

    fresh = request.inputs
    if not request.force:
        fresh, _ = inputs.not_yet_taken(fresh, request.rule)
    admitted = merging.admit(fresh, request.rule)
    rule = request.rule._replace(keys=admitted.rule.keys or request.rule.keys)
    return request._replace(rule=rule, admitted=admitted)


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
