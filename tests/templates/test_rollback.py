"""Taking back a save, bump or merge."""

import re
import shlex

import pytest

import holdover


@pytest.fixture
def save(hold, write):
    def save_nodes(nodes, **options):
        tables = (f"[nodes.{name}]\n{body}\n" for name, body in nodes.items())
        file = write("mail.toml", 'name = "mail"\n' + "".join(tables))
        return hold.save_template(file, **options)["change"]

    return save_nodes


def service(version):
    return f'kind = "service"\nservice = "imap"\nversion = "{version}"'


def state(hold):
    held = {
        box["address"]: {slot["name"]: slot["value"] for slot in box["slots"]}
        for box in hold.ls("mail")["boxes"]
    }
    return hold.show_template("mail"), held


def test_the_command_that_a_migration_prints_leads_to_no_cold_start(main, hold, remember, write):
    remember("mail/fetch", {"uid": 41, "folder": "inbox"}, version="1")
    write("m.py", "def migrate(n, old, new, slots):\n    return {'last': slots['uid']}\n")
    said = main("template", "bump", "mail/fetch", 2, "--migrate", "m.py").stderr
    [command] = re.findall("holdover (.*)", said)
    main(*shlex.split(command), "--yes")

    with holdover.task("mail/fetch", version="1") as ctx:
        assert ctx.store.private("uid", "taskTemplate").get() == 41
    assert state(hold)[1]["mail/fetch"] == {"uid": 41, "folder": "inbox"}
    assert not hold.show_task(ctx.task_id)["cold_starts"]


SAVES = {
    "cold start": ({"a": service(2), "b": service(1)}, {}),
    "carried": ({"a": service(2), "b": service(1)}, {"carry": ["a"]}),
    "migrated": ({"a": service(2), "b": service(2)}, {"migrate": lambda *_: {"uid": 9, "n": 1}}),
    "renamed": ({"c": service(1), "b": service(1)}, {"carry": ["a=c"]}),
    "both": ({"c": service(2)}, {"carry": ["a=c"], "migrate": lambda *_: {"n": 1}}),
    "replaced": ({"c": service(1), "b": 'kind = "logic"\ncode = "return 1"'}, {}),
    "relabelled": ({"a": service(1) + '\nlabel = "A"', "b": service(1)}, {}),
}


@pytest.mark.parametrize(("nodes", "options"), SAVES.values(), ids=SAVES)
def test_a_save_goes_back_and_the_rollback_does_too(hold, save, nodes, options):
    save({"a": service(1), "b": service(1)})
    for address in ("mail/a", "mail/a:config", "mail/b", "mail/shared"):
        hold.set(address, "uid", address)
    before = state(hold)
    change = save(nodes, **options)
    after = state(hold)
    for wanted in (before, after, before):
        change = hold.rollback(change, yes=True)["change"]
        assert state(hold) == wanted
    assert not hold.check()["damage"]


def test_a_merge_goes_back(hold, save):
    save({"a": service(1)})
    hold.set("mail/a", "uid", 1)
    before = state(hold)
    hold.create_branch("mail@dev")
    save({"a": service(2)}, branch="dev")
    hold.rollback(hold.merge_branch("mail@dev")["change"], yes=True)
    assert state(hold) == before


def test_it_asks_and_says_what_has_moved_since(main, hold, remember):
    remember("mail/fetch", {"uid": 1}, version="1")
    change = hold.bump("mail/fetch", "2", carry=True)["change"]
    assert "although" not in main("template", "rollback", change, code=2).stderr
    remember("mail/fetch", {"uid": 2, "extra": 0}, version="2")
    hold.set("mail/shared", "untouched", 1)
    assert "2 names changed again" in main("template", "rollback", change, code=2).stderr
    preview = main("template", "rollback", change, "--dry-run", "--json").json()
    assert (preview["changed"], preview["removed"], hold.get("mail/fetch", "uid")) == (1, 1, 2)

    main("template", "rollback", change, "--yes")
    assert state(hold)[1] == {"mail/fetch": {"uid": 1}, "mail/shared": {"untouched": 1}}


def test_later_saves_go_back_first(hold, save):
    save({"a": service(1)})
    hold.set("mail/a", "uid", 1)
    before = state(hold)
    first = save({"a": service(2)})
    second = save({"b": service(2)}, carry=["a=b"])
    save({"b": service(2)})  # a rerun, which changes nothing
    with pytest.raises(holdover.InputError, match="has changed again"):
        hold.rollback(first, yes=True)
    hold.rollback(second, yes=True)
    hold.rollback(first, yes=True)
    assert state(hold) == before


def test_a_runner_on_the_version_that_was_rolled_back_is_refused(hold, remember):
    for version in "12":
        remember("mail/fetch", {"uid": 1}, version=version)
    hold.rollback(hold.bump("mail/fetch", "3", carry=True)["change"], yes=True)
    for version in "13":
        with pytest.raises(holdover.InputError, match=f"has left version {version}"):
            remember("mail/fetch", {}, version=version)
    remember("mail/fetch", {}, version="2")
    hold.bump("mail/fetch", "3", carry=True)
    remember("mail/fetch", {}, version="3")
    assert hold.get("mail/fetch", "uid") == 1


def test_nodes_that_tasks_have_made_since_stay(hold, save, remember):
    remember("job/fetch", {"uid": 1}, version="1")
    change = hold.bump("job/fetch", "2")["change"]
    remember("job/send", {"uid": 2})
    hold.rollback(change)
    assert (hold.get("job/fetch", "uid"), hold.get("job/send", "uid")) == (1, 2)

    save({"a": service(1)})
    change = save({"a": service(2)})
    with holdover.task("mail/a") as ctx:
        ctx.dataset("rows").load([{"id": 1}])
    hold.rollback(change)
    assert hold.dataset("mail/rows").show()["rows"]


def test_an_active_task_blocks_it(hold, save):
    save({"a": service(1)})
    change = save({"a": service(2)})
    hold.start_task("mail")
    with pytest.raises(holdover.BlockedError):
        hold.rollback(change, yes=True)


def test_it_is_refused_once_the_old_values_are_purged(hold, remember):
    remember("mail/fetch", {"uid": 1, "token": "x"}, version="1")
    change = hold.bump("mail/fetch", "2", carry=True)["change"]
    hold.rm("mail/fetch", "token", purge=True)
    with pytest.raises(holdover.InputError, match="erased"):
        hold.rollback(change, yes=True)


def test_it_says_what_becomes_of_datasets(hold, save):
    save({"a": service(1)})
    added = save({"a": service(1), "rows": 'kind = "data_storage"'})
    hold.dataset("mail/rows").load([{"id": 1}])
    with pytest.raises(holdover.ConfirmationError, match=r"deletes the dataset of mail/rows \(1"):
        hold.rollback(added)
    removed = save({"a": service(1)}, yes=True)
    with pytest.raises(holdover.ConfirmationError, match="data of mail/rows cannot return"):
        hold.rollback(removed)


def test_it_names_the_rows_that_would_be_ahead_of_the_cursor(hold, remember):
    remember("shop/sync", {"page": 1}, version="1")
    change = hold.bump("shop/sync", "2", carry=True)["change"]
    with holdover.task("shop/sync", version="2") as ctx:
        ctx.dataset("orders").load([{"id": 2}])
        ctx.store.private("page", "taskTemplate").set(2)
    with pytest.raises(holdover.ConfirmationError, match="rows loaded since into shop/orders"):
        hold.rollback(change)
    hold.undo(f"task:{ctx.task_id}")
    hold.rollback(change)
    assert hold.get("shop/sync", "page") == 1


def test_any_other_change_is_left_to_undo(main, hold):
    change = hold.set("mail/fetch", "uid", 1, create=True)["change"]
    assert f"store undo {change}" in main("template", "rollback", change, "-y", code=2).stderr
    main("template", "rollback", change + 1, "-y", code=3)
