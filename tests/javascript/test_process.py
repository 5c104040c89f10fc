"""The Node.js process: one a run, and never left behind."""

import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(os.name != "posix", reason="signals and shell scripts")

ANNOUNCE = "console.log(`pid ${process.pid}`)\n"


def wait_until_gone(pid):
    deadline = time.monotonic() + 60
    state = ["ps", "-o", "stat=", "-p", str(pid)]
    while subprocess.run(state, capture_output=True, text=True).stdout.strip()[:1] not in ("", "Z"):
        assert time.monotonic() < deadline, "Node.js was left running"
        time.sleep(0.05)


def next_pid(holdover):
    return int(next(line for line in holdover.stderr if "pid " in line).split()[-1])


@pytest.fixture
def started(template, spawn):
    """Starts a run, and gives it with Node.js's pid once the script is under way."""

    def start(script, **keys):
        holdover = spawn(
            "holdover", "run", template(ANNOUNCE + script, **keys), start_new_session=True
        )
        return holdover, next_pid(holdover)

    return start


def test_one_process_serves_every_node_in_parallel(run, hold):
    script = """
        globalThis.arrived = (globalThis.arrived ?? 0) + 1
        while (globalThis.arrived < 20) await new Promise(setImmediate)
        await context.store.shared('pid', 'taskTemplate').set(process.pid)
    """
    run(script, messages=range(10), nodes={"twin": {"kind": "logic", "script": "main.js"}})
    wait_until_gone(hold.get("t/shared", "pid"))


@pytest.mark.parametrize(
    ("script", "words"),
    [
        ("process.exit(0)", "called process.exit(0) (main.js, line 2)"),
        ("process.kill(process.pid, 'SIGKILL')", "Node.js was killed"),
    ],
)
def test_its_end_fails_the_task_whatever_the_on_fail(run, rescued, script, words):
    ran = run(f"console.log('last words')\n{script}", code=1, **rescued)
    assert words in ran.error
    assert "last words" in ran.stderr


@pytest.mark.parametrize("script", ["for (;;);", "await new Promise(() => setInterval(Date, 99))"])
@pytest.mark.parametrize("ending", ["SIGKILL", "SIGINT"])
def test_it_ends_with_its_parent(started, script, ending):
    holdover, pid = started(script)
    os.killpg(holdover.pid, getattr(signal, ending))
    holdover.wait()
    wait_until_gone(pid)


def test_a_scripts_child_ends_with_it(started):
    child = "sh -c 'echo pid $$; exec sleep 600'"
    holdover, _ = started(f"require('child_process').execSync(`{child}`, {{ stdio: 'inherit' }})")
    pid = next_pid(holdover)
    holdover.kill()
    holdover.wait()
    wait_until_gone(pid)


def test_a_script_hears_of_ctrl_c(started, hold):
    holdover, _ = started(
        "await require('events').once(context.signal, 'abort')\n"
        "console.log('terminated is', context.terminated)"
    )
    os.killpg(holdover.pid, signal.SIGINT)
    assert "terminated is true" in holdover.stderr.read()
    assert hold.show_task(1)["status"] == "stopped"


@pytest.mark.parametrize("stopping", ["context.terminated", "context.signal.aborted"])
def test_a_script_that_gives_up_at_a_stop_lets_no_cursor_past(started, write, hold, stopping):
    handler = """
        def mails(ctx):
            yield "first"
            ctx.store.private("sent", "taskTemplate").set(1)
    """
    write("source.py", handler)
    holdover, _ = started(
        f"while (!{stopping}) await new Promise((resolve) => setTimeout(resolve, 10))",
        inputs=["source"],
        nodes={"source": {"kind": "service", "handler": "source.py:mails"}},
        settings={"mode": "continuous"},
    )
    holdover.terminate()
    holdover.wait()
    assert hold.get("t/source", "sent") is None


def test_a_scripts_child_cannot_disturb_the_run(run):
    script = """
        require('child_process').execSync('cat; echo from the child', { stdio: 'inherit' })
        return context.store.private('n').increment()
    """
    ran = run(script, messages=range(3))
    assert ran.result == 3
    assert ran.stderr.count("from the child") == 3


def test_without_node_a_save_works_and_a_run_says_why_not(run, hold, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    first = {"kind": "logic", "code": "open('ran', 'w').close()"}
    ran = run("return (", inputs=["first"], nodes={"first": first}, code=1)
    assert "need Node.js, which is not on the PATH" in ran.error
    assert not Path("ran").exists()


def test_an_old_node_is_named_as_the_cause(run, write, monkeypatch):
    old = write("old.cjs", "Object.defineProperty(process.versions, 'node', { value: '16.20.2' })")
    monkeypatch.setenv("NODE_OPTIONS", f"--require {old}")
    assert "is too old.\nInstall Node.js 18 or later" in run("return 1", code=1).error


def test_a_node_that_cannot_start_says_so(run, monkeypatch):
    monkeypatch.setenv("NODE_OPTIONS", "--no-such-option")
    ran = run("return 1", code=1)
    assert "Node.js exited with 9" in ran.error
    assert "--no-such-option" in ran.stderr


@pytest.mark.parametrize(
    ("script", "words"),
    [
        ("const a = 1\nconst b = ;\nreturn a", "main.js, line 2: Unexpected token ';'"),
        ("if (context.input) {\n  return 1\n", "line 2: The script ends too early"),
        ("\nimport fs from 'fs'", "load modules with require() or await import()"),
    ],
)
def test_bad_syntax_is_refused_at_a_save(template, main, store, script, words):
    refused = main("template", "save", template(script), code=2)
    assert "nodes.main" in refused.stderr
    assert words in " ".join(refused.stderr.split())
    main("template", "show", "t", code=3)


def test_a_save_runs_no_script(template, main):
    main("template", "save", template("require('fs').writeFileSync('ran', '')"))
    assert not Path("ran").exists()
