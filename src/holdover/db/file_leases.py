"""Leases as locked files, which the system unlocks the moment their process dies."""

from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout

from holdover.db import fork_gate

fork_gate.shut_before_other_hooks()


class FileLease:
    def __init__(self, path: Path, *, single_use: bool, wait: bool = True) -> None:
        path.parent.mkdir(mode=0o700, exist_ok=True)
        self._path = path
        self._single_use = single_use
        self._lock = FileLock(path, thread_local=False)
        self._lock.acquire(blocking=wait, poll_interval=0.005)

    def release(self) -> None:
        if self._single_use:
            # Unlinked while still held, so that it cannot be the file of a later holder.
            with suppress(OSError):
                self._path.unlink()
        self._lock.release()


def is_held(path: Path, *, single_use: bool) -> bool:
    try:
        FileLease(path, single_use=single_use, wait=False).release()
    except Timeout:
        return True
    return False
