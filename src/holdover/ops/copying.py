"""Copying a whole store as it is at one moment: a backup, or a move to the other database."""

import os
from collections.abc import Mapping
from contextlib import closing
from typing import TypedDict

from holdover.catalog import datasets, inventory, secrets, tasks
from holdover.catalog.inventory import Inventory
from holdover.db import layout, location, schema
from holdover.db.driver import Transaction
from holdover.model import wording
from holdover.model.errors import DamagedError, InputError
from holdover.model.files import StrPath
from holdover.ops import checking, dataset_files, dataset_folders, dataset_garbage, liveness
from holdover.ops.session import Session


class Copied(TypedDict):
    source: str
    destination: str
    holds: Inventory
    running_tasks: list[int]
    """What these write from now on is not in the copy, where they have failed."""


def copy(
    session: Session, destination: StrPath, *, dataset_folder: StrPath | None = None
) -> Copied:
    """Copy the store, which may be in use, to one that is new or empty. All of it or nothing.

    `dataset_folder` is where the copy keeps dataset files, which PostgreSQL has to be told.
    """
    require_named(destination, "destination")
    checking.require_store(session)
    with closing(Session(destination)) as target:
        folder = _prepare(session, target, dataset_folder)
        with (
            dataset_garbage.kept(session),
            session.db.read() as old,
            dataset_files.copying(session, old, target, folder) as meta,
            target.db.write_alone() as new,
        ):
            _require_empty(target, new)
            _copy_tables(old, new, meta)
            running = _fail_running(old, new)
            holds, has_secrets = inventory.of(new), bool(secrets.holders(new))
    if running:
        named = wording.listed(f"task {task}" for task in running)
        session.notify(f"The store is in use by {named}. Later writes are not in the copy.")
    if has_secrets:
        session.notify("The copy needs the same key, which is not in it. See `holdover info`.")
    return {
        "source": session.label,
        "destination": target.label,
        "holds": holds,
        "running_tasks": running,
    }


def require_named(store: StrPath, role: str) -> None:
    """Unlike `cp`, this copies to and from neither a folder nor a pipe."""
    given = os.fspath(store)
    if location.is_url(given):
        return
    is_folder = given.endswith(("/", os.sep)) or os.path.isdir(given)  # noqa: PTH112 - no error
    if is_folder or given.strip() in ("", "-"):
        raise InputError(
            f"The {role} {given!r} does not name a store.",
            "Give a file's path, such as backups/store.db, or a postgresql:// URL.",
        )


def _prepare(source: Session, target: Session, folder: StrPath | None) -> StrPath | None:
    """Refuse before any file is copied. Returns the folder given, or else the one recorded."""
    try:
        with target.db.read() as tx:
            _require_empty(target, tx)
            folder = folder or schema.read_meta(tx, dataset_folders.FOLDER_KEY)
    except DamagedError:
        raise _occupied(target, "exists and is not a sound store") from None
    if not (folder or target.db.dataset_folder or os.environ.get(dataset_folders.FOLDER_VARIABLE)):
        with source.db.read() as tx:
            if datasets.ids(tx):
                raise InputError(
                    "The store has datasets, whose files PostgreSQL does not hold.",
                    "Name a folder that all the machines share, with --dataset-folder.",
                )
    return folder


def _require_empty(target: Session, tx: Transaction) -> None:
    if held := inventory.of(tx)["templates"]:
        raise _occupied(target, f"already holds {wording.count(held, 'template')}")


def _occupied(target: Session, why: str) -> InputError:
    return InputError(
        f"{target.label} {why}, so nothing was copied.",
        "Name a new store. A copy never overwrites.",
    )


def _copy_tables(old: Transaction, new: Transaction, dataset_meta: Mapping[str, str]) -> None:
    for table in layout.tables():
        if table.name == "meta":
            _copy_meta(schema.all_meta(old), new, dataset_meta)
            continue
        new.fill(table.name, table.columns, old.scan(table.select))
        # Deleted tasks and changes leave no row, yet their ids are in logs and must not return.
        if table.gives_ids and (last := max(old.last_id(table.name), new.last_id(table.name))):
            new.set_last_id(table.name, last)


def _copy_meta(meta: Mapping[str, str], new: Transaction, dataset_meta: Mapping[str, str]) -> None:
    for key in {*meta, *schema.all_meta(new), *dataset_meta}:
        if key not in dataset_folders.META_KEYS:
            schema.write_meta(new, key, meta.get(key))
        elif dataset_meta:
            schema.write_meta(new, key, dataset_meta.get(key))


def _fail_running(old: Transaction, new: Transaction) -> list[int]:
    """A process stays with the source. Returns the tasks whose process is alive."""
    running = []
    for task in tasks.active(new):
        if task.has_process:
            if not liveness.has_died(old, task):
                running.append(task.id)
            liveness.end(new, task, "failed", "It had not ended when the store was copied.")
    return running
