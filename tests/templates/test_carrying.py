"""`--carry`, on a save, a bump and a merge."""

import pytest

import holdover


def actions(plan):
    return {step["node"]: (step["action"], step["keep_with"]) for step in plan["nodes"]}


def test_a_carried_node_keeps_both_boxes_and_their_last_writes(
    hold, versioned_mail, data, template_file, remember
):
    remember("mail/receiver", {"uid": 6})
    before = [box["slots"] for box in hold.ls("mail/receiver")["boxes"]]
    plan = hold.save_template(template_file(receiver="2", forward="2"), carry=["receiver"])
    assert actions(plan) == {
        "receiver": ("carried", None),
        "forward": ("cold start", 'carry=["forward"]'),
    }
    assert [box["slots"] for box in hold.ls("mail/receiver")["boxes"]] == before
    assert "forward" not in data()
    with holdover.task("mail/receiver", version="2") as ctx:
        assert ctx.store.private("uid", "taskTemplate").get() == 6


def test_a_plan_names_the_flag_that_keeps_the_data(main, versioned_mail, data, template_file):
    renamed = template_file(inbox="1", forward="1")
    assert "--carry receiver=inbox keeps" in main("template", "save", renamed, "--dry-run").stdout
    assert data() == versioned_mail
    main("template", "save", renamed, "--carry", "receiver=inbox")
    assert data() == {
        box.replace("receiver", "inbox"): slots for box, slots in versioned_mail.items()
    }


def test_after_a_cold_start_the_way_back_is_the_undo(main, versioned_mail, data, template_file):
    saved = main("template", "save", template_file(receiver="2", forward="1"))
    assert "--carry receiver would have kept" in saved.stdout
    main(*saved.stderr.partition("To undo: holdover ")[2].splitlines()[0].split())
    assert data() == versioned_mail


def test_a_rename_takes_its_history_along_and_can_be_rerun(
    hold, versioned_mail, data, template_file
):
    change = hold.set("mail/receiver", "uid", 99)["change"]
    for _ in range(2):
        hold.save_template(template_file(inbox="2", forward="1"), carry=["receiver=inbox"])
    assert data()["inbox"] == {"uid": 99}
    hold.undo(change)
    assert data()["inbox"] == {"uid": 5}


def test_a_rename_can_be_carried_after_the_unsaved_file_was_run(main, hold, template_file):
    count = "return await context.store.private('n', 'taskTemplate').increment()"
    node = {"kind": "logic", "code": count}

    def file(counter, table):
        rows = {"kind": "logic", "code": f"return [{{'by': '{counter}'}}]"}
        storage = {"kind": "data_storage", "inputs": ["rows"]}
        return template_file(**{counter: node, "rows": rows, table: storage})

    for _ in range(2):
        hold.run(file("old", "ledger"))
    renamed = file("new", "book")
    assert "--carry old=new" in main("run", renamed).stderr
    planned = actions(hold.save_template(renamed, dry_run=True))
    assert planned["old"] == ("removed", 'carry=["old=new"]')
    for _ in range(2):
        hold.save_template(renamed, carry=["old=new", "ledger=book"], yes=True)
    assert hold.get("mail/new", "n") == 2
    assert set(hold.dataset("mail/book").scan().collect()["by"]) == {"old"}
    main("check")


def test_a_rename_takes_its_dataset_along(hold, template_file):
    table = {"kind": "data_storage"}
    hold.save_template(template_file(ledger=table))
    hold.dataset("mail/ledger").load([{"id": 1}, {"id": 2}])
    hold.save_template(template_file(book=table), carry=["ledger=book"])
    assert hold.dataset("mail/book").scan().collect()["id"].to_list() == [1, 2]


@pytest.mark.parametrize(
    ("carry", "code", "says"),
    [
        (["recever=inbox"], 3, "Did you mean receiver?"),
        (["receiver=inbx"], 3, "Did you mean inbox?"),
        (["receiver"], 3, "OLD=NEW"),
        (["inbox"], 2, "--carry receiver=inbox"),
        (["forward=inbox"], 2, "not a rename"),
        (["receiver=inbox", "receiver=other"], 2, "clashes"),
        ([""], 3, "no node"),
    ],
)
def test_a_slip_in_carry_saves_nothing(
    carry, code, says, main, versioned_mail, everything, template_file
):
    before = everything()
    file = template_file(inbox="1", other="1", forward="1")
    flags = [word for request in carry for word in ("--carry", request)]
    assert says in main("template", "save", file, *flags, code=code).stderr
    assert everything() == before


def test_a_carry_waits_for_tasks_that_would_move_the_data(
    hold, versioned_mail, data, template_file
):
    bumped = template_file(receiver="2", forward="1")
    with holdover.task("mail/receiver") as ctx:
        with pytest.raises(holdover.BlockedError, match=f"task {ctx.task_id}"):
            hold.save_template(bumped, carry=["receiver"])
        plan = hold.save_template(bumped, carry=["receiver"], dry_run=True)
        assert plan["blocked_by"] == [ctx.task_id]
        ctx.store.private("uid", "taskTemplate").set(6)
    hold.save_template(bumped, carry=["receiver"])
    assert data()["receiver"] == {"uid": 6}


def test_a_bump_names_its_own_flag_in_every_front_end(hold, main, remember):
    remember("job/step", {"uid": 5}, version="1")
    plan = hold.bump("job/step", "2", dry_run=True)
    assert actions(plan) == {"step": ("cold start", "carry=True")}
    printed = main("template", "bump", "job/step", "2", "--dry-run", "--json").json()
    assert printed == plan | {"nodes": [plan["nodes"][0] | {"keep_with": "--carry"}]}
    main("template", "bump", "job/step", "2", "--carry")
    remember("job/step", {}, version="2")
    assert hold.get("job/step", "uid") == 5
    hold.bump("job/step", "3")
    assert hold.get("job/step", "uid") is None


def test_a_bump_is_not_for_a_template_with_a_file(main, versioned_mail, data):
    assert "template save" in main("template", "bump", "mail/receiver", "2", code=2).stderr
    assert data() == versioned_mail


def test_a_merge_carries_the_parents_data_not_the_branchs(
    hold, versioned_mail, data, template_file
):
    hold.create_branch("mail@dev")
    hold.save_template(template_file(inbox="2", forward="1"), branch="dev")
    hold.set("mail@dev/inbox", "uid", 1000)
    hold.merge_branch("mail@dev", carry=["receiver=inbox"])
    assert data()["inbox"] == {"uid": 5}
