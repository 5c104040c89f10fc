"""Which store a write-ahead log belongs to. SQLite replays any log that has the right name.

A store's header has a stamp, its `user_version`. The transaction that starts a log gives it a new
one: half a digest of the old, and half random. So a log belongs to a file that has the stamp which
the log shows, or the one before. That still holds when the two are copied or archived together.
The offsets are those of https://sqlite.org/fileformat.html and https://sqlite.org/walformat.html.
"""

import os
import zlib
from contextlib import suppress
from pathlib import Path

import apsw

from holdover.db.sqlite.descriptors import Descriptor

_JOURNAL_MODE, _WAL, _STAMP = 18, 2, slice(60, 64)
_LAST_FRAME, _FRAMES_CHECKPOINTED = slice(16, 20), slice(96, 100)


def log_of(store: Path) -> Path:
    return Path(f"{store}-wal")


def index_of(store: Path) -> Path:
    return Path(f"{store}-shm")


def orphan_of(store: Path) -> Path:
    return Path(f"{store}-wal.orphan")


def restamp(connection: apsw.Connection) -> None:
    stamp = _digest(connection.pragma("user_version")) << 16 | int.from_bytes(os.urandom(2))
    connection.pragma("user_version", stamp)


def belongs(connection: apsw.Connection, file: Descriptor) -> bool:
    """Whether the log that the connection sees is the file's. Ask inside a transaction."""
    shown: int = connection.pragma("user_version")
    header = file.read(0, _STAMP.stop).ljust(_STAMP.stop)
    stored = int.from_bytes(header[_STAMP], signed=True)
    return header[_JOURNAL_MODE] == _WAL and (shown == stored or shown >> 16 == _digest(stored))


def start(connection: apsw.Connection) -> None:
    """Give a file a log, if it has never had one: a new file, or one made by `VACUUM INTO`."""
    if connection.pragma("journal_mode") != "wal":
        restamp(connection)
        connection.pragma("journal_mode", "WAL")


def is_spent(index: Descriptor) -> bool:
    """Whether all of the log is in the file, so that the next write may start it anew."""
    header = index.read(0, _FRAMES_CHECKPOINTED.stop)
    return header[_LAST_FRAME] == header[_FRAMES_CHECKPOINTED]


def set_aside(store: Path) -> None:
    """Take another store's log out of the way. It may hold that store's last writes."""
    index_of(store).unlink(missing_ok=True)
    with suppress(FileNotFoundError):
        if log_of(store).stat().st_size:
            log_of(store).replace(orphan_of(store))
        else:
            log_of(store).unlink()


def _digest(stamp: int) -> int:
    return zlib.crc32(stamp.to_bytes(4, signed=True)) % 0x10000 - 0x8000
