"""A node's slots: who can read them, how long they live, and the atomic operations."""

from pathlib import Path

import pytest

import holdover
from holdover.model.addresses import Address
from holdover.ops.session import Session
from holdover.ops.tasks import starting

BINDINGS = ("task", "taskTemplate")


@pytest.fixture
def task(mail):
    """A task of `mail` that can act as any of its nodes, as a run does."""
    session = Session()
    with starting.start(session, Address("mail"), origin="test") as started:
        yield started
    session.close()


@pytest.fixture
def slot(store):
    with holdover.task("job/step") as ctx:
        yield ctx.store.private("n", "taskTemplate")


@pytest.mark.parametrize("binding", BINDINGS)
def test_a_private_slot_is_seen_by_its_node_alone(task, binding):
    task.store("receiver").private("n", binding).set(1)
    assert task.store("receiver").private("n", binding).get() == 1
    assert task.store("forward").private("n", binding).get() is None
    assert task.store("receiver").shared("n", binding).get() is None


@pytest.mark.parametrize("binding", BINDINGS)
def test_a_shared_slot_is_seen_by_every_node(task, binding):
    task.store("receiver").shared("n", binding).set(1)
    assert task.store("forward").shared("n", binding).get() == 1
    assert task.store("receiver").private("n", binding).get() is None


@pytest.mark.parametrize("binding", BINDINGS)
def test_the_configuration_has_a_private_box_of_its_own_and_shared_is_the_bridge(task, binding):
    node, configuration = task.store("receiver"), task.store("receiver", configuration=True)
    node.private("n", binding).set("node")
    configuration.private("n", binding).set("configuration")
    configuration.shared("n", binding).set("both")
    assert node.private("n", binding).get() == "node"
    assert configuration.private("n", binding).get() == "configuration"
    assert node.shared("n", binding).get() == "both"


@pytest.mark.parametrize("verb", ["private", "shared"])
def test_only_the_template_binding_outlives_the_task_and_the_default_forgets(store, verb):
    with holdover.task("job/step") as ctx:
        getattr(ctx.store, verb)("n").set("forgotten")
        getattr(ctx.store, verb)("n", "taskTemplate").set("kept")
        assert getattr(ctx.store, verb)("n", "task").get() == "forgotten"
    with holdover.task("job/step") as ctx:
        assert getattr(ctx.store, verb)("n").get() is None
        assert getattr(ctx.store, verb)("n", "taskTemplate").get() == "kept"


def test_templates_share_nothing(store):
    with holdover.task("one/step") as one, holdover.task("two/step") as two:
        one.store.shared("n", "taskTemplate").set(1)
        assert two.store.shared("n", "taskTemplate").get() is None


def test_two_runs_share_the_templates_slots_and_the_last_write_wins(store):
    with holdover.task("job/step") as first, holdover.task("job/step") as second:
        mine, theirs = (ctx.store.private("n", "taskTemplate") for ctx in (first, second))
        for writer, reader, value in [(mine, theirs, 1), (theirs, mine, 2), (mine, theirs, 3)]:
            writer.set(value)
            assert reader.get() == value
        first.store.private("own").set(1)
        assert second.store.private("own").get() is None


def test_a_read_sees_the_latest_write_of_another_process(slot, spawn_python):
    slot.set(1)
    assert slot.get() == 1
    writer = spawn_python("""
        import holdover
        with holdover.task("job/step") as ctx:
            ctx.store.private("n", "taskTemplate").set(2)
    """)
    assert writer.wait() == 0
    assert slot.get() == 2


def test_asking_for_a_slot_does_not_touch_the_store(task, monkeypatch):
    with monkeypatch.context() as patch:
        for way_in in ("read", "write"):
            patch.setattr(task.session.db, way_in, lambda **_: pytest.fail("It did I/O."))
        slot = task.store("receiver").private("uid", "taskTemplate")
        task.store("receiver").shared("other")
    assert slot.get() == 41


def test_unset_and_null_read_the_same_but_only_delete_gives_the_name_back(slot, held):
    assert slot.get() is None
    slot.set(None)
    assert slot.get() is None
    assert held("job") == {"job/step": {"n": None}}
    slot.delete()
    slot.delete()
    assert held("job") == {}


@pytest.mark.parametrize("name", ["lastuid", " lastUid", "a/b:c@d", "[/]", "😀", "a\0b", "%", "'"])
def test_a_name_is_free_text_and_a_misspelling_is_another_slot(store, held, name):
    with holdover.task("job/step") as ctx:
        ctx.store.private("lastUid", "taskTemplate").set(1)
        assert ctx.store.private(name, "taskTemplate").get() is None
        ctx.store.private(name, "taskTemplate").set(2)
    assert held("job") == {"job/step": {"lastUid": 1, name: 2}}


def test_a_misspelt_binding_is_refused(task):
    with pytest.raises(holdover.InputError, match="taskTemplate"):
        task.store("receiver").private("n", "template")


def test_changing_a_value_that_was_read_or_written_does_not_change_the_slot(slot):
    value = [1]
    slot.set(value)
    value.append(2)
    slot.get().append(3)
    assert slot.get() == [1]


@pytest.mark.parametrize("ending", ["finished", "stopped"])
@pytest.mark.parametrize("binding", BINDINGS)
def test_a_slot_refuses_everything_once_its_task_has_ended(hold, ending, binding):
    def check():
        for call in (slot.get, slot.delete, slot.increment, lambda: slot.set(2)):
            with pytest.raises(holdover.TaskOverError):
                call()
        assert ctx.terminated

    with holdover.task("job/step") as ctx:
        slot = ctx.store.private("n", binding)
        slot.set(1)
        assert not ctx.terminated
        if ending == "stopped":
            hold.stop_task(ctx.task_id)
            check()
    check()
    assert hold.get("job/step" if binding != "task" else f"task:{ctx.task_id}/step", "n") == 1


def test_writes_before_a_failure_stay(hold):
    def job():
        with holdover.task("job/step") as ctx:
            ctx.store.private("n", "taskTemplate").set(1)
            Path("missing").read_text()

    with pytest.raises(FileNotFoundError):
        job()
    assert hold.get("job/step", "n") == 1


def test_update_calls_its_function_once_and_returns_the_new_value(slot):
    seen = []
    assert slot.update(lambda old: seen.append(old) or [1]) == [1]
    assert slot.update(lambda old: seen.append(old) or [*old, 2]) == [1, 2]
    assert seen == [None, [1]]


@pytest.mark.parametrize(
    ("change", "error"),
    [(lambda _: 1 / 0, ZeroDivisionError), (lambda _: {1}, holdover.NotStorableError)],
)
def test_an_update_that_fails_leaves_the_old_value(slot, change, error):
    slot.set(1)
    with pytest.raises(error):
        slot.update(change)
    assert slot.increment() == 2


def test_a_write_from_inside_an_update_is_refused_rather_than_deadlocking(slot):
    slot.set(1)
    with pytest.raises(holdover.InputError, match="inside update"):
        slot.update(lambda _: slot.set(2))
    assert slot.get() == 1


def test_increment_starts_at_zero_and_is_exact(slot):
    assert [slot.increment(), slot.increment(-3), slot.increment(2**64)] == [1, -2, 2**64 - 2]


@pytest.mark.parametrize(
    ("stored", "by"),
    [("1", 1), (True, 1), (1, "1"), (1, True), (1, float("nan")), (2**64 + 1, 0.5), (0.5, 10**400)],
)
def test_increment_refuses_a_sum_that_is_no_exact_number(slot, stored, by):
    slot.set(stored)
    with pytest.raises(holdover.InputError):
        slot.increment(by)
    assert slot.get() == stored


def test_four_processes_lose_none_of_fifty_increments_each(hold, spawn_python):
    code = """
        import holdover
        with holdover.task("job/step") as ctx:
            print("ready", flush=True)
            input()
            for _ in range(50):
                ctx.store.private("n", "taskTemplate").increment()
    """
    workers = [spawn_python(code) for _ in range(4)]
    assert [worker.stdout.readline() for worker in workers] == ["ready\n"] * 4
    for worker in workers:
        print(file=worker.stdin, flush=True)
    assert [worker.wait() for worker in workers] == [0] * 4
    assert hold.get("job/step", "n") == 200


def test_compare_and_set_compares_as_json_does(slot):
    assert slot.compare_and_set(None, 1)
    assert not slot.compare_and_set(None, 2)
    assert not slot.compare_and_set(True, 2)
    assert slot.compare_and_set(1.0, {"a": 1, "b": 2})
    assert slot.compare_and_set({"b": 2, "a": 1}, "done")
    assert slot.get() == "done"


@pytest.mark.parametrize(
    "value", [[1, 2], [1] * 200, {"a": "b" * 300}, [[1], 2**999], {"a": [1.0, True] * 50}]
)
def test_changing_what_was_read_changes_no_later_read(value, hold):
    with holdover.task("job/node") as ctx:
        slot = ctx.store.private("seen", "taskTemplate")
        slot.set(value)
        for _ in range(4):
            read = slot.get()
            assert repr(read) == repr(value)
            for part in (*(read.values() if isinstance(read, dict) else read), read):
                if isinstance(part, (list, dict)):
                    part.clear()
        slot.set("another" * 50)
        assert slot.get() == "another" * 50
