"""Saves: whose data is kept, whose starts cold, and templates that have no file."""

import pytest

import holdover

RECEIVERS = ("mail/receiver", "mail/receiver:config")


def without(data, *addresses):
    return {address: slots for address, slots in data.items() if address not in addresses}


def actions(plan):
    return {step["node"]: step["action"] for step in plan["nodes"]}


@pytest.mark.parametrize(
    "change",
    [
        {"version": "1.0.1"},
        {"version": "1.0"},
        {"service": "pop3"},
        {"kind": "command", "command": ["true"]},
        None,
    ],
    ids=["patch", "spelling", "service", "kind", "removal"],
)
def test_another_program_clears_both_of_a_nodes_boxes_and_no_other(save, held, mail, change):
    plan = save(receiver=change)
    assert actions(plan) == {"receiver": "cold start" if change else "removed", "forward": "kept"}
    assert held("mail") == without(mail, *RECEIVERS)


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"forward": {"code": "return 'quite another script'"}},
        {"forward": {"inputs": ["receiver"], "concurrency": False}},
        {"receiver": {"label": "Inbox"}},
        {"receiver": {"handler": "other.py:handler", "config": {"folder": "Sent"}}},
        {"settings": {"mode": "continuous"}},
        {"alert": {"kind": "logic", "code": "pass"}},
    ],
    ids=["nothing", "script", "wires", "label", "handler", "mode", "addition"],
)
def test_any_other_edit_keeps_the_data(save, held, mail, changes):
    save(**changes)
    assert held("mail") == mail


def test_shared_data_outlives_every_node(save, held, mail):
    save(receiver=None, forward=None)
    assert held("mail") == {"mail/shared": {"cursor": 40}}


@pytest.mark.parametrize("change", [{"version": "2"}, None], ids=["version", "removal"])
def test_going_back_starts_cold_too(save, held, mail, change):
    save(receiver=change)
    save()
    assert held("mail/receiver") == {}


def test_a_new_id_loses_the_data_and_the_plan_names_the_way_to_keep_it(main, mail_file, held, mail):
    file = mail_file(forward=None, sender={"kind": "logic", "code": "return 1"})
    shown = main("template", "save", file, "--dry-run").stdout
    assert "--carry forward=sender" in shown
    assert "- sent  7" in shown
    assert held("mail") == mail


def test_the_plan_says_why_a_node_starts_cold(main, mail_file, mail):
    result = main("template", "save", mail_file(receiver={"version": "2.0.0"}))
    assert "cold start  2 names  version 1.0.0 → 2.0.0" in result.stdout
    assert "holdover store undo" in result.stderr


def test_a_dry_run_saves_no_definition(hold, mail_file, mail):
    before = hold.show_template("mail")
    hold.save_template(mail_file(receiver={"version": "2"}), dry_run=True)
    assert hold.show_template("mail") == before


@pytest.mark.parametrize("change", [{"version": "2"}, None], ids=["version", "removal"])
def test_a_running_task_keeps_the_old_data_to_itself(save, held, mail, change):
    with holdover.task("mail/receiver") as old:
        save(receiver=change)
        save(receiver={"version": "2"})
        with holdover.task("mail/receiver") as new:
            assert old.store.private("uid", "taskTemplate").increment() == 42
            old.store.private("more", "taskTemplate").set(1)
            old.store.shared("cursor", "taskTemplate").set(50)
            assert new.store.private("uid", "taskTemplate").get() is None
    assert held("mail") == {"mail/forward": {"sent": 7}, "mail/shared": {"cursor": 50}}


def test_a_duplicate_has_the_definition_and_no_data(main, hold, held, mail):
    main("template", "duplicate", "mail", "copy")
    assert hold.show_template("copy")["definition"] == hold.show_template("mail")["definition"]
    assert held("copy") == {}
    hold.set("copy/receiver", "uid", 0)
    assert held("mail") == mail
    main("template", "duplicate", "copy", "mail", code=2)


def test_deleting_a_template_deletes_its_branches_data_tasks_and_history(
    main, hold, held, save, mail, remember
):
    hold.create_branch("mail@dev")
    remember("mail@dev/receiver", {"uid": 1})
    main("template", "rm", "mail", code=2)
    assert main("template", "rm", "mail", "--dry-run", "--json").json()["names"] == 5
    assert held("mail") == mail
    main("template", "rm", "mail", "--yes")
    assert (hold.list_branches(), hold.list_tasks()) == ([], [])
    save()
    assert (held("mail"), [change["action"] for change in hold.log("mail")]) == ({}, ["save"])


def test_first_use_makes_the_template_and_node_and_says_so_once(remember, held, caplog):
    for node in ("step", "step", "other"):
        remember(f"job/{node}", {"n": 1})
    assert caplog.messages == ["Created template job and node job/step.", "Created node job/other."]
    assert held("job") == {"job/step": {"n": 1}, "job/other": {"n": 1}}


def test_first_use_makes_no_branch(remember):
    remember("job/step", {})
    with pytest.raises(holdover.NotFoundError):
        remember("job@dev/step", {})


def test_no_version_means_the_current_one_and_a_changed_one_starts_cold(remember, held, caplog):
    remember("job/step", {"a": 1}, version="1")
    remember("job/step", {"b": 1})
    remember("job/step", {"c": 1}, version="1")
    assert held("job") == {"job/step": {"a": 1, "b": 1, "c": 1}}
    remember("job/step", {"d": 1}, version="2")
    assert held("job") == {"job/step": {"d": 1}}
    assert "starts cold: version 1 → 2" in caplog.text


def test_a_first_version_keeps_what_was_seeded_but_not_what_a_run_wrote(hold, remember, held):
    hold.set("job/seeded", "n", 1, create=True)
    remember("job/ran", {"n": 1})
    remember("job/seeded", {}, version="1")
    remember("job/ran", {}, version="1")
    assert held("job") == {"job/seeded": {"n": 1}}


def test_a_task_with_no_version_cannot_write_to_the_first_version(hold, remember):
    hold.set("job/step", "n", "seed", create=True)
    with holdover.task("job/step") as old:
        remember("job/step", {}, version="1")
        old.store.private("n", "taskTemplate").set("old")
    assert hold.get("job/step", "n") == "seed"


def test_a_task_that_is_refused_does_not_change_the_version(hold, remember):
    remember("job/step", {"n": 1}, version="1")
    hold.start_task("job")
    with pytest.raises(holdover.BlockedError):
        remember("job/step", {}, version="2", exclusive=True)
    assert hold.get("job/step", "n") == 1


def test_a_template_from_a_file_refuses_an_unknown_node_or_another_version(remember, held, mail):
    with pytest.raises(holdover.NotFoundError, match="Did you mean receiver"):
        remember("mail/reciever", {})
    with pytest.raises(holdover.InputError, match="template save"):
        remember("mail/receiver", {}, version="2")
    remember("mail/receiver", {}, version="1.0.0")
    assert held("mail") == mail


@pytest.mark.parametrize("version", ["", 2, "two\nlines", "v" * 257])
def test_a_version_is_one_line_of_text(remember, version):
    with pytest.raises(holdover.InputError):
        remember("job/step", {}, version=version)
