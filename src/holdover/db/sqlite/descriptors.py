"""Our own descriptors of SQLite's files, with locks on their bytes, and safe in a fork.

SQLite's locks belong to the process, which loses them all when any of its code closes any
descriptor of the file. These belong to one descriptor, and conflict with SQLite's as usual.
Without `HAS_LOCKS` each lock is granted and none is seen. Windows needs none: there a lock
belongs to its handle, and an open file can be neither moved nor deleted.
"""

import errno
import os
import struct
import sys
import threading
import weakref
from functools import lru_cache
from pathlib import Path
from typing import Self, TypeAlias

Identity: TypeAlias = tuple[int, int]

HAS_LOCKS = sys.platform in ("linux", "darwin")
TO_THE_END = 0
_FORK_PATIENCE_SECONDS = 5  # a thread may be in a transaction that waits for the one that forks


def identity(status: os.stat_result) -> Identity:
    return status.st_dev, status.st_ino


class _Pool:
    """The descriptors of one file. None is closed while one is in use, for SQLite's sake."""

    def __init__(self) -> None:
        self.opened: dict[int, bool] = {}  # with whether each may write
        self.spare: list[int] = []


class Descriptor:
    _number = -1

    def __init__(self, path: Path) -> None:
        with fork_gate(), _mutex:
            self.identity = identity(path.stat())
            self._pool = _pools.get(self.identity) or _Pool()
            try:
                self._number = self._pool.spare.pop()
            except IndexError:
                number, is_writable = _open(path)
                self.identity = identity(os.fstat(number))
                self._pool = _pools.setdefault(self.identity, _Pool())
                self._pool.opened[number] = is_writable
                self._number = number
            self.is_writable = self._pool.opened[self._number]
            _in_use.add(self)

    def status(self) -> os.stat_result:
        return os.fstat(self._number)

    def read(self, start: int, length: int) -> bytes:
        if sys.platform == "win32":
            with _mutex:
                os.lseek(self._number, start, os.SEEK_SET)
                return os.read(self._number, length)
        else:
            return os.pread(self._number, length, start)

    def lock(self, start: int, length: int = 1, *, shared: bool = False) -> bool:
        """False if another's lock is in the way."""
        if sys.platform == "linux" or sys.platform == "darwin":
            kind = fcntl.F_RDLCK if shared else fcntl.F_WRLCK
            try:
                fcntl.fcntl(self._number, _SET, _request(kind, start, length))
            except BlockingIOError:
                return False
        return True

    def unlock(self, start: int, length: int = 1) -> None:
        if sys.platform == "linux" or sys.platform == "darwin":
            fcntl.fcntl(self._number, _SET, _request(fcntl.F_UNLCK, start, length))

    def is_locked(self, start: int, length: int = 1) -> bool:
        """Whether another holds a lock on any of these bytes."""
        if sys.platform == "linux" or sys.platform == "darwin":
            found = fcntl.fcntl(self._number, _GET, _request(fcntl.F_WRLCK, start, length))
            return bool(_FLOCK.unpack(found)[_KIND] != fcntl.F_UNLCK)
        return False

    def close(self) -> None:
        if self._number < 0:
            return
        with fork_gate(), _mutex:
            self.unlock(0, TO_THE_END)
            number, self._number, pool = self._number, -1, self._pool
            pool.spare.append(number)
            if len(pool.spare) == len(pool.opened):
                _pools.pop(self.identity, None)
                while pool.spare:
                    os.close(pool.spare.pop())

    __del__ = close

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_error: object) -> None:
        self.close()


def _open(path: Path) -> tuple[int, bool]:
    binary = getattr(os, "O_BINARY", 0)
    try:
        return os.open(path, os.O_RDWR | binary), True
    except OSError as error:
        if error.errno not in (errno.EACCES, errno.EPERM, errno.EROFS):
            raise
    return os.open(path, os.O_RDONLY | binary), False


_mutex = threading.RLock()
_pools: dict[Identity, _Pool] = {}
_in_use: weakref.WeakSet[Descriptor] = weakref.WeakSet()
_gates: "weakref.WeakSet[threading.RLock]" = weakref.WeakSet()
_admitting = threading.RLock()
_this_thread = threading.local()
_shut: "list[list[threading.RLock]]" = []

if sys.platform == "linux" or sys.platform == "darwin":
    import fcntl

    # F_OFD_GETLK, F_OFD_SETLK and `struct flock`. Not every build of Python names the first two.
    if sys.platform == "linux":
        _GET, _SET, _FLOCK, _KIND = 36, 37, struct.Struct("hhqqi0q"), 0
    else:
        _GET, _SET, _FLOCK, _KIND = 92, 90, struct.Struct("qqihh"), 3

    @lru_cache(maxsize=64)
    def _request(kind: int, start: int, length: int) -> bytes:
        if sys.platform == "linux":
            return _FLOCK.pack(kind, os.SEEK_SET, start, length, 0)
        return _FLOCK.pack(start, length, 0, kind, os.SEEK_SET)


def fork_gate() -> "threading.RLock":
    """The calling thread's own lock, to hold around everything that it does in SQLite.

    A fork takes them all, so that the child inherits no locked mutex.
    """
    if not hasattr(_this_thread, "gate"):
        with _admitting:
            _this_thread.gate = threading.RLock()
            _gates.add(_this_thread.gate)
    own: threading.RLock = _this_thread.gate
    return own


def _shut_gates() -> None:
    _admitting.acquire()
    _shut.append([each for each in _gates if each.acquire(timeout=_FORK_PATIENCE_SECONDS)])


def _reopen_gates() -> None:
    for each in _shut.pop():
        each.release()
    _admitting.release()


def _after_fork_in_child() -> None:
    _reopen_gates()
    # The locks are shared with the parent, so they are neither kept nor unlocked.
    for descriptor in list(_in_use):
        descriptor._number = -1
    while _pools:
        for number in _pools.popitem()[1].opened:
            os.close(number)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_shut_gates, after_in_parent=_reopen_gates, after_in_child=_after_fork_in_child
    )
