"""`store log`, `store undo`, `--purge` and retention."""

import shlex
from pathlib import Path

import pytest

import holdover


def moves(changes):
    edited = [change["edits"] for change in changes if change["edits"] or not change["nodes"]]
    return [[(e["name"], e["before"], e["after"]) for e in edits] for edits in edited]


def test_the_log_is_newest_first_and_of_its_address_alone(hold, main, versioned_mail):
    hold.set("mail/receiver", "uid", 6)
    hold.clear("mail")
    changes = main("store", "log", "mail/receiver", "--json", "--limit", 2).json()["changes"]
    assert [change["action"] for change in changes] == ["clear", "set"]
    assert moves(changes) == [[("uid", 6, None), ("folder", "INBOX", None)], [("uid", 5, 6)]]
    assert moves(hold.log("mail/receiver:config", limit=1)) == [[("folder", "INBOX", None)]]


def test_a_task_is_one_change_of_one_row_a_name(hold, versioned_mail):
    with holdover.task("mail/receiver") as ctx:
        for number in range(100):
            ctx.store.private("uid", "taskTemplate").set(number)
            ctx.store.shared("cursor", "taskTemplate").set(4)
            passing = ctx.store.private(f"passing {number}", "taskTemplate")
            passing.set(1)
            passing.delete()
            ctx.store.private("own", "task").set(number)
        assert moves(hold.log(f"task:{ctx.task_id}")) == [[("uid", 5, 99)]]
    assert moves(hold.log("mail", limit=1)) == [[("uid", 5, 99)]]


def test_a_tasks_last_value_survives_another_taking_the_name_over(hold, versioned_mail, remember):
    with holdover.task("mail/receiver") as first:
        for value in (5, 6, 7):
            first.store.private("uid", "taskTemplate").set(value)
        remember("mail/receiver", {"uid": 8})
    assert moves(hold.log("mail", limit=2)) == [[("uid", 7, 8)], [("uid", 5, 7)]]


def test_what_changes_nothing_is_no_change(hold, versioned_mail, remember):
    before = hold.log("mail")
    assert hold.set("mail/receiver", "uid", 5)["change"] is None
    task = remember("mail/receiver", {"uid": 5})
    assert hold.log("mail") == before
    with pytest.raises(holdover.NotFoundError, match="no change by task"):
        hold.undo(f"task:{task}")


def test_undo_tells_null_from_unset_and_can_itself_be_undone(hold, versioned_mail, data):
    hold.set("mail/forward", "sent", None)
    undone = hold.undo(hold.import_slots("mail/forward", {"new": None}, replace=True)["change"])
    assert data()["forward"] == {"sent": None}
    hold.undo(undone["change"])
    assert data()["forward"] == {"new": None}


def test_going_back_to_before_a_run_asks_if_a_later_one_moved_on(
    main, versioned_mail, data, remember
):
    first = remember("mail/receiver", {"uid": 17, "seen": [17]})
    remember("mail/receiver", {"uid": 18})
    assert "1 name changed again" in main("store", "undo", f"task:{first}", code=2).stderr
    assert "uid  18 → 5" in main("store", "undo", f"task:{first}", "--dry-run").stdout
    assert data()["receiver"] == {"uid": 18, "seen": [17]}
    main("store", "undo", f"task:{first}", "--yes")
    assert data() == versioned_mail


def test_a_killed_task_can_be_undone(hold, versioned_mail, data, spawn_python):
    job = spawn_python("""
        import os, holdover
        with holdover.task("mail/receiver") as ctx:
            for uid in (6, 7):
                ctx.store.private("uid", "taskTemplate").set(uid)
            print(ctx.task_id, flush=True)
            os._exit(1)
    """)
    task = int(job.communicate()[0])
    assert hold.undo(f"task:{task}")["changed"] == 1
    assert data() == versioned_mail


def test_a_cold_start_by_first_use_can_be_undone(hold, remember):
    remember("job/step", {"uid": 5}, version="1")
    remember("job/step", {}, version="2")
    hold.undo(hold.log("job")[1]["id"])
    assert hold.get("job/step", "uid") == 5


def test_a_removed_nodes_data_returns_once_the_node_has(hold, versioned_mail, data, template_file):
    change = hold.save_template(template_file(forward="2"))["change"]
    with pytest.raises(holdover.ConfirmationError, match="removed node receiver"):
        hold.undo(change)
    assert hold.undo(change, yes=True)["skipped"] == ["receiver"]
    hold.save_template(template_file(receiver="1", forward="2"))
    hold.undo(change)
    assert data() == versioned_mail


def test_an_undo_that_would_overfill_a_box_changes_nothing(hold, versioned_mail, everything):
    change = hold.clear("mail")["change"]
    hold.import_slots("mail/shared", {str(number): 0 for number in range(64)})
    before = everything()
    with pytest.raises(holdover.BoxFullError, match="mail/shared"):
        hold.undo(change)
    assert everything() == before


def test_undo_is_locked_by_an_active_task(hold, main, versioned_mail):
    change = hold.clear("mail")["change"]
    with holdover.task("mail/forward") as ctx:
        assert f"task {ctx.task_id}" in main("store", "undo", change, "--yes", code=4).stderr


@pytest.mark.parametrize(
    ("given", "code"), [("999999", 3), ("task:999", 3), ("x", 2), ("9" * 30, 2)]
)
def test_an_unknown_change(given, code, main, versioned_mail):
    main("store", "undo", given, code=code)


def test_the_printed_undo_command_works_on_the_store_that_was_named(main, new_store):
    other = ("--store", new_store())
    main("store", "set", "a/b", "k", "1", "--create", *other)
    notice = main("store", "rm", "a/b", "k", *other).stderr
    main(*shlex.split(notice.partition("To undo: holdover ")[2]))
    assert main("store", "get", "a/b", "k", *other).json() == 1


def test_purge_erases_the_past_of_its_target_alone(hold, main, versioned_mail, remember):
    remember("mail/receiver", {"uid": 6, "other": 1})
    result = main("store", "rm", "mail/receiver", "uid", "--purge")
    assert "undo" not in result.stderr
    assert moves(hold.log("mail/receiver")) == [[("other", None, 1)], [("folder", None, "INBOX")]]
    hold.clear("mail/receiver", purge=True)
    assert moves(hold.log("mail")) == [[("cursor", None, 4)], [("sent", None, 7)]]


def test_a_removed_nodes_past_can_be_purged(hold, main, versioned_mail, template_file):
    hold.save_template(template_file(forward="1"))
    assert hold.log("mail/receiver")
    main("store", "clear", "mail/receiver", "--yes", code=3)
    main("store", "clear", "mail/receiver", "--purge", "--yes")
    assert moves(hold.log("mail")) == [[("cursor", None, 4)], [("sent", None, 7)]]


def test_a_purge_that_is_not_agreed_to_erases_nothing(main, versioned_mail, everything):
    before = everything()
    main("store", "clear", "mail", "--purge", code=2)
    main("store", "clear", "mail", "--purge", "--dry-run")
    assert everything() == before


@pytest.mark.sqlite_only
@pytest.mark.parametrize("how", ["rm mail/copy k --purge", "clear mail --purge --yes"])
def test_a_purged_value_is_in_none_of_the_stores_files(how, main, store, template_file):
    def files_with_it():
        paths = (path for path in Path(store).parent.rglob("*") if path.is_file())
        return [path.name for path in paths if b"personal-detail" in path.read_bytes()]

    code = "await context.store.private('k', 'taskTemplate').set(context.input)"
    file = template_file(copy={"kind": "logic", "code": code})
    for value in ('"personal-detail"', "2"):
        main("run", file, "--input", value)
    assert files_with_it()
    main("store", *how.split())
    assert files_with_it() == []


def test_history_is_dropped_by_age_without_being_asked(main, versioned_mail, data):
    main("config", "set", "retention.history", "0s")
    for number in range(3):
        main("store", "set", "mail/receiver", "uid", number)
    assert moves(main("store", "log", "mail", "--json").json()["changes"]) == [[("uid", 1, 2)]]
    assert data()["forward"] == versioned_mail["forward"]


def test_a_purge_says_erased_only_where_it_overwrites(main, hold, database):
    hold.set("job/node", "name", 1, create=True)

    said = main("store", "rm", "job/node", "name", "--purge").stderr

    assert ("erased" in said, "server keeps" in said) == (
        database == "sqlite",
        database != "sqlite",
    )


def test_a_default_never_shortens_the_retention_that_another_has_set(main, hold, remember):
    def prune_after(days):
        with hold._session.db.write() as tx:
            tx.run("UPDATE changes SET made_at = made_at - ?", days * 86_400_000)
        return main("task", "prune", "--json").json()["changes"]

    main("config", "set", "retention.history", "90d")
    remember("job/step", {"n": 1})
    main("store", "set", "job/step", "n", "2")
    main("config", "unset", "retention.history")
    assert prune_after(60) == 0
    main("config", "set", "retention.history", "45d")
    assert prune_after(0) == 2
