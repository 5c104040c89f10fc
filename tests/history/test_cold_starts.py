"""Saves in the log, and tasks that say why they started cold."""

import pytest

import holdover


def versions(change):
    return [(n["address"], n["action"], n["version_before"], n["version_after"]) for n in change]


@pytest.fixture
def cold(hold, remember):
    """Runs a task, and gives each node that it started cold, with why."""

    def run(address, slots=(), **options):
        task = hold.show_task(remember(address, dict(slots), **options))
        return [(node["address"], node["why"]) for node in task["cold_starts"]]

    return run


def test_one_command_says_why_last_nights_job_resent_everything(main, remember, monkeypatch):
    remember("mail/receiver", {"uid": 500}, version="1")
    with monkeypatch.context() as there:
        there.setenv("HOLDOVER_ACTOR", "deploy")
        main("template", "bump", "mail/receiver", "2", "--reason", "new parser")
    task = remember("mail/receiver", {"uid": 501}, version="2")
    night, bump, _ = main("store", "log", "mail").stdout.split("\n\n")
    assert f"task {task}" in night
    assert "mail/receiver  cold start: version 1 → 2 (change 2)" in night
    assert bump.startswith("change 2  bump")
    assert "by deploy, with template bump\nreason: new parser" in bump
    assert "cold start: version 1 → 2 (change 2)" in main("task", "show", task).stdout


def test_a_save_that_carried_everything_is_logged_once(hold, versioned_mail, template_file):
    file = template_file(receiver="2", forward="1")
    change = hold.save_template(file, carry=["receiver"])["change"]
    assert hold.save_template(file, carry=["receiver"])["change"] is None
    logged = hold.log("mail")[0]
    assert (logged["id"], logged["edits"]) == (change, [])
    assert versions(logged["nodes"]) == [
        ("mail/forward", "kept", "1", "1"),
        ("mail/receiver", "carried", "1", "2"),
    ]
    assert versions(hold.log("mail/receiver")[0]["nodes"]) == versions(logged["nodes"])[1:]


def test_a_task_that_brings_its_own_version_is_logged_though_it_writes_nothing(hold, cold):
    assert cold("job/step", {"n": 1}, version="1") == []
    assert cold("job/step", version="2") == [("job/step", "version 1 → 2")]
    task, bump, _ = hold.log("job/step")
    assert versions(task["nodes"]) == [("job/step", "cold start", "1", "2")]
    assert task["nodes"][0]["cause"] == bump["id"]
    assert cold("job/step", version="2") == []


@pytest.mark.parametrize(
    ("why", "empty"),
    [
        ("clear", lambda hold: hold.clear("job")),
        ("purge", lambda hold: hold.clear("job/step", purge=True)),
        ("rm", lambda hold: hold.rm("job/step", "n")),
        ("undo of 1", lambda hold: hold.undo(1)),
    ],
)
def test_whatever_emptied_the_node_is_named(hold, cold, why, empty):
    cold("job/step", {"n": 1})
    empty(hold)
    assert cold("job/other") == []
    assert cold("job/step", {"n": 1}) == [("job/step", why)]
    assert cold("job/step") == []


@pytest.mark.parametrize("purge", [False, True])
def test_each_emptying_is_told_once(hold, cold, purge):
    for _ in range(2):
        cold("job/step", {"n": 1})
        hold.clear("job/step", purge=purge)
        assert (len(cold("job/step")), cold("job/step")) == (1, [])


def test_a_rename_that_was_not_carried_is_named(hold, versioned_mail, template_file, cold):
    hold.save_template(template_file(inbox="1", forward="1"))
    assert cold("mail/inbox") == [("mail/inbox", "new in the save that removed receiver")]


def test_the_task_after_a_failed_cold_start_is_cold_too(hold, versioned_mail, cold):
    hold.clear("mail/receiver")
    with pytest.raises(SystemExit), holdover.task("mail/receiver"):
        raise SystemExit(1)
    assert cold("mail/receiver") == [("mail/receiver", "clear")]


def test_data_that_was_kept_or_put_back_is_no_cold_start(hold, cold):
    cold("job/step", {"n": 1, "m": 2}, version="1")
    hold.clear("job", dry_run=True)
    hold.rm("job/step", "m")
    hold.bump("job/step", "2", carry=True)
    assert cold("job/step") == []
    hold.undo(hold.clear("job")["change"])
    assert cold("job/step", {"n": ...}) == []
    assert cold("job/step") == []
