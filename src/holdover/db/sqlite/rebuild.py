"""Putting a new store in the place of a file that is too damaged to write to."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from holdover.db import schema
from holdover.db.driver import Transaction
from holdover.db.sqlite import fork_gate, guard, leases, store_file
from holdover.db.sqlite.transaction import SQLiteTransaction
from holdover.model import files


def was_a_store(path: Path) -> bool:
    """Damage can take a file's header, but not the folder of locks beside it."""
    with store_file.translated(path), path.open("rb") as file:
        header = file.read(72)
        is_marked = int.from_bytes(header[68:]) == store_file.APPLICATION_ID
        return is_marked or not header or leases.folder_of(path).is_dir()


@contextmanager
def rebuilding(path: Path, keep_as: Path) -> Iterator[Transaction]:
    """There is a file at `path` throughout, so no job can start afresh on a missing store."""
    with fork_gate.gate(), store_file.translated(path), files.replacing(path) as draft:
        with store_file.building(draft) as cursor:
            tx = SQLiteTransaction(cursor, path)
            schema.migrate(tx)
            yield tx
        shutil.copymode(path, draft)
        for suffix in ("", "-wal"):
            if (damaged := Path(f"{path}{suffix}")).exists():
                with files.replacing(Path(f"{keep_as}{suffix}")) as kept:
                    shutil.copyfile(damaged, kept)
        files.sync(draft)
        guard.clear_place(path)
