"""A secret that a task obtains as it runs is masked like one that it was started with."""

import pytest

import holdover
from holdover.ops import config

TOKEN = "tok-5f1c9a7e2b"


def test_an_assigned_secret_is_masked_in_views_and_read_as_it_was_written(main):
    with holdover.task("shop/orders") as ctx:
        ctx.secrets["T"] = TOKEN
        ctx.store.private("token", "taskTemplate").set(TOKEN)
        assert ctx.secrets == {"T": TOKEN}
        assert TOKEN not in repr(ctx.secrets)
        assert TOKEN not in main("store", "ls", "shop").output
    assert main("store", "get", "shop/orders", "token", code=5).json() == "[secret:T]"
    assert main("store", "get", "shop/orders", "token", "--reveal").json() == TOKEN


def test_a_replaced_or_deleted_secret_stays_masked(hold):
    with holdover.task("shop/orders", secrets={"T": "first-value"}) as ctx:
        ctx.secrets.update(T="second-value")
        ctx.secrets["T"] = "third-value"
        del ctx.secrets["T"]
        ctx.store.private("all", "taskTemplate").set("first-value second-value third-value")
    assert hold.peek("shop/orders", "all")["value"] == "[secret:T] [secret:T] [secret:T]"


@pytest.mark.parametrize(("name", "value"), [("T", ""), ("T", None), ("T", b"x"), (TOKEN, "T")])
def test_what_cannot_be_a_secret_is_refused(store, name, value):
    with holdover.task("shop/orders") as ctx:
        with pytest.raises(holdover.InputError) as refusal:
            ctx.secrets[name] = value
        assert TOKEN not in str(refusal.value)
        assert not ctx.secrets


def test_a_stopped_task_declares_nothing(hold):
    with holdover.task("shop/orders") as ctx:
        hold.stop_task(ctx.task_id)
        with pytest.raises(holdover.TaskOverError):
            ctx.secrets["T"] = TOKEN
    assert hold.list_secrets("shop") == []


@pytest.mark.parametrize("value", [[TOKEN, "--string"], [f'{{"access": "{TOKEN}"}}']])
def test_slot_set_declares_its_value(cli, main, value):
    command = ["holdover", "slot", "set", "token", *value, "--binding", "taskTemplate"]
    cli("exec", "shop/orders", "--", *command, "--secret", "T")
    shown = main("store", "ls", "shop").output
    assert "[secret:T]" in shown
    assert TOKEN not in shown
    main("check")


def test_a_handler_under_the_fixture_declares_one_and_no_key_is_made(holdover_node):
    def handler(ctx):
        ctx.secrets["T"] = TOKEN
        ctx.debug("got", TOKEN)
        ctx.store.private("token", "taskTemplate").set(TOKEN)

    assert holdover_node.run(handler).log == ["got [secret:T]"]
    assert holdover_node.private == {"token": TOKEN}
    assert not config.key_file().exists()
