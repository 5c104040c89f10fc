"""Which definition a run uses, and on whose data."""

import shutil
import tempfile
from pathlib import Path

import pytest

COUNT = "return await context.store.private('n', 'taskTemplate').increment({})"
SERVICE = "def handler(ctx):\n    return ctx.store.private('n', 'taskTemplate').increment()\n"


def test_a_file_is_saved_by_its_first_run_only(main, hold, template):
    path = template(node=COUNT.format(1))
    assert "Saved t." in main("run", path).stderr
    assert main("run", path).stderr == "Task 2 of t is running.\n"
    assert not any(task["temporary"] for task in hold.list_tasks())


def test_an_edited_file_runs_on_the_real_data_and_is_not_saved(main, hold, template):
    hold.run(template(node=COUNT.format(1)))
    added = {"inputs": ["node"], "code": COUNT.format("context.input")}
    shown = main("run", template(node=COUNT.format(10), added=added), "--json")
    assert shown.json()["result"] == 11
    assert all(words in shown.stderr for words in ("temporary task", "real data", "--sandbox"))
    assert hold.show_task(2)["temporary"]
    assert hold.run("t")["result"] == 12


def test_an_edited_version_is_refused_except_in_a_sandbox_where_it_starts_cold(
    main, hold, template
):
    for _ in range(2):
        hold.run(template(node={"handler": SERVICE, "version": "1"}))
    path = template(node={"handler": SERVICE, "version": "2"})
    assert "--sandbox" in main("run", path, code=2).stderr
    shown = main("run", path, "--sandbox", "--json")
    assert "starts cold" in shown.stderr
    assert [(edit["before"], edit["after"]) for edit in shown.json()["edits"]] == [(2, 1)]
    assert hold.run("t")["result"] == 3


def test_a_first_run_keeps_data_that_was_put_there_for_it_or_refuses(main, hold, template):
    hold.set("t/node", "n", 5, create=True)
    assert "would clear that of node" in main("run", template(node=COUNT.format(1)), code=2).stderr
    assert hold.run(template(node={"handler": SERVICE}))["result"] == 6


def test_a_copy_of_the_folder_runs_its_own_handlers_and_is_no_edit(hold, template, tmp_path):
    path = template(node={"handler": "def handler(ctx):\n    return 'old'\n"})
    hold.run(path)
    (tmp_path / "moved").mkdir()
    (tmp_path / "moved/node_handler.py").write_text("def handler(ctx): return 'new'")
    assert hold.run(shutil.copy(path, tmp_path / "moved"))["result"] == "new"
    assert not hold.show_task(2)["temporary"]


def test_a_branch_has_its_own_data(hold, template):
    path = template(node=COUNT.format(1))
    hold.run(path)
    hold.create_branch("t@dev")
    results = [hold.run("t@dev"), hold.run(path, branch="dev"), hold.run("t@dev", sandbox=True)]
    assert [outcome["result"] for outcome in results] == [1, 2, 3]
    assert hold.get("t/node", "n") == 1


def test_a_sandbox_sees_its_own_writes_and_keeps_none(main, hold, template, numbers):
    check = "return await context.store.shared('cursor', 'taskTemplate').get()"
    hold.save_template(template(source=numbers(15), check={"inputs": ["source"], "code": check}))
    hold.set("t/shared", "cursor", 10)
    log = hold.log("t")
    shown = main("run", "t", "--sandbox")
    assert ["Result", "14"] in map(str.split, shown.stdout.splitlines())
    assert ["t/shared", "cursor", "10", "15"] in map(str.split, shown.stdout.splitlines())
    assert "outside the store is real" in shown.stderr
    assert (hold.get("t/shared", "cursor"), hold.list_tasks(), hold.log("t")) == (10, [], log)


def test_a_command_in_a_sandbox_writes_to_the_copy_while_the_real_one_is_locked(hold, template):
    hold.save_template(
        template(node={"command": ["holdover", "slot", "incr", "n", "--binding", "taskTemplate"]})
    )
    hold.set("t/node", "n", 1)
    hold.start_task("t")
    assert hold.run("t", sandbox=True, exclusive=True)["result"] == 2
    assert hold.get("t/node", "n") == 1


@pytest.mark.sqlite_only
def test_a_sandbox_leaves_no_store_key_or_copy(hold, template, tmp_path, monkeypatch):
    monkeypatch.setenv("TOKEN", "abcdefghij")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    path = template(
        secrets=["TOKEN"],
        node="await context.store.private('k', 'taskTemplate').set(context.secrets['TOKEN'])",
    )
    assert hold.run(path, sandbox=True)["edits"][0]["after"] == "[secret:TOKEN]"
    assert list(Path().iterdir()) == [Path("t.toml")]
