"""Copying a store's dataset files into a new space, which the destination may come to record.

A note beside the space names the destination, the space, and the one that it replaces. However the
copy ends, the note tells which of the two to delete.
"""

import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from holdover.catalog import datasets
from holdover.datasets.storage.folder import writing_in
from holdover.db import schema
from holdover.db.driver import Transaction
from holdover.model import files
from holdover.model.errors import HoldoverError, InputError, StoreError
from holdover.model.files import StrPath
from holdover.model.locks import FileLock, keep_trying
from holdover.model.options import option
from holdover.ops.datasets import folders, garbage
from holdover.ops.datasets import states as dataset_states
from holdover.ops.datasets.folders import FOLDER_KEY, FOLDER_VARIABLE, SPACE_KEY
from holdover.ops.session import Session

_SPACE = "[0-9a-f]" * 16


@contextmanager
def copied(
    source: Session, tx: Transaction, target: Session, folder: StrPath | None
) -> Iterator[dict[str, str]]:
    """Copy the files that `tx` names, and give the `meta` entries by which `target` finds them.

    Begin `tx` inside `kept`, and that inside `tidying`.
    """
    states = [dataset_states.of_record(tx, record) for record in datasets.every(tx)]
    present = {}
    with suppress(StoreError), target.db.read() as before:
        present = schema.all_meta(before)
    if not (folder or states or SPACE_KEY in present):
        yield {}
        return
    has_files = any(state.parts for state in states)
    old_space = folders.find_space(source, tx) if has_files else None
    parent = _folder(target, folder)
    space, replaced = parent / folders.new_space_name(), present.get(SPACE_KEY, "")
    if old_space and old_space.resolve() == (parent / replaced).resolve():
        replaced = ""  # a backup made by other means can have the very files of its original
    note = FileLock(parent / f"{_notes_of(target)}-{space.name}-{replaced}", keep=True)
    with writing_in(space):
        files.make_folders(parent)
        keep_trying(note.take)
    try:
        with writing_in(space):
            meta = folders.make_space(target, space)
            for state in states:
                for part in state.parts:
                    state.folder(old_space).copy(part, state.folder(space))
                state.folder(space).sync()
        if not folder and FOLDER_KEY in present:
            meta[FOLDER_KEY] = present[FOLDER_KEY]  # this machine may mount it elsewhere
        yield meta
    finally:
        note.release()


@contextmanager
def tidying(target: Session, folder: StrPath | None) -> Iterator[None]:
    """Delete what killed copies to `target` have left over, and in the end what this one has."""
    _settle(target, folder)
    try:
        yield
    finally:
        _settle(target, folder)


def _settle(target: Session, folder: StrPath | None) -> None:
    with suppress(HoldoverError):
        for note in _folder(target, folder).glob(f"{_notes_of(target)}-{_SPACE}-*"):
            lock = FileLock(note, keep=True)
            with suppress(OSError):
                if lock.take(os.O_RDWR):
                    try:
                        _delete_unused(target, note)
                    finally:
                        lock.release()
                    note.unlink()


def _delete_unused(target: Session, note: Path) -> None:
    made, replaced = note.name.split("-")[-2:]
    with target.db.read() as tx:
        has_landed = schema.read_meta(tx, SPACE_KEY) == made
    unused = Path(replaced if has_landed else made)
    if unused.match(_SPACE) and (note.parent / unused).is_dir():
        with garbage.kept(target):
            shutil.rmtree(note.parent / unused)


def _folder(target: Session, given: StrPath | None) -> Path:
    """The folder given, or else the one that the destination uses."""
    recorded = None
    with suppress(StoreError), target.db.read() as tx:
        recorded = schema.read_meta(tx, FOLDER_KEY)
        if not given and (space := folders.find_space(target, tx)):
            recorded = str(space.parent) if recorded else None
    if not (given or recorded or target.db.dataset_folder or os.environ.get(FOLDER_VARIABLE)):
        raise InputError(
            "The store has datasets, whose files PostgreSQL does not hold.",
            f"Name a folder that all the machines share, with {option('dataset_folder')}.",
        )
    return folders.folder_for_new_space(target, given or recorded)


def _notes_of(target: Session) -> str:
    return f".copy-{hashlib.sha256(target.label.encode()).hexdigest()[:16]}"
