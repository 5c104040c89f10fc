"""Branches: data of their own, and a three-way merge."""

import pytest

import holdover

ALERT = {"kind": "logic", "code": "pass"}
EDITED = {"code": "return 2"}


@pytest.fixture(autouse=True)
def dev(hold, mail):
    hold.create_branch("mail@dev")


@pytest.fixture
def nodes(hold):
    return lambda address="mail": hold.show_template(address)["definition"]["nodes"]


def test_a_branch_starts_with_its_parents_definition_and_no_data(nodes, held):
    assert nodes("mail@dev") == nodes()
    assert held("mail@dev") == {}


def test_a_branch_shares_no_slot_not_even_a_shared_one(held, mail, save):
    with holdover.task("mail@dev/receiver") as ctx:
        assert ctx.store.shared("cursor", "taskTemplate").increment() == 1
    save(branch="dev", receiver={"version": "2"})
    assert held("mail") == mail


def test_a_merge_copies_no_data_and_deletes_the_branchs(main, hold, held, mail):
    hold.set("mail@dev/shared", "new", 1)
    main("branch", "merge", "mail@dev", "--yes")
    assert held("mail") == mail
    main("store", "ls", "mail@dev", code=3)
    main("branch", "create", "mail@dev")
    assert (held("mail@dev"), hold.log("mail@dev")) == ({}, [])


def test_a_merge_is_a_save_with_its_cold_starts(hold, held, save):
    save(branch="dev", receiver={"version": "2"})
    hold.merge_branch("mail@dev")
    assert list(held("mail")) == ["mail/forward", "mail/shared"]


def test_a_merge_keeps_what_the_parent_changed_meanwhile(hold, save, nodes):
    save(receiver={"version": "2"})
    hold.set("mail/receiver", "uid", 99)
    save({"mode": "continuous"}, branch="dev", forward=None, alert=ALERT)
    hold.merge_branch("mail@dev")
    assert list(nodes()) == ["receiver", "alert"]
    assert nodes()["receiver"]["version"] == "2"
    assert hold.show_template("mail")["definition"]["mode"] == "continuous"
    assert hold.get("mail/receiver", "uid") == 99


@pytest.mark.parametrize(
    ("on_main", "on_dev"),
    [
        ({"forward": EDITED}, {"forward": {"code": "return 3"}}),
        ({"forward": EDITED}, {"forward": None}),
        ({"forward": None}, {"forward": EDITED}),
        ({"alert": ALERT}, {"alert": ALERT | EDITED}),
        ({"receiver": None}, {"forward": {"inputs": ["receiver"]}}),
        ({"receiver": {"inputs": ["forward"]}}, {"forward": {"inputs": ["receiver"]}}),
        ({"settings": {"secrets": ["A"]}}, {"settings": {"secrets": ["B"]}}),
    ],
    ids=["edits", "edit-removal", "removal-edit", "additions", "dangling", "cycle", "settings"],
)
def test_a_conflict_is_refused_and_changes_nothing(main, save, nodes, on_main, on_dev):
    save(**on_main)
    save(branch="dev", **on_dev)
    before = nodes(), nodes("mail@dev")
    main("branch", "merge", "mail@dev", "--yes", code=4)
    assert (nodes(), nodes("mail@dev")) == before


def test_the_same_edit_on_both_sides_is_no_conflict(hold, save, nodes):
    save(forward=EDITED)
    save(branch="dev", forward=EDITED)
    hold.merge_branch("mail@dev")
    assert nodes()["forward"]["code"] == "return 2"


@pytest.mark.parametrize("command", ["merge", "discard"])
def test_a_branch_goes_only_with_agreement(main, hold, held, save, mail, command):
    save(branch="dev", receiver={"version": "2"})
    hold.set("mail@dev/shared", "n", 1)
    main("branch", command, "mail@dev", code=2)
    assert main("branch", command, "mail@dev", "--dry-run").stderr.count("Dry run") == 1
    assert (held("mail"), held("mail@dev")) == (mail, {"mail@dev/shared": {"n": 1}})


def test_a_discard_leaves_the_parent_as_it_was(main, hold, held, save, mail):
    save(branch="dev", receiver=None)
    main("branch", "discard", "mail@dev", "--yes")
    assert [branch["address"] for branch in hold.list_branches("mail")] == ["mail"]
    assert held("mail") == mail


@pytest.mark.parametrize("ending", ["merge_branch", "discard_branch"])
def test_a_branch_outlives_its_parent_with_all_that_it_inherited(hold, save, nodes, ending):
    save(branch="dev", alert=ALERT)
    hold.create_branch("mail@fix", parent="dev")
    save(branch="fix", alert=ALERT, forward=EDITED)
    wanted = nodes("mail@fix")
    getattr(hold, ending)("mail@dev")
    hold.merge_branch("mail@fix")
    assert nodes() == wanted


@pytest.mark.parametrize(
    ("command", "code"),
    [
        ("branch create mail@dev", 2),
        ("branch create mail", 2),
        ("branch create other@dev", 3),
        ("branch merge mail --yes", 2),
        ("branch discard mail@main --yes", 2),
        ("template rm mail@dev --yes", 2),
        ("template save mail.toml --branch deb", 3),
    ],
)
def test_a_wrong_branch_is_refused(main, hold, command, code):
    main(*command.split(), code=code)
    assert len(hold.list_branches()) == 2
