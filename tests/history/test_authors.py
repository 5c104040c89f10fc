"""Who made a change or started a task, with which command, and why."""

import os
import re

import pytest

import holdover
from holdover.model import authors
from holdover.ops import config

SECRET = "Zq7vXk2Jw9RbT4mYhC8dLp3N"


def author(view):
    return view["actor"], view["command"], view["reason"]


@pytest.fixture(autouse=True)
def outside_ci(monkeypatch):
    for variable in authors._CI_RUNS:
        monkeypatch.delenv(variable, raising=False)


def test_the_actor_is_named_or_the_ci_run_or_the_user(hold, monkeypatch):
    def actor():
        hold.set("a/b", "n", os.urandom(8).hex(), create=True)
        return hold.log("a")[0]["actor"]

    assert re.fullmatch(".+@.+", actor())
    monkeypatch.setenv("GITHUB_REPOSITORY", "shop/jobs")
    monkeypatch.setenv("GITHUB_RUN_ID", "17")
    assert actor() == "github:shop/jobs/runs/17"
    monkeypatch.setenv("HOLDOVER_ACTOR", "deploy")
    assert actor() == "deploy"


def test_each_command_records_its_verb_and_reason(main, hold, versioned_mail, write, monkeypatch):
    monkeypatch.setenv("HOLDOVER_ACTOR", "deploy")
    hold.set("job/step", "n", 1, create=True)
    for address, verb, *rest in [
        ("mail", "store set", "mail/receiver", "uid", "6"),
        ("mail", "store rm", "mail/receiver", "uid"),
        ("mail", "store import", "mail/receiver", write("new.json", '{"uid": 9}')),
        ("mail", "store clear", "mail", "--yes"),
        ("job", "template bump", "job/step", "2", "--carry"),
    ]:
        main(*verb.split(), *rest, "--reason", f"for {verb}")
        logged = main("store", "log", address, "--json").json()["changes"][0]
        assert author(logged) == ("deploy", verb, f"for {verb}")
    hold.set("job/step", "n", 2)
    assert hold.log("job")[0]["reason"] is None


def test_a_program_is_recorded_without_its_folder_or_arguments(cli, hold):
    words = ["/bin/sh", "-c", "holdover slot set n 1 --keep", "an-argument"]
    cli("exec", "job/step", "--reason", "backfill", "--", *words, env={"HOLDOVER_ACTOR": "cron"})
    [change] = hold.log("job")
    assert (
        author(change) == author(hold.show_task(change["task"])) == ("cron", "exec sh", "backfill")
    )
    shown = cli("task", "show", change["task"]).stdout
    assert re.search("actor +cron\ncommand +exec sh\nreason +backfill\n", shown)


def test_listed_tasks_have_their_authors_unless_they_cannot_be_scrubbed(
    main, remember, monkeypatch
):
    def listed():
        return [author(task)[::2] for task in main("task", "ls", "--json").json()["tasks"]]

    monkeypatch.setenv("HOLDOVER_ACTOR", "cron")
    remember("open/step", {}, reason="nightly")
    remember("closed/step", {}, reason=f"try {SECRET}", secrets={"TOKEN": SECRET})
    assert listed() == [("cron", "try [secret:TOKEN]"), ("cron", "nightly")]
    config.key_file().unlink()
    assert listed() == [(None, None), ("cron", "nightly")]


def test_python_gives_its_reason_as_a_keyword(hold, remember, monkeypatch):
    monkeypatch.setattr("sys.argv", ["/srv/sync.py", "--token", SECRET])
    remember("job/step", {"n": 1}, reason="nightly")
    hold.clear("job", reason="start over")
    hold.dataset("job/rows").load([{"id": 1}], reason="first rows")
    load = hold.show_task(hold.list_tasks()[0]["task"])
    assert author(load)[1:] == ("dataset load sync.py", "first rows")
    assert [author(change)[1:] for change in hold.log("job/step")] == [
        ("store clear sync.py", "start over"),
        ("task sync.py", "nightly"),
    ]


@pytest.mark.parametrize("reason", [5, "x" * 1001], ids=["number", "long"])
def test_a_reason_that_is_no_short_text_changes_nothing(hold, versioned_mail, everything, reason):
    before = everything()
    with pytest.raises(holdover.InputError, match="reason="):
        hold.clear("mail", reason=reason)
    assert everything() == before


@pytest.mark.parametrize("as_json", [[], ["--json"]])
def test_actors_and_reasons_are_scrubbed_and_literal(
    main, hold, template_file, remember, monkeypatch, as_json
):
    hold.save_template(template_file(receiver="1", secrets=["TOKEN"]))
    text = f"[bold]\x1b[2J\nchange 9 {SECRET}"
    with monkeypatch.context() as there:
        there.setenv("TOKEN", SECRET)
        there.setenv("HOLDOVER_ACTOR", text)
        hold.set("mail/receiver", "uid", 1)
    first = main("store", "log", "mail", *as_json).stdout
    with monkeypatch.context() as there:
        there.setenv("TOKEN", SECRET[::-1])
        hold.set("mail/receiver", "uid", 2, reason=f"{SECRET[::-1]} \0 \ud800")
        task = remember("mail/receiver", {"uid": 3}, reason=text)
    log = main("store", "log", "mail", *as_json).stdout
    for shown in (first, log, main("task", "show", task, *as_json).stdout):
        assert "[secret:TOKEN]" in shown
        assert "[bold]" in shown
        assert not re.search(f"{SECRET}|{SECRET[::-1]}|\x1b|\nchange 9", shown)


def test_a_fleets_reason_keeps_one_templates_secret_from_the_others(hold, remember):
    remember("a/step", {"n": 1}, secrets={"TOKEN": SECRET})
    remember("b/step", {"n": 1})
    hold.bump("*/step", "2", yes=True, reason=f"rotate {SECRET}")
    hold.delete_template("a")
    assert hold.log("b")[0]["reason"] == "rotate [secret:TOKEN]"


def test_a_secret_in_a_reason_is_never_stored(hold, remember, sql):
    remember("a/step", {"n": 1}, secrets={"TOKEN": SECRET}, reason=SECRET)
    hold.set("a/step", "n", 2, reason=SECRET)
    hold.dataset("a/rows").load([{"id": 1}], reason=SECRET)
    hold.undo(hold.log("a")[0]["id"], reason=SECRET)
    stored = sql("SELECT reason FROM tasks UNION SELECT reason FROM changes")
    assert stored == [("[secret:TOKEN]",)]
