"""Races that only PostgreSQL allows, each held still at its worst moment."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

import holdover

pytestmark = pytest.mark.postgresql_only


@pytest.fixture
def stalled(store, cluster, sql, until):
    """While a statement's locks are held, gives a way to start calls that run until they wait."""

    def waiting():
        return sql("SELECT count(*) FROM pg_locks WHERE NOT granted")[0][0]

    @contextmanager
    def holding(statement):
        with ThreadPoolExecutor(4) as threads, cluster.connect() as admin, admin.transaction():
            admin.execute(f"SET search_path = {store.partition('schema=')[2]}")
            admin.execute(statement)

            def start(call, *arguments, **options):
                before, future = waiting(), threads.submit(call, *arguments, **options)
                until(lambda: future.done() or waiting() > before)
                return future

            yield start

    return holding


def run_job(address="job/node", **options):
    with holdover.task(address, **options) as ctx:
        return ctx.store.private("cursor", "taskTemplate").get()


def after(change):
    return [edit["after"] for edit in change["edits"]]


def test_a_stop_waits_for_a_write_in_flight_and_history_has_it(hold, stalled):
    with holdover.task("job/node") as ctx:
        cursor = ctx.store.private("cursor", "taskTemplate")
        cursor.set(1)
        with stalled("SELECT 1 FROM slots FOR UPDATE") as start:
            write = start(cursor.set, 2)
            stop = start(hold.stop_task, ctx.task_id)
            assert not stop.done()
        write.result()
    hold.set("job/node", "cursor", 3)
    assert list(map(after, hold.log("job"))) == [[3], [2]]


def test_a_write_does_not_overtake_a_waiting_stop(hold, stalled):
    with holdover.task("job/node") as ctx:
        first, second = (ctx.store.private(name, "taskTemplate") for name in "ab")
        first.set(1)
        second.set(1)
        with stalled("SELECT 1 FROM slots WHERE name = 'a' FOR UPDATE") as start:
            start(first.set, 2)
            start(hold.stop_task, ctx.task_id)
            late = start(second.set, 2)
        assert isinstance(late.exception(), holdover.TaskOverError)
    assert [hold.get("job/node", name) for name in "ab"] == [2, 1]


def test_a_cold_start_records_the_write_that_was_in_flight(hold, stalled):
    with holdover.task("job/node", version="1") as ctx:
        cursor = ctx.store.private("cursor", "taskTemplate")
        cursor.set(1)
        with stalled("SELECT 1 FROM slots FOR UPDATE") as start:
            start(cursor.set, 2)
            bump = start(hold.bump, "job/node", "2")
    hold.undo(bump.result()["change"])
    assert hold.get("job/node", "cursor") == 2


def test_a_clear_sees_the_task_that_was_starting(hold, stalled):
    hold.set("job/node", "cursor", 1, create=True)
    with stalled("LOCK TABLE tasks IN SHARE MODE") as start:
        start(hold.start_task, "job")
        clear = start(hold.clear, "job")
    assert isinstance(clear.exception(), holdover.BlockedError)


def test_a_task_that_starts_during_a_clear_sees_its_result(hold, stalled):
    hold.set("job/node", "cursor", 1, create=True)
    with stalled("SELECT 1 FROM slots FOR UPDATE") as start:
        start(hold.clear, "job")
        job = start(run_job)
    assert job.result() is None


def test_a_first_use_during_a_deletion_makes_the_template_anew(hold, stalled):
    hold.set("job/node", "cursor", 1, create=True)
    with stalled("SELECT 1 FROM slots FOR UPDATE") as start:
        start(hold.delete_template, "job")
        job = start(run_job)
    assert job.result() is None
    assert hold.check()["damage"] == []


def test_the_second_of_two_deletions_finds_no_template(hold, stalled):
    hold.set("job/node", "cursor", 1, create=True)
    with stalled("SELECT 1 FROM slots FOR UPDATE") as start:
        first, second = (start(hold.delete_template, "job") for _ in "12")
    assert first.result()["names"] == 1
    assert isinstance(second.exception(), holdover.NotFoundError)


def test_retention_leaves_alone_a_branch_that_is_being_purged(hold, stalled):
    hold.set("job/node", "cursor", 1, create=True)
    hold.set_setting("retention.history", "0s")
    with holdover.open() as pruner, stalled("SELECT 1 FROM slots FOR UPDATE") as start:
        purge = start(hold.clear, "job", purge=True)
        assert pruner.prune_tasks() == {"tasks": 0, "changes": 0}
    assert purge.result()["removed"] == 1


def test_a_key_is_not_forgotten_under_a_secret_being_sealed_to_it(hold, stalled, monkeypatch):
    monkeypatch.setenv("HOLDOVER_KEY", "a" * 32)
    run_job("old/node", secrets={"A": "first secret"})
    monkeypatch.setenv("HOLDOVER_KEY", "b" * 32)
    with stalled("LOCK TABLE tasks IN SHARE MODE") as start:
        start(run_job, "new/node", secrets={"B": "second secret"})
        start(hold.forget_secrets, "old")
    monkeypatch.setenv("HOLDOVER_KEY", "a" * 32)
    assert hold.info()["key_status"] == "matches"
    assert hold.check()["damage"] == []


def test_one_template_does_not_hold_up_another(hold, stalled):
    hold.set("job/node", "cursor", 1, create=True)
    hold.set("other/node", "cursor", 2, create=True)
    with stalled("SELECT 1 FROM slots WHERE value = '1' FOR UPDATE") as start:
        start(hold.clear, "job")
        assert start(run_job, "other/node").done()


def test_a_copy_does_not_land_on_a_template_made_meanwhile(hold, stalled, new_sqlite_store, store):
    hold.set("job/node", "cursor", 1, create=True)
    hold.delete_template("job")
    with holdover.open(new_sqlite_store()) as source:
        source.set("backup/node", "cursor", 2, create=True)
        with stalled("LOCK TABLE slots IN SHARE MODE") as start:
            start(hold.set, "job/node", "cursor", 3, create=True)
            copy = start(source.copy, store)
    assert "already holds 1 template" in str(copy.exception())


@pytest.mark.parametrize("held", ["a", "b"])
def test_a_block_takes_slots_over_from_a_task_that_is_ending(hold, stalled, held):
    def take_over():
        with holdover.task("job/node") as ctx, ctx.transaction():
            for name in "abc":
                ctx.store.private(name, "taskTemplate").set(3)

    with holdover.task("job/node") as ending:
        for value in (1, 2):
            for name in "cba":
                ending.store.private(name, "taskTemplate").set(value)
        with stalled(f"SELECT 1 FROM history WHERE name = '{held}' FOR UPDATE") as start:
            calls = start(take_over), start(hold.stop_task, ending.task_id)
        for call in calls:
            call.result()
    assert sorted(map(after, hold.log("job"))) == [[2, 2, 2], [3, 3, 3]]
