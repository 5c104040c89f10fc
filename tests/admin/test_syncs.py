"""What is synced, and what stays when a sync fails or the process is ended at one."""

import errno
import itertools
import os
import shutil
import signal
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="watches os.fsync")

# The command line, which gets a signal at its nth sync.
SIGNALLED = """
    import itertools, os, sys
    from holdover.cli import app
    number, nth, *arguments = sys.argv[1:]
    calls = itertools.count(1)
    os.fsync = lambda _: next(calls) == int(nth) and os.kill(os.getpid(), int(number))
    sys.exit(app.main(arguments))
"""
SAVING = """
    name = "report"
    [nodes.rows]
    kind = "static_data"
    rows = [{ n = 1 }]
    [nodes.out]
    kind = "save_file"
    inputs = ["rows"]
    path = "new/nested/folders/out.csv"
"""


@pytest.fixture
def filled(hold):
    hold.set("job/node", "cursor", 1, create=True)
    hold.dataset("job/rows").load([{"day": 1}])


def finishes(process, ending):
    """Whether it got to its end before the signal. It must not fail in any other way."""
    number = signal.Signals[ending].value
    assert process.wait() in (0, -number, 128 + number), process.stderr.read()
    return process.returncode == 0


def files_in(*folders):
    return {
        path
        for folder in folders
        for path in Path(folder).rglob("*")
        if path.is_file() and not path.parent.name.endswith("-locks")
    }


@pytest.mark.sqlite_only
@pytest.mark.parametrize(
    "command",
    [
        "store set job/node name 1 --create --store new/nested/folders/store.db",
        "copy {store} new/nested/folders/store.db",
        "run report.toml",
        "config set retention.tasks 5d",
        "exec job/node --secret PIN -- true",
    ],
)
def test_every_new_folder_is_synced(command, filled, store, main, write, tmp_path, monkeypatch):
    write("report.toml", SAVING)
    monkeypatch.setenv("PIN", "s3cr3t-pin")
    before, synced = set(tmp_path.rglob("*")), set()

    def note_entries(descriptor):
        if (path := Path(f"/proc/self/fd/{descriptor}").resolve()).is_dir():
            synced.update(path.iterdir())

    monkeypatch.setattr(os, "fsync", note_entries)

    main(*command.format(store=store).split())

    made = {p for p in set(tmp_path.rglob("*")) - before if p.is_dir() and "-locks" not in p.name}
    assert len(made) >= 3
    assert made <= synced


def test_a_copy_leaves_nothing_whichever_sync_fails(filled, store, main, monkeypatch):
    def fsync(_descriptor):
        if next(calls) == 0:
            raise OSError(errno.EIO, os.strerror(errno.EIO))

    monkeypatch.setattr(os, "fsync", fsync)
    for nth in itertools.count(1):
        calls = itertools.count(1 - nth)
        if (copied := main("copy", store, "backup/store.db", code=None)).returncode == 0:
            break
        assert (copied.returncode, files_in("backup")) == (6, set()), copied.stderr
        shutil.rmtree("backup", ignore_errors=True)
    assert next(calls) == 0  # so no failure was passed over
    assert nth > 5
    main("check", "--store", "backup/store.db")


@pytest.mark.parametrize("ending", ["SIGTERM", "SIGKILL"])
def test_a_copy_that_is_ended_leaves_nothing_past_the_next(
    ending, filled, store, main, spawn_python
):
    for nth in itertools.count(1):
        arguments = ("copy", store, backup := f"{nth}/store.db")
        if finishes(spawn_python(SIGNALLED, signal.Signals[ending].value, nth, *arguments), ending):
            break
        if not Path(backup).exists():
            assert ending == "SIGKILL" or not files_in(str(nth))
            main(*arguments)
        else:
            main("check", "--store", backup)
            main(*arguments, "--replace", "--yes")
        assert sorted(path.suffix for path in files_in(str(nth))) == [".db", ".parquet"]
    assert nth > 5


def test_a_restore_that_is_killed_leaves_the_old_store_or_the_new(
    filled, hold, store, main, spawn_python, tmp_path
):
    hold.copy("backup/store.db")
    hold.set("job/node", "cursor", 2)
    arguments = ("copy", "backup/store.db", store, "--replace", "--yes")
    for nth in itertools.count(1):
        if finishes(spawn_python(SIGNALLED, signal.SIGKILL.value, nth, *arguments), "SIGKILL"):
            break
        assert (hold.check()["damage"], hold.get("job/node", "cursor")) == ([], 2)
    assert nth > 3
    assert (hold.check()["damage"], hold.get("job/node", "cursor")) == ([], 1)
    assert len(list(tmp_path.rglob("*.parquet"))) == 2


@pytest.mark.sqlite_only
@pytest.mark.parametrize("ending", ["SIGTERM", "SIGKILL"])
@pytest.mark.parametrize("command", ["dataset export job/rows", "store export job --output"])
def test_an_export_that_is_ended_leaves_nothing_past_the_next(
    ending, command, filled, main, spawn_python
):
    Path("out").mkdir()
    number = signal.Signals[ending].value
    assert spawn_python(SIGNALLED, number, 1, *command.split(), "out/monday.json").wait()
    assert bool(files_in("out")) == (ending == "SIGKILL")

    main(*command.split(), "out/tuesday.json")

    assert [path.name for path in Path("out").iterdir()] == ["tuesday.json"]


@pytest.mark.sqlite_only
def test_an_export_leaves_the_draft_of_one_that_still_runs(filled, main, spawn_python):
    command = ("store", "export", "job", "--output")
    paused = spawn_python(SIGNALLED, signal.SIGSTOP.value, 1, *command, "monday.json")
    os.waitpid(paused.pid, os.WUNTRACED)
    main(*command, "tuesday.json")
    paused.send_signal(signal.SIGCONT)
    assert paused.wait() == 0
    assert Path("monday.json").read_text() == Path("tuesday.json").read_text()
