"""A runner that names a version which its node has left is refused, and the cursor stays."""

import shlex

import pytest

import holdover

NODE = "shop/orders"


def refused(address, version, **options):
    with (
        pytest.raises(holdover.InputError, match=f"has left version {version}"),
        holdover.task(address, version=version, **options),
    ):
        pytest.fail("It started.")


@pytest.fixture(params=["task", "bump", "carry", "migrate", "merge"])
def upgraded(request, hold, remember):
    """The node has gone from version 1 to 2, and has a cursor there."""
    remember(NODE, {"page": 1}, version="1")
    match request.param:
        case "bump" | "carry":
            hold.bump(NODE, "2", carry=request.param == "carry")
        case "migrate":
            hold.bump(NODE, "2", migrate=lambda _node, _old, _new, slots: slots)
        case "merge":
            hold.create_branch("shop@dev")
            hold.bump("shop@dev/orders", "2")
            hold.merge_branch("shop@dev")
    remember(NODE, {"page": 7}, version="2")


def test_a_stale_runner_is_refused_and_changes_nothing(upgraded, hold, main, tmp_path):
    before = hold.log("shop"), hold.list_tasks()

    refused(NODE, "1")
    said = main("exec", NODE, "--version", "1", "--", "touch", "ran", code=2).stderr

    assert f"`holdover template bump {NODE} 1 --carry`" in said
    assert f"`holdover template bump {NODE} 1`" in said
    assert not (tmp_path / "ran").exists()
    assert hold.get(NODE, "page") == 7
    assert (hold.log("shop"), hold.list_tasks()) == before


@pytest.mark.parametrize(("which", "page"), [(1, 7), (3, None)])
def test_the_commands_that_it_names_go_back(hold, main, remember, which, page):
    remember(NODE, {}, version="1 beta")
    remember(NODE, {"page": 7}, version="2")
    said = main("exec", NODE, "--version", "1 beta", "--", "true", code=2).stderr

    main(*shlex.split(said.split("`")[which])[1:])

    remember(NODE, {}, version="1 beta")
    assert hold.get(NODE, "page", missing_ok=True) == page
    refused(NODE, "2")


def test_every_earlier_version_of_that_node_alone_is_refused(hold, remember):
    for version in "123":
        remember(NODE, {}, version=version)
    hold.prune_tasks(older_than="0s")
    hold.clear("shop", purge=True)
    refused(NODE, "1")
    refused(NODE, "2")
    hold.duplicate_template("shop", "twin")
    for address in ("shop/other", "other/orders", "twin/orders"):
        remember(address, {}, version="3")
        remember(address, {}, version="1")
    hold.delete_template("shop")
    remember(NODE, {}, version="3")
    remember(NODE, {}, version="1")


def test_a_preview_leaves_no_version_behind(hold, remember):
    remember(NODE, {}, version="1")
    hold.bump(NODE, "2", dry_run=True)
    remember(NODE, {"page": 1}, version="2")
    assert hold.get(NODE, "page") == 1


def test_past_versions_follow_a_branch_and_its_merge_but_not_its_discard(hold, remember):
    for version in "12":
        remember(NODE, {}, version=version)
    for branch, versions in (("shop@dev", "34"), ("shop@trial", "56")):
        hold.create_branch(branch)
        refused(f"{branch}/orders", "1")
        for version in versions:
            remember(f"{branch}/orders", {}, version=version)
    hold.discard_branch("shop@trial")
    hold.merge_branch("shop@dev")

    for version in "123":
        refused(NODE, version)
    remember(NODE, {}, version="5")


def test_a_copy_refuses_them_too(hold, remember, new_store):
    for version in "12":
        remember(NODE, {}, version=version)
    refused(NODE, "1", store=hold.copy(new_store())["destination"])


def test_a_file_can_go_back_but_a_runner_cannot(hold, main, write, remember):
    def file(version):
        node = f'kind = "command"\nversion = "{version}"\ncommand = ["true"]'
        return write(f"{version}.toml", f'name = "shop"\n[nodes.orders]\n{node}\n')

    for version in "12":
        hold.save_template(file(version))
    remember(NODE, {"page": 7})
    assert "template save" in main("exec", NODE, "--version", "1", "--", "true", code=2).stderr
    assert "template save" in main("run", "1.toml", code=2).stderr

    hold.save_template(file("1"), carry=["orders"])

    remember(NODE, {}, version="1")
    assert hold.get(NODE, "page") == 7


def test_the_fixture_refuses_them_too(holdover_node):
    def handler(ctx):
        return ctx.store.private("page", "taskTemplate").increment()

    for version in "12":
        holdover_node.run(handler, version=version)
    with pytest.raises(holdover.InputError, match="has left version 1"):
        holdover_node.run(handler, version="1")
    assert holdover_node.private == {"page": 1}
