"""Random saves, merges, clears, tasks and writes, checked against a few dicts.

In the model a box is a dict. A cold start gives the node new dicts, and a task keeps the ones that
it began with.
"""

import itertools
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass, field
from pathlib import Path

import pytest
import tomli_w
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

import holdover

BRANCHES = st.sampled_from(["main", "dev"])
NODES = st.sampled_from(["a", "ab"])
BOXES = st.sampled_from(["a", "a:config", "ab", "shared"])
NAMES = st.sampled_from(["x", "y"])
VALUES = st.none() | st.integers(0, 99)
PROGRAMS = st.sampled_from(
    [
        {"kind": "service", "version": "1"},
        {"kind": "service", "version": "1", "label": "renamed"},
        {"kind": "service", "version": "2"},
        {"kind": "logic", "code": "return 1"},
        {"kind": "logic", "code": "return 2"},
    ]
)
WAYS_TO_SAVE = st.sampled_from(["plain", "plain", "plain", "carry", "dry run"])
DELETE = "delete"


@dataclass
class Branch:
    nodes: dict = field(default_factory=dict)
    base: dict = field(default_factory=dict)
    boxes: dict = field(default_factory=lambda: {"shared": {}})

    def restarted_by(self, nodes):
        def program(node):
            return node["kind"], node.get("version")

        return [n for n in nodes if n in self.nodes and program(nodes[n]) != program(self.nodes[n])]

    def save(self, nodes, carried=()):
        cold = {*self.restarted_by(nodes), *(nodes.keys() ^ self.nodes.keys())}
        for node, box in [(node, node + end) for node in cold for end in ("", ":config")]:
            old = self.boxes.pop(box, {})
            if node in nodes:
                self.boxes[box] = dict(old) if node in carried else {}
        self.nodes = dict(nodes)


@dataclass
class Task:
    branch: str
    context: holdover.TaskContext
    stack: ExitStack
    boxes: dict
    has_looked: bool = False  # a task finds its boxes when it first uses them, maybe after a save


def refused(error):
    return pytest.raises(error) if error else nullcontext()


class Store(RuleBasedStateMachine):
    def __init__(self, hold, template):
        super().__init__()
        self.hold, self.template = hold, template
        self.branches, self.tasks = {"main": Branch()}, []

    def address(self, branch, box=None):
        return f"{self.template}@{branch}" + (f"/{box}" if box else "")

    def missing(self, branch, box="shared"):
        found = branch in self.branches and box in self.branches[branch].boxes
        return None if found else holdover.NotFoundError

    def busy(self, branch):
        return holdover.BlockedError if any(task.branch == branch for task in self.tasks) else None

    def save_nodes(self, branch, nodes, carry=False, dry_run=False):
        Path("t.toml").write_text(tomli_w.dumps({"name": self.template, "nodes": nodes}))
        carried = self.branches[branch].restarted_by(nodes) if carry else []
        error = self.busy(branch) if carried and not dry_run else None
        with refused(error):
            self.hold.save_template("t.toml", branch=branch, carry=carried, dry_run=dry_run)
        if not (error or dry_run):
            self.branches[branch].save(nodes, carried)

    @initialize(a=PROGRAMS, ab=PROGRAMS)
    def begin(self, a, ab):
        self.save_nodes("main", {"a": a, "ab": ab})
        for box in self.branches["main"].boxes:
            self.set("main", box, "x", 1)

    @rule(branch=BRANCHES, node=NODES, program=PROGRAMS | st.none(), how=WAYS_TO_SAVE)
    def save(self, branch, node, program, how):
        branch = branch if branch in self.branches else "main"
        nodes = {n: p for n, p in (self.branches[branch].nodes | {node: program}).items() if p}
        self.save_nodes(branch, nodes, carry=how == "carry", dry_run=how == "dry run")

    @precondition(lambda self: "dev" not in self.branches)
    @rule()
    def create_branch(self):
        self.hold.create_branch(self.address("dev"))
        self.branches["dev"] = Branch(base=self.branches["main"].nodes)
        self.branches["dev"].save(self.branches["main"].nodes)

    @rule(ours=st.tuples(NODES, PROGRAMS | st.none()), theirs=st.tuples(NODES, PROGRAMS))
    def merge_after_both_sides_changed(self, ours, theirs):
        if "dev" not in self.branches:
            self.create_branch()
        self.save("main", *ours, how="plain")
        self.save("dev", *theirs, how="plain")
        self.end_branch(discard=False)

    @precondition(lambda self: "dev" in self.branches)
    @rule(discard=st.sampled_from([False, False, True]))
    def end_branch(self, discard):
        main, dev = self.branches["main"], self.branches["dev"]
        error, merged = self.busy("dev"), dict(main.nodes)
        for node in () if discard else ("a", "ab"):
            base, ours, theirs = (nodes.get(node) for nodes in (dev.base, main.nodes, dev.nodes))
            if ours == base:
                merged[node] = theirs
            elif theirs not in (base, ours):
                error = error or holdover.MergeConflictError
        with refused(error):
            (self.hold.discard_branch if discard else self.hold.merge_branch)(self.address("dev"))
        if not error:
            main.save({node: program for node, program in merged.items() if program})
            del self.branches["dev"]

    @rule(branch=BRANCHES, box=BOXES, name=NAMES, value=VALUES | st.just(DELETE))
    def set(self, branch, box, name, value):
        error = self.missing(branch, box) or self.busy(branch)
        with refused(error):
            if value == DELETE:
                self.hold.rm(self.address(branch, box), name)
                self.branches[branch].boxes[box].pop(name, None)
            else:
                self.hold.set(self.address(branch, box), name, value)
                self.branches[branch].boxes[box][name] = value

    @rule(branch=BRANCHES, at=BOXES | st.none(), undo=st.booleans())
    def clear(self, branch, at, undo):
        error = self.missing(branch, at or "shared") or self.busy(branch)
        with refused(error):
            change = self.hold.clear(self.address(branch, at))["change"]
        if not error and undo and change:
            self.hold.undo(change)
        elif not error:
            for box, slots in self.branches[branch].boxes.items():
                if at in (None, box, box.partition(":")[0]):
                    slots.clear()

    @precondition(lambda self: len(self.tasks) < 3)
    @rule(branch=BRANCHES, node=NODES)
    def start(self, branch, node):
        stack = ExitStack()
        with refused(self.missing(branch, node)):
            context = stack.enter_context(holdover.task(self.address(branch, node)))
            kept = self.branches[branch].boxes
            boxes = {
                ("private", "taskTemplate"): kept[node],
                ("shared", "taskTemplate"): kept["shared"],
                ("private", "task"): {},
                ("shared", "task"): {},
            }
            self.tasks.append(Task(branch, context, stack, boxes))

    @precondition(lambda self: self.tasks)
    @rule(
        data=st.data(),
        name=NAMES,
        values=st.lists(VALUES | st.just(DELETE), min_size=1, max_size=3),
    )
    def write(self, data, name, values):
        task = self.tasks[data.draw(st.integers(0, len(self.tasks) - 1))]
        verb, binding = data.draw(st.sampled_from(list(task.boxes)))
        slot, box = getattr(task.context.store, verb)(name, binding), task.boxes[verb, binding]
        task.has_looked = True
        for value in values:
            if value == DELETE:
                slot.delete()
                box.pop(name, None)
            else:
                slot.set(value)
                box[name] = value

    @precondition(lambda self: len(self.tasks) < 3)
    @rule(node=NODES, program=PROGRAMS | st.none())
    def save_under_a_task(self, node, program):
        self.start("main", node)
        self.save("main", node, program, how="plain")

    @precondition(lambda self: self.tasks)
    @rule(which=st.sampled_from([0, -1]), from_outside=st.booleans())
    def end(self, which, from_outside):
        self.tasks[which].has_looked = True
        self.each_task_sees_the_boxes_that_it_began_with()
        task = self.tasks.pop(which)
        if from_outside:
            self.hold.stop_task(task.context.task_id)
            with pytest.raises(holdover.TaskOverError):
                task.context.store.shared("x", "taskTemplate").set("too late")
        task.stack.close()

    @invariant()
    def outsiders_see_the_models_boxes(self):
        for name, branch in self.branches.items():
            shown = {
                box["address"].partition("/")[2]: {s["name"]: s["value"] for s in box["slots"]}
                for box in self.hold.ls(self.address(name))["boxes"]
                if box["slots"]
            }
            assert shown == {box: slots for box, slots in branch.boxes.items() if slots}

    @invariant()
    def each_task_sees_the_boxes_that_it_began_with(self):
        for task in filter(lambda task: task.has_looked, self.tasks):
            for (verb, binding), box in task.boxes.items():
                for name in ("x", "y"):
                    assert getattr(task.context.store, verb)(name, binding).get() == box.get(name)

    def teardown(self):
        for task in self.tasks:
            task.stack.close()


def test_the_store_behaves_as_the_model_does(hold):
    templates = (f"t{number}" for number in itertools.count())
    run_state_machine_as_test(
        lambda: Store(hold, next(templates)),
        settings=settings(max_examples=60, stateful_step_count=40),
    )
