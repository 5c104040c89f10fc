"""A task stores rows in datasets: it prepares each load, commits them as one, and tidies up."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING, NamedTuple, TypeAlias, TypedDict

from holdover.catalog import branches, datasets
from holdover.catalog.dataset_history import Tally
from holdover.datasets import inputs
from holdover.datasets.inputs import Input, Rule
from holdover.datasets.skipping.taken_files import Past, Taken, stored_path
from holdover.datasets.storage.manifest import Manifest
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
    return load_together(task, [(node, request)])[0]


def load_together(
    task: ActiveTask,
    requests: Sequence[tuple[str, LoadRequest]],
    beside: transactions.Work[None] | None = None,
) -> list[Loaded]:
    """Make the loads, in order, and do the work `beside` them, in one commit or not at all."""
    session = task.session
    with ExitStack() as leases:
        drafts = _lease(task, requests, leases)
        loads = [_Load(drafts[node], request) for node, request in requests]

        def commit(tx: Transaction) -> list[State]:
            try:
                task.require_active(tx)
            except TaskOverError:
                if not drafts:
                    raise
                raise TaskOverError(
                    f"Task {task.id} was stopped, so its rows were not stored.", "Load them again."
                ) from None
            if beside:
                beside(tx)
            return [draft.commit(tx) for draft in drafts.values()]

        try:
            for one in loads:
                one.prepare()
            if beside or any(draft.is_changed or draft.taken for draft in drafts.values()):
                committed = transactions.write(session, commit)
                for (node, draft), state in zip(drafts.items(), committed, strict=True):
                    task.last_loaded[node] = state
                    draft.compact(state)
        finally:
            for draft in drafts.values():
                if draft.may_have_garbage:
                    garbage.collect(session, draft.space, draft.before)
    return [one.report() for one in loads]


def _lease(
    task: ActiveTask, requests: Sequence[tuple[str, LoadRequest]], leases: ExitStack
) -> dict[str, "_Draft"]:
    """In order of id, so that no two commits wait for each other."""
    if not requests:
        return {}
    session = task.session
    ids = {node: _dataset_id(task, node) for node in dict(requests)}
    nodes = sorted(ids, key=ids.__getitem__)
    requests[0][1].progress("Waiting for another load")
    for node in nodes:
        leases.enter_context(garbage.leased(session, ids[node]))
    with session.db.read() as tx:
        space = folders.find_space(session, tx)
        found = {node: _state(tx, task, node) for node in nodes}
    if space and all(state.record and state.id == ids[node] for node, state in found.items()):
        folders.make(space)
        return {node: _Draft(task, space, state) for node, state in found.items()}
    # A dataset was deleted, and perhaps made again, since its id was read.
    leases.close()
    task.last_loaded.clear()
    return _lease(task, requests, leases)


def not_yet_taken(task: ActiveTask, node: str, files: Sequence[Input]) -> list[Input]:
    """The files that an Append to the node would read, each with its past."""
    with task.session.db.read() as tx:
        state = _state(tx, task, node)
        if state.record is None:
            return inputs.not_yet_taken(files, Rule())[0]
        return _not_yet_taken(tx, state.loads, files, Rule())[0]


def _not_yet_taken(
    tx: Transaction,
    loads: datasets.Span,
    given: Sequence[Input],
    rule: Rule,
    uncommitted: Sequence[Taken] = (),
) -> tuple[list[Input], list[str]]:
    def was_taken(digest: str) -> bool:
        is_uncommitted = any(file.digest == digest for file in uncommitted)
        return is_uncommitted or datasets.has_taken(tx, loads, digest)

    fresh, notices = inputs.not_yet_taken(given, rule, was_taken)
    if rule.mode != "append" or not any(one.path for one in fresh):
        return fresh, notices
    unplaced = datasets.taken_unplaced(tx, loads)

    def with_past(one: Input) -> Input:
        if not (one.path and one.digest):
            return one
        family = Taken(one.digest, one.path).family
        rows = datasets.taken_near(tx, loads, family, stored_path(one.path))
        near = [file for file in reversed(uncommitted) if file.family == family]
        near += [Taken.from_row(*row) for row in rows]
        return one._replace(past=Past(tuple(near), unplaced))

    return list(map(with_past, fresh)), notices


def _dataset_id(task: ActiveTask, node: str) -> int:
    """The dataset is made if need be, and before it the place for its files."""

    def create(tx: Transaction) -> int:
        _state(tx, task, node, lock=True)
        return datasets.ensure(tx, task.branch, node).id

    if seen := task.last_loaded.get(node):
        return seen.id
    folders.space_to_write(task.session)
    with task.session.db.read() as tx:
        record = datasets.find(tx, task.branch, node)
    return record.id if record else transactions.write(task.session, create)


def _state(tx: Transaction, task: ActiveTask, node: str, *, lock: bool = False) -> State:
    """The node's dataset, unless a save has removed the node that the task began with."""
    if lock:
        branches.lock(tx, task.branch)
    began_with = boxes.at_revision(tx, task.task, node, "private")
    if began_with and began_with not in boxes.current(tx, task.branch, node):
        raise NotFoundError(
            f"{task.branch.address}/{node} was removed after task {task.id} began, "
            "and its dataset with it.",
            "Run the template as it is now.",
        )
    return states.locate(tx, task.branch, node, task.last_loaded.get(node))


class _Draft:
    """A leased dataset as its prepared loads leave it: their files are written, not in force."""

    def __init__(self, task: ActiveTask, space: Space, state: State) -> None:
        self.task, self.space, self.before = task, space, state
        self.folder = state.folder(space)
        self.pager = task.pagers.get(state.id) if state.manifest.task == task.id else None
        """Only for a run of loads: a single one would not repay the index of keys."""
        if not (self.pager and state.manifest.pages):
            self.folder.require(state.manifest.parts)
        self.manifest = state.manifest
        self.taken: list[Taken] = []
        self.loads: list[_Load] = []
        """Those that have changed it."""
        self.is_replaced = self.may_have_garbage = False

    @property
    def is_changed(self) -> bool:
        return bool(self.loads)

    @property
    def kept_loads(self) -> datasets.Span:
        """The committed loads whose rows it still has."""
        span = self.before.loads
        return span._replace(first=span.last + 1) if self.is_replaced else span

    def add(self, load: "_Load", manifest: Manifest, taken: Sequence[Taken]) -> None:
        mode = load.request.rule.mode
        if mode == "replace":
            self.is_replaced, self.taken = True, []
        action = "replace" if self.is_replaced else mode
        if manifest.parts != self.manifest.parts:
            self.folder.sync()
        self.manifest = manifest._replace(action=action, task=self.task.id)
        self.taken += taken
        self.loads.append(load)

    def commit(self, tx: Transaction) -> State:
        if self.is_changed:
            return states.advance(
                tx, self.before, self.manifest, self.taken, self._tally(), self.task.task
            )
        states.remember(tx, self.before, self.taken)
        return self.before

    def _tally(self) -> Tally:
        source = inputs.origin([one for load in self.loads for one in load.fresh])
        return Tally(
            wording.literal(self.task.scrubber.text(source)),
            sum(load.inserted for load in self.loads),
            sum(load.updated for load in self.loads),
        )

    def compact(self, state: State) -> None:
        """A commit of its own, so that the loads stand even if the disk has no room for this."""
        if not self.is_changed:
            return
        from holdover.datasets.storage import parts

        if not parts.needs_compaction(state.manifest):
            return
        last = self.loads[-1]
        last.request.progress("Compacting")
        self.may_have_garbage = True
        try:
            with parts.reading(self.folder.address):
                manifest = parts.compact(self.folder, state.manifest)
            self.folder.sync()
            transactions.write(self.task.session, lambda tx: states.put(tx, state, manifest))
            if self.pager:
                self.pager.follow(state.manifest, manifest)
        except HoldoverError as error:
            last.notices.append(f"The rows are stored, but were not compacted. {error.message}")


class _Load:
    """One request's work on a draft."""

    def __init__(self, draft: _Draft, request: LoadRequest) -> None:
        self.task, self.draft, self.request = draft.task, draft, request
        self.address = draft.before.address
        self.fingerprint = inputs.fingerprint(request.inputs, request.rule)
        self.credited = [file for one in request.inputs for file in one.stands_for]
        self.notices: list[str] = []
        self.fresh: Sequence[Input] = ()
        self.only_converts = False
        self.is_skipped = True
        self.rows = self.inserted = self.updated = self.repeated = 0

    def prepare(self) -> None:
        fresh: Sequence[Input] | None = self.request.inputs
        is_new = fresh and not (self.credited or any(one.digest for one in fresh))
        if not (is_new or self.request.force):
            with self.task.session.db.read() as tx:
                fresh = self._select(tx)
        if fresh is None:
            self.draft.taken += self.credited
        else:
            self.fresh = fresh
            self._store(fresh)
        self.rows = self.draft.manifest.rows

    def _select(self, tx: Transaction) -> Sequence[Input] | None:
        """The inputs to read, or None to skip the load."""
        given, rule, stored = self.request.inputs, self.request.rule, self.draft.manifest
        if not given:
            return given if rule.mode == "replace" else None
        loads = self.draft.kept_loads
        if any(datasets.has_taken(tx, loads, file.digest) for file in self.credited):
            raise BlockedError(
                f"Another task has appended the same files to {self.address} meanwhile, "
                "so nothing was stored.",
                "Run it again.",
            )
        if inputs.is_unchanged(given, rule, stored.fingerprint):
            self.notices = [f"Skipped {inputs.origin(given)}: unchanged since the last load."]
            return None
        fresh, self.notices = _not_yet_taken(tx, loads, given, rule, self.draft.taken)
        self.only_converts = not fresh
        return fresh or inputs.retyping(given, stored.columns) or None

    def _store(self, fresh: Sequence[Input]) -> None:
        request, draft, stored = self.request, self.draft, self.draft.manifest
        request.progress("Reading")
        from holdover.datasets import merging
        from holdover.datasets.paging import Pager
        from holdover.datasets.storage import parts

        had_garbage, draft.may_have_garbage = draft.may_have_garbage, True
        admitted = request.admitted
        if admitted is None or stored.columns:
            try:
                admitted = self._admit(fresh)
            except InputError:
                if self._may_quote_secret():
                    raise InputError(
                        f"The rows, with the types given, do not fit {self.address}.",
                        "The reason may quote stored data, so it takes the store's key to see.",
                    ) from None
                raise
        if self.only_converts and tuple(admitted.incoming.columns) == stored.columns:
            return
        request.progress(f"Storing {admitted.incoming.count:,} rows")
        with parts.reading(draft.folder.address):
            merged = merging.merge(admitted, draft.folder, stored, draft.pager)
        manifest, self.inserted, self.updated, self.repeated, taken, notices = merged
        draft.may_have_garbage = had_garbage or not manifest.pages
        self.task.pagers.setdefault(draft.before.id, Pager())
        draft.add(self, manifest._replace(fingerprint=self.fingerprint), [*taken, *self.credited])
        self.is_skipped = False
        self.notices += [*notices, *admitted.incoming.notices]
        if admitted.incoming.has_doubts and request.rule.mode != "replace":
            undo = f"holdover dataset undo {self.address}"
            self.notices.append(f"To read it another way, first run `{undo}`.")

    def _admit(self, fresh: Sequence[Input]) -> "Admitted":
        """A growing file's last line may be unreadable only because it is not finished yet."""
        from holdover.datasets import merging
        from holdover.datasets.skipping import grown_files

        place = self.request.rule, self.draft.folder, self.draft.manifest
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
        if not (self.draft.manifest.rows and any(one.options.types for one in self.request.inputs)):
            return False
        with self.task.session.db.read() as tx:
            return masking.lacks_key(tx, self.task.branch)

    def report(self) -> Loaded:
        return {
            "address": str(self.address),
            "task": self.task.id,
            "mode": self.request.rule.mode,
            "rows": self.rows,
            "inserted": self.inserted,
            "updated": self.updated,
            "repeated": self.repeated,
            "skipped": self.is_skipped,
            "notices": [self.task.scrubber.text(notice) for notice in self.notices],
        }
