"""Where a store keeps its dataset files: FOLDER/SPACE/DATASET_ID.

The space is a random name that the catalog records. It lets stores share a folder, keeps a new
store away from the files of an old one at the same path, and proves that a share is mounted.
"""

import os
from pathlib import Path
from typing import TypedDict

from holdover.catalog import datasets
from holdover.datasets.storage.folder import make_folder, writing_in
from holdover.db import schema
from holdover.db.driver import Transaction
from holdover.model import files
from holdover.model.errors import InputError, StoreError
from holdover.model.files import StrPath
from holdover.ops import transactions
from holdover.ops.datasets import states
from holdover.ops.session import Session

FOLDER_VARIABLE = "HOLDOVER_DATASET_FOLDER"
FOLDER_KEY, SPACE_KEY = META_KEYS = ("dataset_folder", "dataset_space")


class FolderView(TypedDict):
    folder: str | None
    reachable: bool


def find_space(session: Session, tx: Transaction) -> Path | None:
    """None if the store has never had a dataset. A shared folder out of reach is an error."""
    name = schema.read_meta(tx, SPACE_KEY)
    if name is None:
        return None
    recorded = schema.read_meta(tx, FOLDER_KEY)
    if recorded is None and session.db.dataset_folder:
        return session.db.dataset_folder / name
    for folder in filter(None, (_mounted_at(session), recorded)):
        if os.path.isdir(space := Path(folder, name)):  # noqa: PTH112 - never an error
            return space
    raise StoreError(
        f"This machine cannot see the store's datasets, which are in {recorded}.",
        f"Mount that folder, or set {FOLDER_VARIABLE} to where it is here. If it has moved, run "
        "`holdover dataset folder PATH`.",
    )


def space_to_write(session: Session) -> Path:
    """As `find_space`, but made and recorded on first use."""
    with session.db.read() as tx:
        space = find_space(session, tx)
    if space is None:
        made = folder_for_new_space(session) / new_space_name()
        meta = make_space(session, made)

        def claim(tx: Transaction) -> bool:
            if is_first := schema.claim_meta(tx, SPACE_KEY, made.name) == made.name:
                schema.write_meta(tx, FOLDER_KEY, meta.get(FOLDER_KEY))
            return is_first

        if not transactions.write(session, claim):
            made.rmdir()
        return space_to_write(session)
    _make(space)
    return space


def new_space_name() -> str:
    return os.urandom(8).hex()


def make_space(session: Session, space: Path) -> dict[str, str]:
    """Returns the `meta` entries that would record it."""
    _make(space)
    recorded = {} if space.parent == session.db.dataset_folder else {FOLDER_KEY: str(space.parent)}
    return {SPACE_KEY: space.name, **recorded}


def folder_for_new_space(session: Session, folder: StrPath | None = None) -> Path:
    if given := folder or _mounted_at(session):
        return _existing(given)
    if session.db.dataset_folder is None:
        raise InputError(
            "This store has no folder for dataset files yet.",
            "Choose one that all its machines share, with `holdover dataset folder PATH` or "
            f"{FOLDER_VARIABLE}.",
        )
    return session.db.dataset_folder


def dataset_folder(session: Session, path: StrPath | None = None) -> FolderView:
    """Where dataset files are kept. With `path`, record that folder; move any files there first."""
    if path is not None:
        _record(session, _existing(path))
    with session.db.read() as tx:
        try:
            space = find_space(session, tx)
        except StoreError:
            return {"folder": schema.read_meta(tx, FOLDER_KEY), "reachable": False}
    folder = space.parent if space else _mounted_at(session) or session.db.dataset_folder
    return {"folder": str(folder) if folder else None, "reachable": folder is not None}


def _record(session: Session, folder: Path) -> None:
    name_if_new = new_space_name()

    def work(tx: Transaction) -> None:
        space = folder / schema.claim_meta(tx, SPACE_KEY, name_if_new)
        has_files = any(states.of_record(tx, one).parts for one in datasets.every(tx))
        if has_files and not space.is_dir():
            raise InputError(
                f"{folder} does not hold this store's datasets.",
                f"Move their folder, {space.name}, into it first.",
            )
        _make(space)
        own = folder == session.db.dataset_folder
        schema.write_meta(tx, FOLDER_KEY, None if own else str(folder))

    transactions.write(session, work, create=True)


def _mounted_at(session: Session) -> str | None:
    """A store with a folder of its own ignores the variable, which is there for a shared one."""
    return None if session.db.dataset_folder else os.environ.get(FOLDER_VARIABLE) or None


def _existing(given: StrPath) -> Path:
    # Never made here: a share that is not mounted would become a folder on this machine alone.
    folder = Path(given).expanduser().absolute()
    if not (os.fspath(given) and os.path.isdir(folder)):  # noqa: PTH112 - never an error
        raise InputError(f"There is no folder {given}.", "Make it, or mount it, first.")
    return folder


def _make(space: Path) -> None:
    if not space.is_dir():
        with writing_in(space.parent):
            files.make_folders(space.parent)
            make_folder(space)
