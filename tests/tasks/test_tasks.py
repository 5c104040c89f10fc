"""Tasks: their statuses, the lock that they hold, and their retention."""

import signal
import sys
import threading
from contextlib import suppress

import pytest

import holdover

HOLDS_A_TASK = """
    import holdover
    with holdover.task("mail/receiver") as ctx:
        ctx.store.private("uid", "taskTemplate").set(42)
        print(ctx.task_id, flush=True)
        input()
"""
CHANGES = [
    "store set mail/forward sent 0",
    "store rm mail/shared cursor",
    "store clear mail/receiver --yes",
    "store clear mail --yes --purge",
    "store import mail/shared in.json",
    "store undo 1 --yes",
    "template save mail.toml --carry receiver",
    "template rm mail --yes",
]


def statuses(hold):
    return [task["status"] for task in hold.list_tasks()]


@pytest.mark.parametrize("command", CHANGES)
@pytest.mark.parametrize("flags", [[], ["--pending"]], ids=["running", "pending"])
def test_an_active_task_blocks_every_change(main, held, mail, mail_file, write, command, flags):
    write("in.json", '{"cursor": 0}')
    mail_file(receiver={"version": "2"})
    tasks = [main("task", "start", "mail", *flags).json() for _ in range(2)]
    refusal = main(*command.split(), code=4).stderr
    assert all(f"task {task}" in refusal for task in tasks)
    assert held("mail") == mail
    for task in tasks:
        main("task", "stop", task)
    main(*command.split())


@pytest.mark.parametrize(
    "command", ["branch merge mail@dev", "branch discard mail@dev", "template rm mail"]
)
def test_a_branchs_task_keeps_the_branch_from_going(main, hold, mail, command):
    hold.create_branch("mail@dev")
    hold.start_task("mail@dev")
    main(*command.split(), "--yes", code=4)


def test_the_lock_is_the_branchs_alone_and_leaves_reading_free(main, hold, mail):
    hold.create_branch("mail@dev")
    hold.start_task("mail")
    hold.set("mail@dev/receiver", "uid", 1)
    assert hold.get("mail/receiver", "uid") == 41
    assert "Locked while task 1 is active" in main("store", "ls", "mail").stdout


def test_a_dry_run_is_not_blocked_but_says_that_the_real_one_would_be(main, hold, mail):
    hold.start_task("mail")
    result = main("store", "clear", "mail", "--dry-run", "--json")
    assert result.json()["blocked_by"] == [1]
    assert "would be refused" in result.stderr


def test_wait_outlasts_a_task_or_gives_up(main, hold, mail):
    task = hold.start_task("mail")["task"]
    main("store", "set", "mail/receiver", "uid", 0, "--wait", 0.1, code=4)
    stopper = threading.Timer(0.2, hold.stop_task, [task])
    stopper.start()
    main("store", "set", "mail/receiver", "uid", 0, "--wait", 60)
    stopper.join()
    assert hold.get("mail/receiver", "uid") == 0


@pytest.mark.parametrize("seconds", ["-1", "nan", "soon"])
def test_a_wait_has_to_be_a_time(main, mail, seconds):
    main("store", "set", "mail/receiver", "uid", 0, "--wait", seconds, code=2)


def test_a_killed_task_is_failed_at_once_and_blocks_nothing(
    main, hold, mail, spawn_python, database
):
    job = spawn_python(HOLDS_A_TASK)
    task = int(job.stdout.readline())
    main("store", "clear", "mail", "--yes", code=4)
    job.kill()
    job.wait()
    # A database server learns of it a moment later than the system does.
    hold.clear("mail/shared", wait=0 if database == "sqlite" else 30)
    assert hold.show_task(task)["status"] == "failed"
    assert hold.get("mail/receiver", "uid") == 42


@pytest.mark.sqlite_only
def test_a_listing_notices_a_killed_task(hold, mail, spawn_python):
    job = spawn_python(HOLDS_A_TASK)
    job.stdout.readline()
    job.kill()
    job.wait()
    assert statuses(hold) == ["failed"]


@pytest.mark.skipif(sys.platform == "win32", reason="no process can be frozen")
def test_a_frozen_process_is_not_taken_for_dead(main, mail, spawn_python):
    job = spawn_python(HOLDS_A_TASK)
    job.stdout.readline()
    job.send_signal(signal.SIGSTOP)
    main("store", "clear", "mail", "--yes", code=4)


@pytest.mark.parametrize(
    ("raised", "status"),
    [
        (SystemExit(0), "successful"),
        (SystemExit(3), "failed"),
        (ValueError("no mail"), "failed"),
        (KeyboardInterrupt(), "stopped"),
    ],
)
def test_how_a_block_ends_is_its_tasks_status(hold, raised, status):
    with pytest.raises(type(raised)) as caught, holdover.task("job/step"):
        raise raised
    assert caught.value is raised
    assert statuses(hold) == [status]


def test_show_gives_the_error_and_what_the_task_changed(main, mail):
    with suppress(ValueError), holdover.task("mail/receiver") as ctx:
        ctx.store.private("uid", "taskTemplate").set(42)
        raise ValueError("no mail")
    shown = main("task", "show", ctx.task_id).stdout
    assert "ValueError: no mail" in shown
    assert "41 → 42" in shown


def test_a_tasks_first_ending_stands(hold):
    with holdover.task("job/step") as ctx:
        hold.stop_task(ctx.task_id)
    with holdover.task("job/step") as ctx:
        pass
    hold.stop_task(ctx.task_id)
    assert statuses(hold) == ["successful", "stopped"]


def test_ls_filters_by_branch_and_status(main, hold, mail, remember):
    remember("job/step", {})
    remember("mail/receiver", {})
    hold.start_task("mail", pending=True)

    def listed(*arguments):
        return [task["task"] for task in main("task", "ls", *arguments, "--json").json()["tasks"]]

    assert listed() == [3, 2, 1]
    assert listed("mail") == [3, 2]
    assert listed("--status", "successful", "--limit", 1) == [2]


def test_deleting_a_task_deletes_its_own_data_and_its_id_is_never_reused(main, hold):
    with holdover.task("job/step") as ctx:
        ctx.store.private("own").set(1)
        ctx.store.private("kept", "taskTemplate").set(1)
        main("task", "rm", ctx.task_id, code=4)
    main("task", "rm", ctx.task_id)
    assert "retention" in main("store", "ls", f"task:{ctx.task_id}", code=3).stderr
    assert hold.get("job/step", "kept") == 1
    assert hold.start_task("job")["task"] > ctx.task_id


@pytest.mark.parametrize(("first", "second"), [(True, False), (False, True)])
def test_an_exclusive_task_runs_beside_no_other(hold, remember, first, second):
    with holdover.task("job/step", exclusive=first), pytest.raises(holdover.BlockedError):
        remember("job/other", {}, exclusive=second)
    assert len(hold.list_tasks()) == 1
    remember("job/other", {}, exclusive=second)


def test_a_template_can_make_all_its_tasks_exclusive(main, save):
    save({"exclusive": True})
    main("task", "start", "mail")
    main("task", "start", "mail", code=4)


def test_retention_runs_by_itself_and_spares_active_tasks_and_slots(main, hold, remember):
    remember("job/step", {"n": 1})
    active = hold.start_task("job")["task"]
    remember("other/step", {})
    assert len(hold.list_tasks()) == 3
    main("config", "set", "retention.tasks", "0s")
    main("config", "set", "retention.history", "0s")
    newest = remember("other/step", {})
    assert [task["task"] for task in hold.list_tasks()] == [newest, active]
    assert hold.log("job") == []
    assert hold.get("job/step", "n") == 1


@pytest.mark.parametrize(
    ("temporary", "hours", "pruned"), [(1, 5, 0), (1, 7, 1), (0, 29 * 24, 0), (0, 31 * 24, 1)]
)
def test_a_temporary_task_stays_6_hours_and_another_30_days(
    hold, remember, temporary, hours, pruned
):
    remember("job/step", {})
    with hold._session.db.write() as tx:
        sql = "UPDATE tasks SET is_temporary = ?, ended_at = ended_at - ?"
        tx.run(sql, temporary, hours * 3_600_000)
    assert hold.prune_tasks()["tasks"] == pruned


def test_prune_takes_an_age(main, remember):
    remember("job/step", {"n": 1})
    assert main("task", "prune", "--older-than", "1h", "--json").json()["tasks"] == 0
    assert main("task", "prune", "--older-than", "0s", "--json").json() == {
        "tasks": 1,
        "changes": 0,
    }
    main("task", "prune", "--older-than", "7", code=2)
