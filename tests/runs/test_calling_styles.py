"""What node code can say, and what it is given."""

import asyncio
import sys
from pathlib import Path

import pytest


def test_a_logic_node_keeps_a_cursor_with_an_annotation_and_no_import(hold, template):
    path = template(
        poll="""
            cursor: StoreSlot[int] = context.store.private('lastUid', 'taskTemplate')
            start = await cursor.get() or 0
            mails = [{"uid": uid} for uid in range(start + 1, min(start + 2, 3) + 1)]
            await cursor.set(mails[-1]["uid"] if mails else start)

            shared: StoreSlot[int] = context.store.shared('lastMailUid', 'taskTemplate')
            await shared.set(start)

            def unused(slot: StoreSlot[int]) -> JSONValue: ...
            return len(mails)
        """
    )
    assert [hold.run(path)["result"] for _ in range(3)] == [2, 1, 0]
    assert hold.get("t/poll", "lastUid") == hold.get("t/shared", "lastMailUid") == 3


def test_a_generator_service_uses_slots_without_await(hold, template, seen):
    source = """
        def handler(ctx):
            cursor: StoreSlot[int] = ctx.store.shared('lastMailUid', 'taskTemplate')

            for uid in range((cursor.get() or 0) + 1, ctx.input + 1):
                yield {"subject": uid}
                cursor.set(uid)
    """
    path = template(receiver={"handler": source}, sink=seen.node("receiver"))
    for last in (2, 2, 3):
        assert hold.run(path, input=last)["status"] == "successful"
    assert seen() == [{"subject": 1}, {"subject": 2}, {"subject": 3}]


def test_a_computed_field_starts_a_service_where_a_logic_node_left_the_cursor(hold, template):
    field = """
        cursor: StoreSlot[int] = context.store.shared('lastMailUid', 'taskTemplate')
        return await cursor.get() or 0
    """
    source = """
        def handler(ctx):
            start = ctx.configuration["startAfterUid"]
            for uid in range(start + 1, start + ctx.configuration["batch"] + 1):
                yield {"mail": {"uid": uid}}
    """
    move = """
        cursor: StoreSlot[int] = context.store.shared('lastMailUid', 'taskTemplate')
        await cursor.set(context.input["mail"]["uid"])
    """
    path = template(
        receiver={
            "handler": source,
            "config": {"batch": 3},
            "computed": {"startAfterUid": {"code": field}},
        },
        move={"code": move, "inputs": ["receiver"], "concurrency": False},
    )
    hold.run(path)
    hold.run("t")
    assert hold.get("t/shared", "lastMailUid") == 6


def test_computed_fields_share_one_box_that_the_service_cannot_see(hold, template):
    count = {"code": "return await context.store.private('n', 'taskTemplate').increment()"}
    source = """
        def handler(ctx):
            own = ctx.store.private("n", "taskTemplate")
            before = own.get()
            own.set(100)
            return [ctx.configuration, before]
    """
    path = template(node={"handler": source, "computed": {"a": count, "b": count}})
    assert hold.run(path)["result"] == [{"a": 1, "b": 2}, None]
    assert hold.run(path)["result"] == [{"a": 3, "b": 4}, 100]
    assert (hold.get("t/node:config", "n"), hold.get("t/node", "n")) == (4, 100)


def test_a_field_is_computed_once_an_activation_and_not_on_a_retry(hold, template, counts):
    code = """
        context.configuration["list"].append("changed")
        if await context.store.private(f"tries {context.input}").increment() < 3:
            context.retry(0)
        return context.configuration
    """
    field = {"code": "return await context.store.private('n').increment()"}
    node = {"code": code, "computed": {"n": field}, "config": {"list": []}, "concurrency": False}
    outcome = hold.run(template(node=node), messages=["a", "b"])
    assert outcome["result"] == {"n": 2, "list": ["changed"]}
    assert (counts(outcome, "node")["received"], counts(outcome, "node")["retries"]) == (2, 4)


def test_task_slots_last_across_messages_and_not_across_tasks(hold, template):
    path = template(count="return await context.store.private('n').increment()")
    assert [hold.run(path, messages=range(5))["result"] for _ in range(2)] == [5, 5]
    assert hold.get("task:1/count", "n") == 5


def test_a_script_has_every_slot_operation(hold, template):
    code = """
        slot = context.store.private("n")
        done = [await slot.advance(5), await slot.advance(4), await slot.compare_and_set(5, 6)]
        done.append(await slot.update(lambda n: n * 2))
        await slot.delete()
        return [*done, await slot.get()]
    """
    assert hold.run(template(node=code))["result"] == [True, False, True, 12, None]


def test_a_script_may_import_from_the_future(hold, template):
    code = '"""Doc."""\nfrom __future__ import annotations\ndef f(n: Later): return n\nreturn f(1)'
    assert hold.run(template(node=code))["result"] == 1


def test_returning_a_slot_call_without_await_names_it(cli, template):
    shown = cli("run", template(node="return context.store.private('n').get()"), code=1)
    assert "Put `await` before" in shown.stderr


def test_a_forgotten_await_loses_no_write(cli, template, hold):
    shown = cli("run", template(node="context.store.private('n', 'taskTemplate').set(1)"))
    assert hold.get("t/node", "n") == 1
    assert "never awaited" in shown.stderr


def test_the_context_has_the_task_its_secrets_and_a_log(main, template, monkeypatch):
    monkeypatch.setenv("TOKEN", "abcdefgh")
    source = """
        def handler(ctx):
            ctx.debug.log("one", 1)
            ctx.debug.warn("two")
            over = ctx.terminated
            return [ctx.task_id, ctx.secrets["TOKEN"][::-1], bool(over), over.is_set()]
    """
    shown = main("run", template(secrets=["TOKEN"], node={"handler": source}), "--json")
    assert shown.json()["result"] == [shown.json()["task"], "hgfedcba", False, False]
    assert "node | one 1\nnode | warning: two\n" in shown.stderr


def test_a_command_gets_json_its_configuration_and_its_own_slots(main, hold, template, write):
    script = """
        #!/bin/sh
        echo working >&2
        n=$(holdover slot incr n --binding taskTemplate)
        echo "[$(cat), $HOLDOVER_CONFIGURATION, $n]"
    """
    write("step.sh", script).chmod(0o755)
    path = template(node={"command": ["./step.sh"], "config": {"a": 1}})
    shown = main("run", path, "--input", '"é"', "--json")
    assert shown.json()["result"] == ["é", {"a": 1}, 1]
    assert "node | working" in shown.stderr
    assert hold.get("t/node", "n") == 1


def test_a_command_may_ignore_a_large_input_and_print_nothing(hold, template):
    outcome = hold.run(template(node={"command": ["true"]}), input="x" * 1_000_000)
    assert (outcome["status"], outcome["result"]) == ("successful", None)


@pytest.mark.parametrize(
    "handler", ["code/main.py:Job.run", "pkg.main:Job.run", "code/json.py:Job.run"]
)
def test_handlers_load_afresh_for_each_run_and_leave_no_trace(hold, template, write, handler):
    source = "import neighbour\nclass Job:\n    def run(ctx): return neighbour.VALUE"
    for file in ("code/main.py", "code/json.py", "pkg/main.py"):
        write(file, source)
    path, search_path = template(node={"handler": handler}), list(sys.path)
    for value in (1, 2):
        write("neighbour.py", f"VALUE = {value}")
        assert hold.run(path)["result"] == value
    assert sys.path == search_path
    assert not list(Path().rglob("__pycache__"))


def test_a_run_works_inside_a_running_event_loop(hold, template):
    async def inside():
        return hold.run(template(node="return 1"))["result"]

    assert asyncio.run(inside()) == 1


@pytest.mark.sqlite_only
def test_a_python_run_imports_no_table_or_javascript_code(template, spawn_python):
    code = """
        import sys, holdover
        opened = holdover.open()
        print("asyncio" in sys.modules, opened.run(sys.argv[1])["status"])
        print([name for name in sys.modules if "polars" in name or "runner.javascript" in name])
    """
    shown, _ = spawn_python(code, template(node="return 1")).communicate()
    assert shown.split() == ["False", "successful", "[]"]
