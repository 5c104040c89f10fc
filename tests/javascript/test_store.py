"""Slots from JavaScript."""

import pytest

CURSOR = "const cursor = context.store.private('cursor', 'taskTemplate')\n"


def test_only_template_slots_outlive_the_task(run):
    script = """
        const { store } = context
        const kept = 'taskTemplate'
        const slots = [store.private('n'), store.private('n', kept), store.shared('n', kept)]
        return Promise.all(slots.map((slot, index) => slot.increment(index + 1)))
    """
    assert [run(script).result for _ in range(2)] == [[1, 2, 3], [1, 4, 6]]


def test_each_operation(run, hold):
    script = """
        return [
          await cursor.get(), (await cursor.set(5)) === undefined,
          await cursor.advance(4), await cursor.advance(6),
          await cursor.compareAndSet(5, 0), await cursor.compareAndSet(6, [1]),
          await cursor.update((list) => (list.push(2), list)),
          (await cursor.delete()) === undefined, await cursor.get(), await cursor.increment(),
        ]
    """
    expected = [None, True, False, True, False, True, [1, 2], True, None, 1]
    assert run(CURSOR + script).result == expected
    assert hold.get("t/main", "cursor") == 1


def test_python_and_javascript_fields_share_one_box(run, hold):
    fields = {
        "a": {"code": "return await context.store.private('n', 'taskTemplate').increment()"},
        "b": {
            "code": "return context.store.private('n', 'taskTemplate').increment()",
            "language": "javascript",
        },
    }
    script = """
        const own = await context.store.private('n', 'taskTemplate').get()
        return [Object.values(context.configuration).sort(), own]
    """
    assert run(script, computed=fields).result == [[1, 2], None]
    assert hold.get("t/main:config", "n") == 2


def test_a_read_then_a_write_races_unless_concurrency_is_off(run, hold):
    script = (
        CURSOR
        + """
        const seen = await cursor.get()
        globalThis.readers = (globalThis.readers ?? 0) + 1
        while (globalThis.readers < context.configuration.together) await new Promise(setImmediate)
        await cursor.set(seen + 1)
        """
    )
    run(script, messages=range(5), config={"together": 5})
    assert hold.get("t/main", "cursor") == 1
    hold.clear("t/main", yes=True)
    run(script, messages=range(5), config={"together": 1}, concurrency=False)
    assert hold.get("t/main", "cursor") == 5


def test_update_loses_nothing_beside_other_writers(run, hold):
    add = "await context.store.shared('n', 'taskTemplate')"
    rival = {"kind": "logic", "code": f"{add}.increment()"}
    run(f"{add}.update((n) => n + 1)", messages=range(100), nodes={"rival": rival})
    assert hold.get("t/shared", "n") == 200


def test_writes_that_are_not_awaited_land_in_order(run, hold):
    script = """
        const list = []
        for (let n = 0; n < 20; n++) cursor.set((list.push(n), list))
        list.length = 0
        cursor.update((list) => list.length).then(async () => {
          await null
          await cursor.increment(100)
        })
    """
    run(CURSOR + script)
    assert hold.get("t/main", "cursor") == 120


@pytest.mark.parametrize(
    "call",
    [
        "cursor.set(NaN)",
        "cursor.set('x'.repeat(70000))",
        "cursor.set(NaN).then(() => {})",
        ";[1].forEach(async () => { await cursor.get(); await cursor.set(NaN) })",
        "cursor.set(NaN); context.retry(1)",
    ],
)
def test_a_failed_write_that_is_not_awaited_fails_the_node(run, call):
    error = run(f"{CURSOR}{call}\nreturn 'fine'", code=1).error
    assert "The value" in error
    assert "main.js, line 2)" in error


def test_a_write_after_the_script_has_ended_fails_the_task(run, hold, rescued):
    script = "context.signal.onabort = () => cursor.set(1).catch(() => {})"
    ran = run(CURSOR + script, code=1, **rescued)
    assert "used the store after it had ended" in ran.error
    assert "main.js, line 2)" in ran.error
    assert hold.get("t/main", "cursor") is None


def test_a_write_left_on_a_long_timer_is_reported(run):
    assert "did not happen" in run(CURSOR + "setTimeout(() => cursor.set(1), 1e6)").stderr


@pytest.mark.parametrize(
    ("call", "name", "words"),
    [
        ("cursor.set('x'.repeat(65535))", "TooLargeError", "65,536"),
        ("cursor.set([{ __REQUENCE_type: 1 }])", "NotStorableError", "$[0] is a reference"),
        ("cursor.set(['\\ud800'])", "NotStorableError", "$[0] is not valid Unicode"),
        ("cursor.set(new Date())", "NotStorableError", "$ is of type Date"),
        ("cursor.set()", "NotStorableError", "$ is undefined"),
        ("cursor.update(async () => 1)", "NotStorableError", "$ is of type Promise"),
        ("cursor.increment()", "InputError", "Cannot add a number to a string"),
        ("cursor.advance(1)", "InputError", "Cannot advance from a string to a number"),
        ("context.store.private('x'.repeat(129)).get()", "InputError", "128 characters"),
        ("context.store.private().get()", "InputError", "name is a string"),
    ],
)
def test_a_refusal_can_be_caught_and_leaves_the_old_value(run, call, name, words):
    script = f"""
        await cursor.set('old')
        return {call}.catch(async (error) => [error.name, error.message, await cursor.get()])
    """
    ran = run(CURSOR + script)
    assert (ran.result[0], ran.result[2]) == (name, "old")
    assert words in ran.result[1]
    assert ran.json()["nodes"][0]["store_errors"] == 1


def test_a_mistyped_binding_is_refused(run):
    assert (
        "not a binding" in run("await context.store.shared('a', 'template').set(1)", code=1).error
    )


def test_a_simulated_fault_takes_on_fail(run, hold, rescued):
    script = CURSOR + "await cursor.set(1); await cursor.set(2)"
    assert run(script, "--fail-store", 2, **rescued).result == "rescued"
    assert hold.get("t/main", "cursor") == 1
