import gc
import multiprocessing
import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import holdover

pytestmark = pytest.mark.filterwarnings("ignore:.*multi-threaded.*:DeprecationWarning")


def in_fork(work):
    child = multiprocessing.get_context("fork").Process(target=work)
    child.start()
    return child


def exit_codes(children):
    for child in children:
        child.join(30)
        child.kill()
    return [child.exitcode for child in children]


def test_many_processes_can_be_the_first_to_write(hold, spawn_python):
    job = """
        import sys, holdover
        holdover.task
        print(flush=True)
        sys.stdin.readline()
        with holdover.task("job/" + sys.argv[1], secrets={"TOKEN": "a-shared-secret"}) as ctx:
            ctx.store.shared("runs", "taskTemplate").increment()
    """
    jobs = [spawn_python(job, f"node{number % 3}") for number in range(12)]
    for process in jobs:
        process.stdout.readline()
    for process in jobs:
        print(file=process.stdin, flush=True)

    assert [(process.wait(), "Traceback" in process.stderr.read()) for process in jobs] == [
        (0, False)
    ] * 12
    assert hold.get("job/shared", "runs") == 12
    assert [secret["values"] for secret in hold.list_secrets("job")] == [1]


def test_threads_share_one_task_and_lose_nothing(hold):
    with holdover.task("job/node") as ctx, ThreadPoolExecutor(8) as pool:
        count = ctx.store.private("count", "taskTemplate")
        sums = list(pool.map(lambda _: count.increment(), range(400)))

    assert sorted(sums) == list(range(1, 401))
    assert hold.get("job/node", "count") == 400


def test_forked_children_write_for_their_parents_task_and_do_not_end_it(hold):
    with holdover.task("job/node") as ctx:
        count = ctx.store.private("count", "taskTemplate")
        count.set(0)
        children = [in_fork(lambda: [count.increment() for _ in range(25)]) for _ in range(4)]
        assert exit_codes(children) == [0] * 4
        assert count.increment() == 101
        assert hold.list_tasks()[0]["status"] == "running"


def test_a_fork_while_other_threads_use_the_store_works(hold):
    done = threading.Event()
    with holdover.task("job/node") as ctx, ThreadPoolExecutor(2) as pool:
        busy = ctx.store.private("busy", "taskTemplate")
        count = ctx.store.private("count", "taskTemplate")

        def repeat(call):
            while not done.is_set():
                call()

        threads = [pool.submit(repeat, lambda: hold.ls("job")), pool.submit(repeat, busy.get)]
        try:
            codes = [exit_codes([in_fork(count.increment)])[0] for _ in range(40)]
        finally:
            done.set()
        for thread in threads:
            thread.result()

    assert codes == [0] * 40
    assert hold.get("job/node", "count") == 40


def test_a_child_that_outlives_its_parents_connection_loses_no_write(store):
    """A child that trusted the locks it seems to inherit would write to a deleted log."""
    parent_closed, child_wrote = (multiprocessing.get_context("fork").Event() for _ in range(2))
    opened = holdover.open()
    opened.set("job/node", "step", 1, create=True)

    def child():
        opened.set("job/node", "step", 2)
        child_wrote.set()
        parent_closed.wait()
        opened.set("job/node", "step", 3)
        os.kill(os.getpid(), signal.SIGKILL)

    process = in_fork(child)
    child_wrote.wait()
    opened.close()
    parent_closed.set()

    assert exit_codes([process]) == [-signal.SIGKILL]
    with holdover.open() as reopened:
        assert reopened.get("job/node", "step") == 3


def test_a_forked_child_does_not_keep_a_killed_task_alive(hold, spawn_python):
    job = spawn_python("""
        import os, sys, holdover
        with holdover.task("job/node"):
            if os.fork() == 0:
                print(flush=True)
            sys.stdin.read()
    """)
    job.stdout.readline()
    job.kill()
    job.wait()

    hold.clear("job", wait=5)
    assert hold.list_tasks()[0]["status"] == "failed"


@pytest.mark.skipif(not Path("/proc/self/fd").is_dir(), reason="counts descriptors in /proc")
def test_a_long_lived_process_leaks_no_descriptors(hold):
    def run_a_job():
        with holdover.task("job/node") as ctx:
            worker = threading.Thread(target=ctx.store.private("n", "taskTemplate").increment)
            worker.start()
            worker.join()
        gc.collect()
        return len(list(Path("/proc/self/fd").iterdir()))

    counts = [run_a_job() for _ in range(20)]

    assert counts[-1] <= counts[1]
