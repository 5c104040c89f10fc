"""The one form of a write: a function of a transaction, which may be called more than once.

Only its last call lands. So it returns what it has found, and its caller then gives notices and
tidies files. Whatever else it does must be harmless to repeat, and it uses up no iterator.
"""

import time
from collections.abc import Callable
from typing import TypeAlias, TypeVar

from holdover.db.driver import Transaction
from holdover.model.errors import BlockedError, InputError
from holdover.ops.session import Session

T = TypeVar("T")
Work: TypeAlias = Callable[[Transaction], T]

_POLL_SECONDS = 0.05


def write(
    session: Session,
    work: Work[T],
    *,
    wait: float = 0,
    dry_run: bool = False,
    create: bool = False,
) -> T:
    """Do `work` in one transaction, trying again for `wait` seconds while tasks block it."""
    if not wait >= 0:
        raise InputError("The time to wait must be 0 or more seconds.", "Give one such as 60.")
    deadline = time.monotonic() + wait
    while True:
        try:
            with session.db.write(create=create, commit=not dry_run) as tx:
                return work(tx)
        except BlockedError:
            if time.monotonic() >= deadline:
                raise
        time.sleep(_POLL_SECONDS)


def write_alone(session: Session, work: Work[T]) -> T:
    """As `write`, while nobody adds a template. A new store appears only if this lands."""
    with session.db.write_alone() as tx:
        return work(tx)
