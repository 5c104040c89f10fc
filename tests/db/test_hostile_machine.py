"""A disk that fills, a store that turns read-only, and a clock that jumps."""

import json
import os
import random
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest

import holdover

resource = pytest.importorskip("resource")
pytestmark = [
    pytest.mark.sqlite_only,
    pytest.mark.skipif(sys.platform != "linux", reason="uses prlimit and setpriv"),
]

# Speaks through its pipes: a line of Python in, and its result or the error's class out.
PUPPET = """
    import sys, threading, holdover
    with holdover.task("job/node") as ctx:
        cursor = ctx.store.private("cursor", "taskTemplate")
        for line in sys.stdin:
            try:
                print(eval(line), flush=True)
            except holdover.HoldoverError as error:
                print(type(error).__name__, flush=True)
"""


def tell(puppet, code):
    print(code, file=puppet.stdin, flush=True)
    return puppet.stdout.readline().strip()


def noise(size, seed=0):
    return random.Random(seed).randbytes(size // 2).hex()


def with_room_for(size, *arguments):
    """Runs the command on a disk where no file can grow past `size`."""
    return subprocess.run(
        ["holdover", *arguments],
        preexec_fn=partial(resource.setrlimit, resource.RLIMIT_FSIZE, (size, size)),
        env={**os.environ, "PYTHONDONTWRITEBYTECODE": "1"},
        capture_output=True,
        text=True,
    )


@pytest.fixture
def state(hold, write):
    """Fills the store, and gives a function that reads all that the commands below could change."""
    hold.set("job/node", "cursor", 41, create=True)
    hold.dataset("job/rows").load([{"id": 0, "text": "first"}])
    write("slots.json", json.dumps({f"name {n}": noise(20_000, n) for n in range(30)}))
    write("rows.csv", "id,text\n" + "".join(f"{n},t{noise(200, n)}\n" for n in range(1, 5000)))
    write("grow.py", f"def migrate(node, old, new, slots): return {{'a': '{noise(60_000)}'}}")
    return lambda: (
        hold.export_slots("job")["boxes"],
        hold.show_template("job"),
        hold.dataset("job/rows").scan().collect().rows(),
    )


@pytest.mark.parametrize(
    "command",
    [
        "store import job/node slots.json",
        "template bump job/node 2 --migrate grow.py",
        "dataset load job/rows rows.csv",
    ],
)
def test_a_change_that_meets_a_full_disk_is_refused_whole(command, hold, state):
    before, refusals = state(), 0
    hold.close()
    for room in (4096 * 3**step for step in range(12)):
        done = with_room_for(room, *command.split())
        if done.returncode == 0:
            break
        refusals += 1
        assert done.returncode == 6, done.stderr
        assert "Traceback" not in done.stderr
        assert state() == before
        assert hold.check()["ok"]
        hold.close()

    assert refusals > 1
    assert state() != before
    assert hold.check()["ok"]


@pytest.mark.parametrize(
    "command", ["store export job --output kept.json", "dataset export job/rows kept.csv"]
)
def test_an_export_that_meets_a_full_disk_leaves_the_earlier_file(command, hold, state, write):
    hold.import_slots("job/node", "slots.json")
    hold.dataset("job/rows").load("rows.csv")
    kept = write(command.split()[-1], "yesterday's export")
    files = set(Path().iterdir())

    done = with_room_for(100_000, *command.split())

    assert done.returncode in (2, 6), done.stderr
    assert kept.name in done.stderr
    assert kept.read_text() == "yesterday's export"
    assert set(Path().iterdir()) == files


def test_a_task_carries_on_once_the_disk_has_room_again(hold, spawn_python):
    job = spawn_python(PUPPET)
    assert tell(job, "cursor.set(1)") == "None"
    _, most = resource.prlimit(job.pid, resource.RLIMIT_FSIZE, (0, resource.RLIM_INFINITY))

    assert tell(job, "cursor.set(2)") == "StoreError"
    assert tell(job, "cursor.get()") == "1"

    resource.prlimit(job.pid, resource.RLIMIT_FSIZE, (most, most))
    assert tell(job, "cursor.increment()") == "2"
    assert hold.get("job/node", "cursor") == 2


def test_a_store_made_read_only_mid_run_loses_no_confirmed_write(store, spawn, write):
    # Root may write to anything unless it gives that right up.
    as_user = ["setpriv", "--bounding-set=-dac_override"] * (os.geteuid() == 0)
    job = spawn(*as_user, sys.executable, write("puppet.py", PUPPET))
    assert tell(job, "cursor.set(1)") == "None"
    folder = Path(store).parent
    subprocess.run(["chmod", "-R", "a-w", folder], check=True)

    # An open file stays writable; a connection that is made afterwards is refused.
    assert tell(job, "cursor.increment()") == "2"
    other = subprocess.run(
        [*as_user, "holdover", "exec", "job/node", "--", "true"], capture_output=True, text=True
    )
    assert (other.returncode, "Traceback" in other.stderr) == (6, False)
    job.communicate()

    subprocess.run(["chmod", "-R", "u+w", folder], check=True)
    with holdover.open() as hold:
        assert hold.get("job/node", "cursor") == 2
        assert hold.check()["ok"]
        assert hold.clear("job")["removed"] == 1


@pytest.mark.skipif(not (shutil.which("faketime") or os.getenv("CI")), reason="needs faketime")
@pytest.mark.parametrize("jump", ["+5 years", "-5 years"])
def test_a_clock_that_jumps_frees_no_lock_and_drops_no_data(jump, hold, spawn_python):
    def after_the_jump(*arguments, code=0):
        command = ["faketime", "--exclude-monotonic", jump, "holdover", *arguments]
        done = subprocess.run(command, capture_output=True, text=True)
        assert done.returncode == code, done.stderr
        return done.stdout

    hold.dataset("job/rows").load([{"id": 1}])
    job = spawn_python(PUPPET)
    assert tell(job, "cursor.set(1)") == "None"

    after_the_jump("task", "prune")
    after_the_jump("store", "clear", "job", "--yes", code=4)
    assert tell(job, "cursor.increment()") == "2"
    job.communicate()
    after_the_jump("store", "set", "job/node", "cursor", "3")

    assert "cursor" in after_the_jump("store", "ls", "job")
    assert hold.log("job")[0]["edits"][0]["after"] == 3
    hold.undo(hold.log("job")[0]["id"])
    assert hold.get("job/node", "cursor") == 2
    assert hold.dataset("job/rows").scan().collect().rows() == [(1,)]
