"""Letting a copy take the place of what its destination holds."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from holdover.catalog import inventory, soundness, tasks, tokens, transfer
from holdover.db import location, schema
from holdover.db.driver import Transaction
from holdover.model import wording
from holdover.model.errors import BlockedError, DamagedError, InputError
from holdover.ops import liveness, outcomes, starting
from holdover.ops.session import Session


def prepare(
    source: Session, target: Session, *, yes: bool, wait: float
) -> AbstractContextManager[Transaction]:
    """Refuse or ask now, before any file is copied. Returns a write that finds `target` empty."""
    if not _is_damaged_file(target):
        _agree(source, target, yes, wait)
        return _emptying(target)
    from holdover.db import sqlite_rebuild

    if not sqlite_rebuild.was_a_store(path := Path(target.location).resolve()):
        raise InputError(f"{target.label} is not a store, so it stays.", "Check the path.")
    with suppress(DamagedError):
        _agree(source, target, True, wait)
    if not yes:
        raise outcomes.ask(f"Replace {target.label}, which is damaged, with {source.label}?")
    return _rebuilding(source, target, path)


def _is_damaged_file(target: Session) -> bool:
    if location.is_url(target.location):
        return False
    try:
        with target.db.read() as tx:
            return any(flaw != soundness.STRAY_SLOTS for flaw in soundness.in_structure(tx))
    except DamagedError:
        return True


def _agree(source: Session, target: Session, yes: bool, wait: float) -> None:
    # One store can have many names, but a lease shows under all of them.
    no_task = 2**40 + int.from_bytes(os.urandom(4))

    def work(tx: Transaction) -> None:
        if tx.is_held("task", no_task):
            raise InputError(
                f"{source.label} and {target.label} are the same store.", "Name the backup first."
            )
        _require_idle(target, tx)
        holds = inventory.of(tx)
        if holds["templates"] and not yes:
            raise outcomes.ask(
                f"Replace {target.label}, which holds {inventory.described(holds)}, "
                f"with {source.label}, for good?"
            )

    if target.db.exists():
        lease = source.db.lease("task", no_task)
        try:
            liveness.transact(target, work, wait=wait, dry_run=True)
        finally:
            lease.release()


@contextmanager
def _emptying(target: Session) -> Iterator[Transaction]:
    """One transaction on the same store, so whoever has it open reads the old or the new."""
    with target.db.write_alone() as tx:
        transfer.lock_branches(tx)
        _require_idle(target, tx)
        last_task, salt = tx.last_id("tasks"), schema.read_meta(tx, "salt")
        templates, unrevoked = transfer.template_ids(tx), set(tokens.every(tx))
        transfer.delete_rows(tx)
        yield tx
        _shut_out_callers(target, tx, last_task)
        if schema.read_meta(tx, "salt") == salt:  # so the backup is of this very store
            for token in tokens.every(tx):
                if token.template_id in templates and token not in unrevoked:
                    tokens.delete(tx, token)


@contextmanager
def _rebuilding(source: Session, target: Session, path: Path) -> Iterator[Transaction]:
    from holdover.db import sqlite_rebuild

    given_out = {}
    with suppress(DamagedError), target.db.read() as tx:
        given_out = transfer.last_ids(tx)
    target.db.close()
    target.db = location.open_database(target.location)
    kept = path.with_name(f"{path.name}.damaged-{os.urandom(3).hex()}")
    with sqlite_rebuild.rebuilding(path, kept) as tx:
        transfer.skip_ids(tx, given_out)
        yield tx
    source.notify(f"The damaged store is kept as {kept}.")


def _shut_out_callers(target: Session, tx: Transaction, last_task: int) -> None:
    """A task that is active in the backup has ended here since, which its callers were told."""
    for task in tasks.active(tx):
        if task.id <= last_task:
            if tx.is_held("task", task.id):
                raise BlockedError(
                    f"Task {task.id} of {target.label} has ended, but its process is still there.",
                    "Wait for that to exit.",
                )
            tasks.set_signature(tx, task.id, starting.digest(starting.new_credential()))


def _require_idle(target: Session, tx: Transaction) -> None:
    if active := [task for task in tasks.active(tx) if not liveness.has_died(tx, task)]:
        named = wording.listed((f"task {task.id} ({task.status})" for task in active), most=20)
        stop = target.command(f"task stop {active[0].id}")
        raise BlockedError(
            f"{target.label} is in use by {named}, which would write its data straight back.",
            f"Wait for it with --wait SECONDS, or end it with `{stop}`.",
        )
