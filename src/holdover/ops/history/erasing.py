"""Overwriting what a committed change has deleted."""

from holdover.model.errors import StoreError
from holdover.ops.session import Session

_KEPT = "Another process is reading the store, so what was deleted is still in its files."


def require(session: Session) -> None:
    """After a purge, which is for nothing else."""
    if not session.db.erase_deleted():
        raise StoreError(_KEPT, "Run this again when that read has ended.")


def attempt(session: Session) -> None:
    """After a deletion, which has done its work either way and cannot be run again."""
    if not session.db.erase_deleted():
        session.notify(f"{_KEPT} It goes with the next purge, or once nothing has the store open.")
