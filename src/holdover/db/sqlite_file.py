"""The store as a file: making it, recognising it, and saying what is wrong with it."""

from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import apsw

from holdover.db.driver import busy, disk_full
from holdover.model.errors import DamagedError, StoreError

APPLICATION_ID = int.from_bytes(b"Hold")
FAULTS = (apsw.Error, OSError, UnicodeDecodeError)
_PAGE_BYTES = 4096
_RESTORE = "It was left as it is. Restore it from a backup, or name another with --store."


@contextmanager
def building(path: Path) -> Iterator[apsw.Cursor]:
    """Fill a new file that nobody else can see yet. The caller syncs it."""
    with closing(apsw.Connection(str(path))) as connection:
        connection.pragma("synchronous", "OFF")
        connection.pragma("foreign_keys", "ON")  # or a deleted box would leave its slots behind
        connection.pragma("page_size", _PAGE_BYTES)
        with connection:
            connection.pragma("application_id", APPLICATION_ID)
            yield connection.cursor()
        connection.pragma("journal_mode", "WAL")


def remove_stale_log(path: Path) -> None:
    """SQLite would replay a deleted store's log into the new file of the same name."""
    for suffix in ("-wal", "-shm"):
        Path(f"{path}{suffix}").unlink(missing_ok=True)


def connect(path: Path, wait_while_busy: Callable[[int], bool]) -> apsw.Connection:
    """Open a store. Any other file is refused and not touched."""
    if not path.is_file():
        raise StoreError(
            f"The store {path} is not a file.", f"Name one, such as {path / 'store.db'}."
        )
    if (size := path.stat().st_size) == 0:
        raise DamagedError(
            f"The store {path} is an empty file, so it is damaged or is no store.",
            "Restore it from a backup. If you made the file as a placeholder, delete it.",
        )
    connection = apsw.Connection(str(path), flags=apsw.SQLITE_OPEN_READWRITE)
    try:
        connection.set_busy_handler(wait_while_busy)
        if connection.pragma("application_id") != APPLICATION_ID:
            raise apsw.NotADBError
        # SQLite pads a cut last page with zeros. With a log, it may be mid-checkpoint instead.
        if size % _PAGE_BYTES and not Path(f"{path}-wal").stat().st_size:
            raise apsw.CorruptError
    except BaseException:
        abandon(connection)
        raise
    return connection


def abandon(connection: apsw.Connection) -> None:
    """Close without writing to the file."""
    with suppress(apsw.Error):
        if Path(connection.filename_wal).is_file() and Path(connection.filename_wal).stat().st_size:
            connection.config(apsw.SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1)
        connection.close(True)


@contextmanager
def translated(store: Path) -> Iterator[None]:
    try:
        yield
    except FAULTS as error:
        raise explain(error, store) from None


def lock_path(store: Path, name: str) -> Path:
    return store.with_name(f"{store.name}-locks") / name


def explain(error: Exception, path: Path) -> StoreError:
    match error:
        case apsw.NotADBError():
            return DamagedError(f"{path} is not a Holdover store.", _RESTORE)
        case apsw.CorruptError() | apsw.SQLError() | UnicodeDecodeError():
            detail = f" ({error})" if isinstance(error, apsw.SQLError) else ""
            return DamagedError(f"The store {path} is damaged{detail}.", _RESTORE)
        case apsw.FullError():
            return disk_full(path)
        case apsw.BusyError():
            return busy(path)
    reason = error.strerror if isinstance(error, OSError) else error
    return StoreError(
        f"Cannot use the store {path}: {reason}.",
        "Check that you may write to the file and its folder, and that the disk has room.",
    )
