"""A task stores rows in a dataset: it skips or merges them, commits, and tidies up."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeAlias, TypedDict

from holdover.catalog import branches, datasets
from holdover.datasets import inputs
from holdover.datasets.inputs import Input
from holdover.datasets.modes import Rule
from holdover.db.driver import Transaction
from holdover.model import wording
from holdover.model.errors import HoldoverError, InputError, NotFoundError, TaskOverError
from holdover.ops import dataset_folders, dataset_garbage, dataset_states, masking
from holdover.ops.active_task import ActiveTask
from holdover.ops.dataset_states import State
from holdover.scrub.scrubber import SafeText
from holdover.slots import boxes

if TYPE_CHECKING:
    from holdover.datasets.merging import Admitted

Progress: TypeAlias = Callable[[str], None]
"""Is told, in a few words, what a long piece of work has come to."""


class Loaded(TypedDict):
    address: str
    task: int
    mode: str
    rows: int  # how many the dataset has now
    inserted: int
    updated: int
    repeated: int  # incoming rows that a later one with the same key replaced
    skipped: bool
    notices: list[SafeText]


def quiet(_step: str) -> None:
    """The `Progress` that tells nobody."""


def describe(loaded: Loaded) -> str:
    """`2 rows inserted, 1 updated; 10 rows in all`."""
    total = wording.count(loaded["rows"], "row")
    if loaded["skipped"]:
        return f"skipped, still {total}"
    if loaded["mode"] == "replace":
        return f"replaced with {total}"
    verb = "appended" if loaded["mode"] == "append" else "inserted"
    did = [f"{wording.count(loaded['inserted'], 'row')} {verb}"]
    if loaded["mode"] == "upsert":
        did.append(f"{loaded['updated']:,} updated")
    if loaded["repeated"]:
        did.append(f"{wording.count(loaded['repeated'], 'repeated key')} (the last row wins)")
    return f"{', '.join(did)}; {total} in all"


class Request(NamedTuple):
    inputs: Sequence[Input]
    rule: Rule
    force: bool = False
    progress: Progress = quiet
    admitted: "Admitted | None" = None
    """The inputs, if they have already been read as for a dataset with no columns."""


def load(task: ActiveTask, node: str, request: Request) -> Loaded:
    session = task.session
    space = dataset_folders.space_to_write(session)
    dataset_id = _dataset_id(task, node)
    request.progress("Waiting for another load")
    with dataset_garbage.leased(session, dataset_id):
        with session.db.read() as tx:
            work = _Load(task, space, _state(tx, task, node), request)
            fresh = work.select(tx)
        before = work.state
        work.folder.require(before.manifest.parts)
        if fresh is not None:
            try:
                work.store(fresh)
                work.compact()
            finally:
                dataset_garbage.collect(session, space, before)
    return work.report(skipped=work.state is before)


def _dataset_id(task: ActiveTask, node: str) -> int:
    with task.session.db.read() as tx:
        state = _state(tx, task, node)
    if state.record:
        return state.id
    with task.session.db.write() as tx:
        _state(tx, task, node, lock=True)
        return datasets.ensure(tx, task.branch, node).id


def _state(tx: Transaction, task: ActiveTask, node: str, *, lock: bool = False) -> State:
    """The node's dataset, unless a save has removed the node that the task began with."""
    if lock:
        branches.lock(tx, task.branch)
    began_with = boxes.at_revision(tx, task.task, node, "private")
    if began_with not in boxes.current(tx, task.branch, node):
        raise NotFoundError(
            f"{task.branch.address}/{node} was removed after task {task.id} began, "
            "and its dataset with it.",
            "Run the template as it is now.",
        )
    return dataset_states.locate(tx, task.branch, node)


class _Load:
    """The work on one leased dataset."""

    def __init__(self, task: ActiveTask, space: Path, state: State, request: Request) -> None:
        self.task, self.state, self.request = task, state, request
        self.folder = state.folder(space)
        self.fingerprint = inputs.fingerprint(request.inputs, request.rule)
        self.notices: list[str] = []
        self.only_converts = False
        self.inserted = self.updated = self.repeated = 0

    def select(self, tx: Transaction) -> Sequence[Input] | None:
        """The inputs to read, or None to skip the load."""
        given, rule, stored = self.request.inputs, self.request.rule, self.state.manifest
        if self.request.force:
            return given
        if not given:
            return given if rule.mode == "replace" else None
        if self.fingerprint and self.fingerprint == stored.fingerprint:
            self.notices = [f"Skipped {inputs.origin(given)}: unchanged since the last load."]
            return None

        def was_taken(digest: str) -> bool:
            return datasets.has_taken(tx, self.state.id, digest, stored.emptied_at, stored.serial)

        fresh, self.notices = inputs.not_yet_taken(given, rule, was_taken)
        self.only_converts = not fresh
        return fresh or inputs.retyping(given, stored.columns) or None

    def store(self, fresh: Sequence[Input]) -> None:
        request, stored = self.request, self.state.manifest
        request.progress("Reading")
        from holdover.datasets import merging

        admitted = request.admitted
        if admitted is None or stored.columns:
            with self._guarding_stored_values():
                admitted = merging.admit(fresh, request.rule, self.folder, stored)
        if self.only_converts and tuple(admitted.incoming.columns) == stored.columns:
            return
        request.progress(f"Storing {admitted.incoming.count:,} rows")
        manifest, self.inserted, self.updated, self.repeated = merging.merge(
            admitted, self.folder, stored
        )
        manifest = manifest._replace(
            action=request.rule.mode,
            task=self.task.id,
            fingerprint=self.fingerprint,
        )
        self.folder.sync()
        taken = inputs.file_digests(fresh) if request.rule.mode == "append" else []
        with self.task.session.db.write() as tx:
            self._require_active(tx)
            state = dataset_states.advance(tx, self.state, manifest, taken)
        self.state = state
        self.notices += admitted.incoming.notices
        self.notices += inputs.undo_advice(admitted.incoming.notices, request.rule, state.address)

    def compact(self) -> None:
        """A commit of its own, so that the load stands even if the disk has no room for this."""
        from holdover.datasets import compaction

        if not compaction.is_due(self.state.manifest):
            return
        self.request.progress("Compacting")
        try:
            manifest = compaction.compact(self.folder, self.state.manifest)
            self.folder.sync()
            with self.task.session.db.write() as tx:
                dataset_states.put(tx, self.state, manifest, self.state.other)
        except HoldoverError as error:
            self.notices.append(f"The rows are stored, but were not compacted. {error.message}")

    def report(self, *, skipped: bool) -> Loaded:
        return {
            "address": str(self.state.address),
            "task": self.task.id,
            "mode": self.request.rule.mode,
            "rows": self.state.manifest.rows,
            "inserted": self.inserted,
            "updated": self.updated,
            "repeated": self.repeated,
            "skipped": skipped,
            "notices": [self.task.scrubber.text(notice) for notice in self.notices],
        }

    @contextmanager
    def _guarding_stored_values(self) -> Iterator[None]:
        """A refused conversion quotes a stored value, which only the store's key can scrub."""
        try:
            yield
        except InputError:
            if self.state.manifest.rows and any(one.options.types for one in self.request.inputs):
                with self.task.session.db.read() as tx:
                    if masking.lacks_key(tx, self.task.branch):
                        raise InputError(
                            f"The rows, with the types given, do not fit {self.state.address}.",
                            "The reason may quote stored data, so it takes the store's key to see.",
                        ) from None
            raise

    def _require_active(self, tx: Transaction) -> None:
        try:
            self.task.require_active(tx)
        except TaskOverError:
            raise TaskOverError(
                f"Task {self.task.id} was stopped, so its rows were not stored.", "Load them again."
            ) from None
