"""A SQLite store whose files are read, moved, replaced or deleted while jobs use it."""

import os
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import apsw
import pytest

import holdover

pytestmark = [
    pytest.mark.sqlite_only,
    pytest.mark.skipif(sys.platform != "linux", reason="uses POSIX files, prlimit and setpriv"),
]
needs_root = pytest.mark.skipif(
    not (sys.platform == "linux" and os.geteuid() == 0), reason="acts as two users"
)

# A line of Python in, and its result or the error's class out.
JOB = """
    import contextlib, glob, os, sys, holdover

    def read_own_files():
        for name in glob.glob(os.environ["HOLDOVER_STORE"] + "*") + glob.glob("stores/*-locks/*"):
            if os.path.isfile(name):
                open(name).close()

    with contextlib.suppress(holdover.StoreError), holdover.task("job/node", exclusive=True) as ctx:
        cursor = ctx.store.private("cursor", "taskTemplate")
        for line in sys.stdin:
            try:
                print(eval(line), flush=True)
            except holdover.HoldoverError as error:
                print(type(error).__name__, flush=True)
"""
READER = """
    import sys
    from holdover.db.location import open_database

    with open_database(sys.argv[1]).read() as tx:
        tx.rows("SELECT count(*) FROM meta")
        open(sys.argv[1] + "-shm").close()
        print(flush=True)
        sys.stdin.readline()
        print(tx.rows("SELECT value FROM slots"))
"""


def tell(job, code):
    print(code, file=job.stdin, flush=True)
    return job.stdout.readline().strip()


def cursor_in(store):
    """The cursor of a store that is sound."""
    with holdover.open(store) as opened:
        assert opened.check()["damage"] == []
        return opened.get("job/node", "cursor")


def kill(job):
    job.kill()
    job.wait()


@pytest.fixture
def start(spawn_python):
    def start_job(value):
        job = spawn_python(JOB)
        assert tell(job, f"cursor.set({value})") == "None"
        return job

    return start_job


@pytest.fixture
def job(start):
    return start(1)


@pytest.fixture
def reading(spawn_python, store):
    def start_reader():
        reader = spawn_python(READER, store)
        assert reader.stdout.readline() == "\n"
        return reader

    return start_reader


def test_a_job_archives_its_own_store(store, cli):
    with holdover.task("job/node") as ctx:
        cursor = ctx.store.private("cursor", "taskTemplate")
        cursor.set(100)
        with tarfile.open("home.tar", "w") as archive:
            archive.add("stores", "restored")
        assert cli("store", "get", "job/node", "cursor").json() == 100
        cursor.set(200)
        assert cli("store", "get", "job/node", "cursor").json() == 200
        cli("store", "set", "other/node", "n", 1, "--create")
        cli("store", "clear", "job", "--yes", code=4)

    assert cursor_in(store) == 200
    subprocess.run(["tar", "xf", "home.tar"], check=True)
    assert cursor_in(Path("restored", Path(store).name)) == 100


def test_reading_the_files_in_the_middle_of_a_write_lets_no_other_writer_in(job, store, spawn):
    pause = "read_own_files() or print(flush=True) or input() or n + 1"
    assert tell(job, f"cursor.update(lambda n: {pause})") == ""
    other = spawn("holdover", "store", "set", "other/node", "n", 7, "--create")
    with pytest.raises(subprocess.TimeoutExpired):
        other.wait(2)

    assert tell(job, "") == "2"
    assert other.wait() == 0
    assert cursor_in(store) == 2


def test_reading_the_files_in_the_middle_of_a_read_keeps_its_snapshot(job, reading):
    reader = reading()
    assert tell(job, "any(cursor.set(n) for n in range(2, 600))") == "False"

    assert reader.communicate("\n")[0] == "[('1',)]\n"


def test_a_forked_child_that_reads_the_files_loses_no_write(job, store, main):
    child = "cursor.increment(), read_own_files(), os.system('holdover info >&2')"
    tell(job, f"os.wait() if os.fork() else ({child}, cursor.increment(), os._exit(0))")
    assert tell(job, "cursor.increment()") == "4"
    main("store", "clear", "job", "--yes", code=4)
    kill(job)

    assert cursor_in(store) == 4


def test_the_last_process_to_end_leaves_one_whole_file(job, store, spawn_python):
    never_closes = spawn_python("import holdover; h = holdover.open(); print(h.ls('job')); input()")
    assert never_closes.stdout.readline()
    tell(job, "read_own_files(), cursor.set(2)")
    job.communicate()
    never_closes.communicate("\n")

    assert [path.name for path in Path("stores").rglob("*") if path.is_file()] == [Path(store).name]
    assert cursor_in(store) == 2


@pytest.mark.parametrize("write", ["cursor.set(9)", "cursor.increment()", None])
def test_a_moved_store_gets_the_earlier_writes_and_no_later_one(write, job, store, main):
    tell(job, "any(cursor.set(n) for n in range(5))")
    Path(store).rename("moved.db")
    assert "still has it open" in main("store", "ls", "--store", "moved.db", code=6).stderr

    if write:
        assert [tell(job, write) for _ in range(3)] == ["StoreError"] * 3
    else:
        job.communicate()

    assert cursor_in("moved.db") == 4
    assert not Path(store).exists()


def test_a_store_moved_with_its_folder_is_whole(job, store):
    Path("stores").rename("elsewhere")

    assert cursor_in(Path("elsewhere", Path(store).name)) == 1
    assert tell(job, "cursor.set(2)") == "StoreError"


@pytest.mark.parametrize("suffix", ["-wal", "-shm"])
def test_a_log_deleted_under_a_job_loses_no_write(suffix, job, store, main):
    tell(job, "cursor.set(2)")
    Path(store + suffix).unlink()
    main("store", "set", "other/node", "n", 1, "--create", code=6)
    job.communicate()

    assert cursor_in(store) == 2


@pytest.mark.parametrize("killed", [True, False], ids=["killed", "running"])
@pytest.mark.parametrize(
    ("made_by", "put"),
    [("copy", shutil.move), ("cp", shutil.move), ("cp", shutil.copyfile), ("vacuum", shutil.move)],
)
def test_a_backup_put_over_a_jobs_store_is_whole(made_by, put, killed, start, store, hold):
    hold.set("job/node", "cursor", 0, create=True)
    if made_by == "copy":
        hold.copy("backup.db")
    hold.close()
    if made_by == "cp":
        shutil.copyfile(store, "backup.db")
    elif made_by == "vacuum":
        apsw.Connection(store).execute("VACUUM INTO 'backup.db'").connection.close()
    job = start("'x' * 30000")
    if killed:
        kill(job)

    put("backup.db", store)

    if not killed:
        assert tell(job, "cursor.set(2)") == "StoreError"
    assert cursor_in(store) == 0
    assert tell(start(3), "cursor.get()") == "3"
    job.communicate()
    assert cursor_in(store) == 3


@pytest.mark.parametrize("writes", [3, 256, 700])
def test_a_killed_jobs_store_is_whole_where_it_is_copied_with_its_log(writes, job, store):
    tell(job, f"any(cursor.set(n + 1) for n in range({writes}))")
    kill(job)
    shutil.copytree("stores", "copied")

    assert cursor_in(store) == cursor_in(Path("copied", Path(store).name)) == writes


@pytest.mark.parametrize("delete", [os.unlink, lambda store: shutil.rmtree(Path(store).parent)])
def test_a_store_deleted_under_a_job_starts_afresh(delete, job, start, store, main):
    delete(store)
    second = start(10)

    assert tell(job, "cursor.set(2)") == "StoreError"
    job.communicate()
    main("store", "clear", "job", "--yes", code=4)
    assert tell(second, "cursor.increment()") == "11"
    kill(second)
    assert cursor_in(store) == 11


def test_an_exclusive_job_stays_alone_without_the_locks_folder(job, store, main):
    shutil.rmtree(f"{store}-locks")

    with pytest.raises(holdover.BlockedError), holdover.task("job/node"):
        pass
    assert tell(job, "cursor.increment()") == "2"


def test_a_task_of_release_0_1_is_alive_while_it_holds_its_lock_file(job, store, main):
    import fcntl

    kill(job)
    with Path(f"{store}-locks/task-1").open() as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        main("store", "clear", "job", "--yes", code=4)
    main("store", "clear", "job", "--yes")


def test_deleted_datasets_leave_no_lock_files(hold, store):
    for number in range(3):
        hold.dataset(f"job/rows{number}").load([{"id": 1}])
    Path(f"{store}-locks/dataset-2").touch()  # as a kill leaves it
    hold.delete_template("job")

    assert list(Path(f"{store}-locks").iterdir()) == []


def holds(text):
    return any(text in path.read_bytes() for path in Path("stores").glob("*") if path.is_file())


@pytest.mark.parametrize(
    "purge", ["store rm job/node cursor --purge", "store clear job --purge --yes"]
)
def test_a_purge_beside_an_open_read_stalls_nobody_and_says_what_is_left(
    purge, hold, reading, spawn, main, until
):
    hold.set("job/node", "cursor", "regretted", create=True)
    reader = reading()
    purging = spawn("holdover", *purge.split())
    until(lambda: not hold.log("job"))
    hold.set("other/node", "n", 1, create=True)
    assert purging.poll() is None

    assert "erased" not in purging.communicate()[1]
    assert (purging.returncode, holds(b"regretted")) == (6, True)
    reader.communicate("\n")
    assert "erased" in main(*purge.split()).stderr
    assert not holds(b"regretted")


def test_other_erasures_beside_an_open_read_say_what_is_left(hold, reading, main, monkeypatch):
    monkeypatch.setattr("holdover.db.sqlite.database._ERASING_SECONDS", 0)
    hold.dataset("job/rows").load([{"id": 1}])
    reading()

    assert "still in" in main("dataset", "clear", "job/rows", "--purge", "--yes", code=6).stderr
    assert "still in" in main("template", "rm", "job", "--yes").stderr


@needs_root
def test_root_leaves_nothing_of_its_own_beside_a_users_store(store, hold, main):
    hold.dataset("job/rows").load([{"id": 1}])
    hold.close()
    shutil.rmtree(f"{store}-locks")
    subprocess.run(["chown", "-R", "65534", "stores"], check=True)

    main("check")
    main("copy", store, "backup.db")

    assert {path.stat().st_uid for path in Path("stores").rglob("*")} == {65534}


def without_privilege(*arguments):
    as_user = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] * (os.geteuid() == 0)
    return subprocess.run([*as_user, "holdover", *arguments], capture_output=True, text=True)


def test_a_lock_file_out_of_reach_does_not_matter(store, hold):
    hold.set("job/node", "cursor", 1, create=True)
    Path(f"{store}-locks/dataset-0").touch(0)

    assert without_privilege("check").returncode == 0


@pytest.mark.parametrize("ending", [None, kill, subprocess.Popen.communicate])
@pytest.mark.parametrize("what", ["stores", "stores/*"])
def test_a_user_who_cannot_write_reads_and_leaves_no_file(what, ending, job, store):
    tell(job, "cursor.set(2)")
    if ending:
        ending(job)
    subprocess.run(f"chmod -R a-w {what}", shell=True, check=True)
    before = set(Path("stores").rglob("*"))

    assert without_privilege("store", "get", "job/node", "cursor").stdout == "2\n"
    assert without_privilege("copy", store, "backup.db").returncode == 0
    assert without_privilege("store", "set", "a/b", "c", "1", "--create").returncode == 6
    assert set(Path("stores").rglob("*")) <= before
    assert cursor_in("backup.db") == 2


def test_running_out_of_descriptors_is_named(hold, spawn_python):
    hold.set("job/node", "cursor", 1, create=True)
    hold.close()
    job = spawn_python("""
        import os, resource, holdover

        def work():
            with holdover.task("job/node") as ctx, holdover.open() as hold:
                ctx.store.private("cursor", "taskTemplate").increment()
                assert hold.check()["damage"] == []

        work()
        used = len(os.listdir("/proc/self/fd"))
        _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        for spare in range(-1, 30):
            resource.setrlimit(resource.RLIMIT_NOFILE, (used + spare, most))
            try:
                work()
                print("done")
            except holdover.StoreError as error:
                print(error.message.rpartition(": ")[2])
    """)
    printed, errors = job.communicate()

    assert (set(printed.splitlines()), errors) == ({"it is out of file descriptors.", "done"}, "")


@pytest.mark.parametrize("then", ["true", "holdover exec job/node -- true"])
def test_a_shell_job_whose_store_is_moved_exits_6(then, cli):
    script = f"""
        holdover slot set cursor 1 --binding taskTemplate
        mv "$HOLDOVER_STORE" moved.db; {then}
        holdover slot set cursor 2 --binding taskTemplate; echo $?
    """
    assert cli("exec", "job/node", "--", "sh", "-c", script, code=6).stdout == "6\n"
    assert cursor_in("moved.db") == 1
