"""A run or a program ends when it is told to, and says truly how it ended."""

import os
import select
import signal
import sys
from contextlib import suppress

import psutil
import pytest

from holdover.runner.process import exec

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs signals")


@pytest.fixture
def full_pipe():
    reading, writing = os.pipe()
    yield writing
    os.close(reading)
    os.close(writing)


@pytest.mark.parametrize("how", ["task stop", "SIGTERM"])
@pytest.mark.parametrize("front", ["run", "exec", "python"])
def test_a_stop_does_not_wait_for_a_reader_that_never_reads(
    spawn, hold, template, until, full_pipe, front, how
):
    path = template(node="while not context.terminated:\n    print('x' * 1000)")
    command = {
        "run": ["holdover", "run", path],
        "exec": ["holdover", "exec", "t/node", "--", "sh", "-c", "yes >&2"],
        "python": [sys.executable, "-c", f"import holdover; holdover.open().run('{path}')"],
    }[front]
    job = spawn(*command, stdout=full_pipe, stderr=full_pipe)
    until(lambda: not select.select([], [full_pipe], [], 0)[1])
    hold.stop_task(1) if how == "task stop" else job.send_signal(signal.SIGTERM)
    job.wait(45)
    assert hold.show_task(1)["status"] == "stopped"


def test_task_stop_kills_a_grandchild_that_ignores_term(hold, monkeypatch, until, tmp_path):
    monkeypatch.setattr(exec, "_GRACE_SECONDS", 0.2)
    deaf = "trap '' TERM; echo $$ >pid; holdover task stop 1; exec sleep 45"
    assert hold.exec("job/step", ["sh", "-c", 'sh -c "$0"; true', deaf]) == 128 + signal.SIGTERM
    with suppress(psutil.NoSuchProcess):
        grandchild = psutil.Process(int((tmp_path / "pid").read_text()))
        with suppress(psutil.TimeoutExpired):
            grandchild.wait(5)
        assert not grandchild.is_running() or grandchild.status() == psutil.STATUS_ZOMBIE


def test_a_node_cannot_end_the_process_as_a_success(cli, hold, template):
    shown = cli("run", template(node="import os\nos._exit(0)"), code=1)
    assert "os._exit(0)" in shown.stderr
    assert hold.show_task(1)["status"] == "failed"


def test_a_forked_child_exits_as_it_likes(cli, template):
    node = "import os\nreturn os.waitpid(os.fork() or os._exit(0), 0)[1]"
    assert cli("run", template(node=node), "--json").json()["result"] == 0
