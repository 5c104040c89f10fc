"""Keeping threads out of SQLite during a fork, so that the child inherits no locked mutex."""

import os
import threading
import weakref

# A thread may be in a transaction that waits for the one that forks.
_PATIENCE_SECONDS = 5

_gates: "weakref.WeakSet[threading.RLock]" = weakref.WeakSet()
_admitting = threading.RLock()
_this_thread = threading.local()
_shut_gates: "list[list[threading.RLock]]" = []


def gate() -> "threading.RLock":
    """The calling thread's own lock, to hold around everything that it does in SQLite."""
    if not hasattr(_this_thread, "gate"):
        with _admitting:
            _this_thread.gate = threading.RLock()
            _gates.add(_this_thread.gate)
    own: threading.RLock = _this_thread.gate
    return own


def _shut() -> None:
    _admitting.acquire()
    _shut_gates.append([each for each in _gates if each.acquire(timeout=_PATIENCE_SECONDS)])


def _reopen() -> None:
    for each in _shut_gates.pop():
        each.release()
    _admitting.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_shut, after_in_parent=_reopen, after_in_child=_reopen)
