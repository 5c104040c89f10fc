"""The session of the one command that this process runs."""

from holdover.cli.terminal import output
from holdover.ops.session import Session

_store: str | None = None
_session: Session | None = None


def choose_store(store: str | None) -> None:
    global _store
    if store is not None:
        _store = store


def session() -> Session:
    global _session
    _session = _session or Session(_store, notify=output.notice)
    return _session


def end() -> None:
    global _store, _session
    if _session:
        _session.close()
    _store = _session = None
