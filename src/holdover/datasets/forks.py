"""polars' threads do not survive a fork, and a child that needs them would wait for ever."""

import os
import sys
import threading
from dataclasses import dataclass

from holdover.model.errors import InputError

_PATIENCE_SECONDS = 5


@dataclass
class _Threads:
    are_started: bool = False
    are_lost: bool | None = False
    """None after a fork by a parent whose own code may have started them."""

    def forked(self) -> None:
        self.are_lost = self.are_started or (None if "polars" in sys.modules else False)


_threads = _Threads()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_threads.forked)


def require_threads() -> None:
    """Comes before any work in polars."""
    if _threads.are_lost is None:
        probe = threading.Thread(target=_use_threads, daemon=True)
        probe.start()
        probe.join(_PATIENCE_SECONDS)
        _threads.are_lost = probe.is_alive()
    if _threads.are_lost:
        raise InputError(
            "Datasets cannot be used in a process that was forked after its parent had used one, "
            "or polars.",
            'Start it with multiprocessing.get_context("spawn"), or fork before that.',
        )
    _threads.are_started = True


def _use_threads() -> None:
    import polars as pl

    rows = pl.LazyFrame({"a": [2, 1], "b": [1, 2]}).select(pl.all().sort())
    rows.collect(engine="in-memory")
    rows.collect(engine="streaming")
