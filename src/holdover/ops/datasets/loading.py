"""A task stores rows in a dataset: it skips or merges them, commits, and tidies up."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, NamedTuple, TypeAlias, TypedDict

from holdover.catalog import branches, datasets
from holdover.datasets import inputs
from holdover.datasets.inputs import Input, Rule
from holdover.datasets.skipping.taken_files import Past, Taken, stored_path
from holdover.db.driver import Transaction
from holdover.model import wording
from holdover.model.errors import (
    BlockedError,
    HoldoverError,
    InputError,
    NotFoundError,
    TaskOverError,
)
from holdover.ops import transactions
from holdover.ops.datasets import folders, garbage, states
from holdover.ops.datasets.states import Space, State
from holdover.ops.secrets import masking
from holdover.ops.tasks.active_task import ActiveTask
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
    if loaded["mode"] == "upsert" or loaded["updated"]:
        did.append(f"{loaded['updated']:,} updated")
    if loaded["repeated"]:
        did.append(f"{wording.count(loaded['repeated'], 'repeated key')} (the last row wins)")
    return f"{', '.join(did)}; {total} in all"


class LoadRequest(NamedTuple):
    inputs: Sequence[Input]
    rule: Rule
    force: bool = False
    progress: Progress = quiet
    admitted: "Admitted | None" = None
    """The inputs, if they have already been read as for a dataset with no columns."""


def load(task: ActiveTask, node: str, request: LoadRequest) -> Loaded:
    session = task.session
    space = folders.space_to_write(session)
    dataset_id = _dataset_id(task, node)
    request.progress("Waiting for another load")
    with garbage.leased(session, dataset_id):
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
                garbage.collect(session, space, before)
        elif work.credited:
            transactions.write(session, lambda tx: states.remember(tx, before, work.credited))
    return work.report(skipped=work.state is before)


def not_yet_taken(task: ActiveTask, node: str, files: Sequence[Input]) -> list[Input]:
    """The files that an Append to the node would read, each with its past."""
    with task.session.db.read() as tx:
        state = _state(tx, task, node)
        if state.record is None:
            return inputs.not_yet_taken(files, Rule())[0]
        return _not_yet_taken(tx, state, files, Rule())[0]


def _not_yet_taken(
    tx: Transaction, state: State, given: Sequence[Input], rule: Rule
) -> tuple[list[Input], list[str]]:
    fresh, notices = inputs.not_yet_taken(given, rule, partial(datasets.has_taken, tx, state.loads))
    if rule.mode != "append" or not any(one.path for one in fresh):
        return fresh, notices
    unplaced = datasets.taken_unplaced(tx, state.loads)

    def with_past(one: Input) -> Input:
        if not (one.path and one.digest):
            return one
        family = Taken(one.digest, one.path).family
        rows = datasets.taken_near(tx, state.loads, family, stored_path(one.path))
        return one._replace(past=Past(tuple(Taken.from_row(*row) for row in rows), unplaced))

    return list(map(with_past, fresh)), notices


def _dataset_id(task: ActiveTask, node: str) -> int:
    def create(tx: Transaction) -> int:
        _state(tx, task, node, lock=True)
        return datasets.ensure(tx, task.branch, node).id

    with task.session.db.read() as tx:
        state = _state(tx, task, node)
    return state.id if state.record else transactions.write(task.session, create)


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
    return states.locate(tx, task.branch, node)


class _Load:
    """The work on one leased dataset."""

    def __init__(self, task: ActiveTask, space: Space, state: State, request: LoadRequest) -> None:
        self.task, self.state, self.request = task, state, request
        self.folder = state.folder(space)
        self.fingerprint = inputs.fingerprint(request.inputs, request.rule)
        self.credited = [file for one in request.inputs for file in one.stands_for]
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
        if any(datasets.has_taken(tx, self.state.loads, file.digest) for file in self.credited):
            raise BlockedError(
                f"Another task has appended the same files to {self.state.address} meanwhile, "
                "so nothing was stored.",
                "Run it again.",
            )
        if inputs.is_unchanged(given, rule, stored.fingerprint):
            self.notices = [f"Skipped {inputs.origin(given)}: unchanged since the last load."]
            return None
        fresh, self.notices = _not_yet_taken(tx, self.state, given, rule)
        self.only_converts = not fresh
        return fresh or inputs.retyping(given, stored.columns) or None

    def store(self, fresh: Sequence[Input]) -> None:
        request, stored = self.request, self.state.manifest
        request.progress("Reading")
        from holdover.datasets import merging
        from holdover.datasets.storage import parts

        admitted = request.admitted
        if admitted is None or stored.columns:
            try:
                admitted = self._admit(fresh)
            except InputError:
                if self._may_quote_secret():
                    raise InputError(
                        f"The rows, with the types given, do not fit {self.state.address}.",
                        "The reason may quote stored data, so it takes the store's key to see.",
                    ) from None
                raise
        if self.only_converts and tuple(admitted.incoming.columns) == stored.columns:
            return
        request.progress(f"Storing {admitted.incoming.count:,} rows")
        with parts.reading(self.folder.address):
            merged = merging.merge(admitted, self.folder, stored)
        manifest, self.inserted, self.updated, self.repeated, taken, notices = merged
        manifest = manifest._replace(
            action=request.rule.mode, task=self.task.id, fingerprint=self.fingerprint
        )
        self.folder.sync()

        def advance(tx: Transaction) -> State:
            try:
                self.task.require_active(tx)
            except TaskOverError:
                raise TaskOverError(
                    f"Task {self.task.id} was stopped, so its rows were not stored.",
                    "Load them again.",
                ) from None
            return states.advance(tx, self.state, manifest, [*taken, *self.credited])

        self.state = transactions.write(self.task.session, advance)
        self.notices += [*notices, *admitted.incoming.notices]
        if admitted.incoming.has_doubts and request.rule.mode != "replace":
            undo = f"holdover dataset undo {self.state.address}"
            self.notices.append(f"To read it another way, first run `{undo}`.")

    def _admit(self, fresh: Sequence[Input]) -> "Admitted":
        """A growing file's last line may be unreadable only because it is not finished yet."""
        from holdover.datasets import merging
        from holdover.datasets.skipping import grown_files

        place = self.request.rule, self.folder, self.state.manifest
        try:
            return merging.admit(fresh, *place)
        except InputError:
            for one in fresh:
                one.require_unchanged()
            cuts = [grown_files.without_open_line(one) if one.past.files else None for one in fresh]
            if not any(cuts):
                raise
        self.fingerprint = None
        self.notices += [
            f"The last line of {cut.label} has no end and does not fit yet, so it waits for the "
            "next load."
            for cut in filter(None, cuts)
        ]
        return merging.admit([cut or one for cut, one in zip(cuts, fresh, strict=True)], *place)

    def _may_quote_secret(self) -> bool:
        """A refused conversion quotes a stored value, which only the store's key can scrub."""
        if not (self.state.manifest.rows and any(one.options.types for one in self.request.inputs)):
            return False
        with self.task.session.db.read() as tx:
            return masking.lacks_key(tx, self.task.branch)

    def compact(self) -> None:
        """A commit of its own, so that the load stands even if the disk has no room for this."""
        from holdover.datasets.storage import parts

        if not parts.needs_compaction(self.state.manifest):
            return
        self.request.progress("Compacting")
        try:
            with parts.reading(self.folder.address):
                manifest = parts.compact(self.folder, self.state.manifest)
            self.folder.sync()
            transactions.write(
                self.task.session, lambda tx: states.put(tx, self.state, manifest, self.state.other)
            )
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
