"""The server crashes, or a connection is cut."""

import itertools
from concurrent.futures import ThreadPoolExecutor

import pytest

import holdover
from holdover.ops.session import Session

pytestmark = pytest.mark.postgresql_only

LEASES = "SELECT pid FROM pg_locks WHERE locktype = 'advisory'"
CUT = "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = 'holdover' AND pid"


@pytest.fixture
def cut(sql, until):
    """Ends the connections that hold leases, or all the others."""

    def end(*, leases):
        chosen = f"{CUT} {'IN' if leases else 'NOT IN'} ({LEASES})"
        assert sql(chosen)
        until(lambda: not sql(chosen))

    return end


def test_a_crash_of_the_server_loses_no_confirmed_write(careless_server, until):
    confirmed = 0

    def job():
        nonlocal confirmed
        with holdover.task("job/node") as ctx:
            cursor = ctx.store.private("cursor", "taskTemplate")
            for count in itertools.count(1):
                cursor.set(count)
                confirmed = count

    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(job)
        until(lambda: confirmed > 200 or running.done())
        careless_server.crash()
    assert isinstance(running.exception(), holdover.StoreError)
    with pytest.raises(holdover.StoreError, match="Cannot reach"):
        careless_server.hold.get("job/node", "cursor")
    careless_server.start()

    assert [task["status"] for task in careless_server.hold.list_tasks()] == ["failed"]
    with holdover.task("job/node", exclusive=True) as ctx:
        assert ctx.store.private("cursor", "taskTemplate").get() in (confirmed, confirmed + 1)
    assert careless_server.hold.check()["damage"] == []


def test_the_servers_defaults_do_not_reach_a_session(careless_server):
    careless_server.hold.set("job/node", "name", 1, create=True)
    expected = {
        "synchronous_commit": "on",
        "transaction_isolation": "read committed",
        "statement_timeout": "0",
        "idle_in_transaction_session_timeout": "0",
        # The server reads these back from the socket. They add up to the 25 seconds of the docs.
        "tcp_keepalives_idle": "10",
        "tcp_keepalives_interval": "5",
        "tcp_keepalives_count": "3",
    }
    with Session().db.write() as tx:
        assert {name: tx.rows(f"SHOW {name}")[0][0] for name in expected} == expected


@pytest.mark.parametrize("call", ["get", "set", "increment"])
def test_a_lost_connection_fails_one_call_and_is_not_retried(store, cut, call):
    with holdover.task("job/node") as ctx:
        slot = ctx.store.private("count", "taskTemplate")
        with ThreadPoolExecutor(4) as threads:  # leaves several connections idle
            list(threads.map(slot.increment, [1] * 20))
        cut(leases=False)
        with pytest.raises(holdover.StoreError, match="was lost"):
            getattr(slot, call)(*[] if call == "get" else [100])
        assert slot.increment() == 21


def test_a_connection_lost_inside_update_lands_nothing(store, cut):
    with holdover.task("job/node") as ctx:
        slot = ctx.store.private("count", "taskTemplate")
        slot.set(1)
        with pytest.raises(holdover.StoreError, match="was lost"):
            slot.update(lambda _: cut(leases=True) or 2)  # a write holds an advisory lock too
        assert slot.get() == 1


def test_a_task_that_lost_its_lock_writes_no_more(hold, cut):
    with holdover.task("job/node") as ctx:
        cursor, new = (ctx.store.private(name, "taskTemplate") for name in ("cursor", "new"))
        cursor.set(1)
        cut(leases=True)
        for write in (lambda: cursor.set(2), lambda: new.set(2), cursor.increment, cursor.delete):
            with pytest.raises(holdover.StoreError, match="can write no more"):
                write()
        assert hold.clear("job")["removed"] == 1
        with pytest.raises(holdover.TaskOverError):
            cursor.set(2)
    assert hold.show_task(ctx.task_id)["status"] == "failed"
    assert hold.get("job/node", "cursor") is None


def test_a_killed_process_frees_its_task(hold, spawn_python):
    job = spawn_python("""
        import holdover
        with holdover.task("job/node"):
            print(flush=True)
            input()
    """)
    job.stdout.readline()
    with pytest.raises(holdover.BlockedError):
        hold.clear("job")
    job.kill()
    hold.clear("job", wait=60)
    assert [task["status"] for task in hold.list_tasks()] == ["failed"]
