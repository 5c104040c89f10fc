"""Ending a live run from outside."""

import os
import signal
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")

STARTED = "open('started', 'w').close()"
STUCK = {
    "sleeping service": {
        "handler": f"import time\ndef handler(ctx):\n    {STARTED}\n    time.sleep(600)\n"
    },
    "spinning script": {"code": f"{STARTED}\nwhile True:\n    pass"},
    "script in a thread": {
        "code": f"import asyncio, time\n{STARTED}\nawait asyncio.to_thread(time.sleep, 600)"
    },
    "long retry": {"code": f"{STARTED}\ncontext.retry(600_000)"},
    "slow import": {"handler": f"import time\n{STARTED}\ntime.sleep(600)\n"},
}


@pytest.mark.parametrize("way", ["SIGINT", "SIGTERM", "task stop"])
def test_a_stopped_run_sums_up_and_loses_nothing(hold, template, numbers, seen, spawn, until, way):
    path = template(source=numbers(10**9), sink=seen.node("source"))
    run = spawn("holdover", "run", path)
    until(lambda: len(seen()) > 5)
    if way == "task stop":
        hold.stop_task(1)
    else:
        run.send_signal(getattr(signal, way))
    shown, notices = run.communicate()
    assert run.returncode == (130 if way == "SIGINT" else 143)
    assert "Task 1 of t: stopped" in shown
    assert "Error" not in notices
    details = hold.show_task(1)
    assert (details["status"], details["report"]["nodes"][0]["errors"]) == ("stopped", 0)
    assert len(seen()) - hold.get("t/shared", "cursor") in (0, 1)
    hold.clear("t")


@pytest.mark.parametrize("case", STUCK)
def test_code_that_never_returns_is_left_behind(hold, template, spawn, until, case):
    run = spawn("holdover", "run", template(node=STUCK[case]))
    until(Path("started").exists)
    run.terminate()
    assert "Traceback" not in run.communicate()[1]
    assert (run.returncode, hold.show_task(1)["status"]) == (143, "stopped")


def test_a_service_is_told_and_its_last_write_lands(hold, template, spawn, until):
    source = f"""
        def handler(ctx):
            yield 1
            {STARTED}
            ctx.terminated.wait()
            ctx.store.private("clean", "taskTemplate").set(True)
    """
    run = spawn("holdover", "run", template(node={"handler": source}))
    until(Path("started").exists)
    run.terminate()
    run.communicate()
    assert hold.get("t/node", "clean") is True


def test_a_command_is_ended_with_all_that_it_started(template, spawn, until):
    os.mkfifo("held")
    run = spawn(
        "holdover", "run", template(node={"command": ["sh", "-c", "sleep 600 >held & wait"]})
    )
    with Path("held").open() as held:
        run.terminate()
        assert held.read() == ""  # which it gets only once `sleep` has gone
    assert "Error:" not in run.communicate()[1]


def test_a_run_that_waits_for_standard_input_stops(hold, template, seen, spawn, until):
    run = spawn("holdover", "run", template(sink=seen.node()), "--messages", "-")
    print("1", file=run.stdin, flush=True)
    until(seen)
    run.terminate()
    assert run.wait() == 143


def test_in_a_program_ctrl_c_stops_the_task_and_then_interrupts(
    hold, template, spawn_python, until
):
    code = "import holdover, sys; holdover.open().run(sys.argv[1]); print('went on')"
    run = spawn_python(code, template(node=STUCK["long retry"]))
    until(Path("started").exists)
    run.send_signal(signal.SIGINT)
    shown, notices = run.communicate()
    assert (shown, notices.split()[-1]) == ("", "KeyboardInterrupt")
    assert hold.show_task(1)["status"] == "stopped"


def test_a_live_run_holds_the_lock_and_a_killed_one_frees_it_at_once(
    main, hold, template, spawn, until
):
    run = spawn("holdover", "run", template(node=STUCK["long retry"]))
    until(Path("started").exists)
    assert "task 1" in main("store", "clear", "t", "--yes", code=4).stderr
    assert until(lambda: hold.show_task(1)["report"])["nodes"][0]["retries"] == 1
    run.kill()
    run.wait()
    until(lambda: hold.show_task(1)["status"] == "failed")
    main("store", "clear", "t", "--yes")


@pytest.mark.parametrize(("wait", "cursor"), [("ctx.terminated.wait()", None), ("pass", 1)])
def test_a_message_in_hand_is_finished_unless_its_node_may_have_given_up(
    hold, template, numbers, spawn, wait, cursor
):
    sink = f"""
        import os, signal, time

        def handler(ctx):
            os.kill(os.getpid(), signal.SIGTERM)
            time.sleep(0.1)
            {wait}
    """
    path = template(source=numbers(1), sink={"handler": sink, "inputs": ["source"]})
    spawn("holdover", "run", path).communicate()
    assert (hold.show_task(1)["status"], hold.get("t/shared", "cursor")) == ("stopped", cursor)
