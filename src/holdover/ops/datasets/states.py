"""A dataset as the catalog has it, and moving it from one manifest to the next."""

from collections.abc import Iterable
from typing import NamedTuple

from holdover.catalog import branches, datasets, nodes
from holdover.catalog.datasets import Record
from holdover.datasets.skipping.taken_files import Taken
from holdover.datasets.storage import file_io
from holdover.datasets.storage.file_io import FileIO
from holdover.datasets.storage.folder import Folder
from holdover.datasets.storage.manifest import Manifest, Part
from holdover.db.driver import Transaction
from holdover.model.addresses import Address
from holdover.model.errors import BlockedError, InputError, NotFoundError, suggestion
from holdover.model.records import Branch
from holdover.template.definition import DATA_STORAGE


class Space(NamedTuple):
    """One store's part of a dataset folder. It has a folder for each dataset."""

    root: FileIO
    name: str

    @property
    def io(self) -> FileIO:
        return self.root.child(self.name)


class State(NamedTuple):
    address: Address
    record: Record | None
    """None until the first load."""
    manifest: Manifest
    other: Manifest | None
    """The state before this one, or after an undo the one that was taken back."""

    @classmethod
    def of(cls, address: Address, record: Record | None) -> "State":
        manifest = Manifest.loads(record.manifest if record else None)
        other = Manifest.loads(record.previous) if record and record.previous else None
        return cls(address, record, manifest, other)

    @property
    def id(self) -> int:
        assert self.record is not None
        return self.record.id

    @property
    def loads(self) -> datasets.Span:
        """Those whose rows it has."""
        return datasets.Span(self.id, self.manifest.emptied_at, self.manifest.serial)

    @property
    def parts(self) -> set[Part]:
        """Every file that has to be kept."""
        return {*self.manifest.parts, *(self.other.parts if self.other else ())}

    def folder(self, space: Space | None) -> Folder:
        """A dataset with no files needs no space."""
        name = str(self.record.id) if self.record else ""
        return Folder(space.io.child(name) if space else file_io.at(name), str(self.address))


def locate(tx: Transaction, branch: Branch, node: str) -> State:
    address = branch.address._replace(node=node)
    known = nodes.of(tx, branch)
    if node not in known:
        others = [name for name, other in known.items() if other.kind == DATA_STORAGE]
        raise NotFoundError(
            f"There is no node {node} in {branch.address}.",
            f"{suggestion(node, others)}List them with `holdover dataset ls {branch.address}`.",
        )
    if known[node].kind != DATA_STORAGE:
        raise InputError(
            f"{address} is a {known[node].kind} node, which has no dataset.",
            f"List the datasets with `holdover dataset ls {branch.address}`.",
        )
    return State.of(address, datasets.find(tx, branch, node))


def of_record(tx: Transaction, record: Record) -> State:
    return State.of(address_of(tx, record), record)


def address_of(tx: Transaction, record: Record) -> Address:
    return branches.by_id(tx, record.branch_id).address._replace(node=record.node)


def advance(tx: Transaction, state: State, manifest: Manifest, taken: Iterable[Taken]) -> State:
    """Record a load or a clear, and the files that it appended."""
    before = state.manifest
    if state.other and state.other.serial > before.serial:
        datasets.forget_taken(tx, state.id, before.serial + 1, state.other.serial)
    elif state.other and manifest.task is not None and manifest.task == before.task:
        before = state.other  # an undo takes back all that one task loaded
    manifest = manifest._replace(serial=state.manifest.serial + 1)
    if manifest.action in ("replace", "clear"):
        manifest = manifest._replace(emptied_at=manifest.serial)
    if state.other and state.other.emptied_at < before.emptied_at:
        datasets.forget_taken(tx, state.id, 0, before.emptied_at)
    state = put(tx, state, manifest, before)
    remember(tx, state, taken)
    return state


def remember(tx: Transaction, state: State, taken: Iterable[Taken]) -> None:
    """Record files as taken by the last load."""
    rows = [(file.digest, state.manifest.serial, *file.to_row()) for file in taken]
    datasets.add_taken(tx, state.id, rows)


def purge(tx: Transaction, state: State) -> State:
    """Empty a dataset, and keep nothing to go back to."""
    last = max(state.manifest.serial, state.other.serial if state.other else 0)
    datasets.forget_taken(tx, state.id, 0, last)
    return put(tx, state, Manifest(serial=last + 1, action="clear"), None)


def put(tx: Transaction, state: State, manifest: Manifest, other: Manifest | None) -> State:
    assert state.record is not None
    text, previous = manifest.dumps(), other.dumps() if other else None
    if not datasets.swap(tx, state.record, text, previous, rows=manifest.rows, size=manifest.bytes):
        raise BlockedError(
            f"{state.address} was deleted or changed meanwhile, so nothing was stored.",
            "Try again.",
        )
    record = state.record._replace(row_count=manifest.rows, manifest=text, previous=previous)
    return State(state.address, record, manifest, other)
