"""All of a store's dataset files at once: checking them, and lending them to a sandbox."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from holdover.catalog import datasets
from holdover.datasets.storage.folder import writing_in
from holdover.datasets.storage.manifest import NewerFormatError
from holdover.db.driver import Transaction
from holdover.model import shortages
from holdover.model.errors import StoreError
from holdover.model.records import Branch
from holdover.ops import transactions
from holdover.ops.datasets import folders, states
from holdover.ops.datasets.garbage import kept
from holdover.ops.datasets.states import State
from holdover.ops.session import Session


class FileDamage(NamedTuple):
    address: str
    problem: str


def verify(session: Session, tx: Transaction) -> list[FileDamage]:
    """Compare every file with its manifest. Begin `tx` inside `kept`."""
    found: list[FileDamage] = []

    @contextmanager
    def noting(address: str) -> Iterator[None]:
        try:
            yield
        except NewerFormatError:
            raise
        except StoreError as error:
            if shortages.behind(error):
                raise
            found.append(FileDamage(address, error.message))

    for record in datasets.every(tx):
        address = states.address_of(tx, record)
        with noting(str(address)):
            state = State.of(address, record)
            if record.row_count != state.manifest.rows:
                raise StoreError(f"The row count of {address} is not that of its files.")
            folder = state.folder(folders.find_space(session, tx) if state.parts else None)
            for part in sorted(state.parts):
                with noting(str(address)):
                    folder.verify(part)
    return found


def copy_branch(source: Session, branch: Branch, scratch: Session, twin: Branch) -> None:
    """Give a scratch store's branch the datasets of a real one. They share files if they can."""
    with kept(source):
        with source.db.read() as tx:
            records = [record for record in datasets.every(tx) if record.branch_id == branch.id]
            originals = [
                (states.of_record(tx, record), datasets.taken(tx, record.id)) for record in records
            ]
            has_files = any(state.manifest.parts for state, _ in originals)
            old_space = folders.find_space(source, tx) if has_files else None
        space = folders.space_to_write(scratch)

        def record_copies(tx: Transaction) -> list[tuple[State, State]]:
            pairs = []
            for original, taken in originals:
                manifest = original.manifest._replace(task=None)
                empty = State.of(twin.address, datasets.ensure(tx, twin, original.address.node_id))
                copy = states.put(tx, empty, manifest, None)
                datasets.add_taken(
                    tx, copy.id, [file for file in taken if file[1] <= manifest.serial]
                )
                pairs.append((original, copy))
            return pairs

        for original, copy in transactions.write(scratch, record_copies):
            with writing_in(space.io):
                for part in original.manifest.parts:
                    original.folder(old_space).lend(part, copy.folder(space))
