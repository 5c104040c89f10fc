"""How messages move: sources, outputs, joins, and the result."""

import random

import pytest

JITTER = "import asyncio, random\nawait asyncio.sleep(random.random() / 200)\nreturn context.input"


def yields(*values):
    return {"handler": f"def handler(ctx):\n    yield from {list(values)!r}\n"}


def test_sources_get_null_by_default_or_the_input_once(hold, template):
    path = template(
        "linear", a="return [context.input]", b={"inputs": ["a"], "code": "return [context.input]"}
    )
    assert hold.run(path)["result"] == [[None]]
    assert hold.run(path, input={"n": 2**70})["result"] == [[{"n": 2**70}]]


def test_the_result_is_by_node_when_there_are_several_final_nodes(hold, template):
    assert hold.run(template(a="return 1", b="return 2"))["result"] == {"a": 1, "b": 2}


def test_a_handled_error_does_not_change_the_shape_of_the_result(hold, template):
    path = template(a={"code": "return 4 // context.input", "on_fail": "alert"}, alert="return 0")
    assert [hold.run(path, messages=sent)["result"] for sent in ([2], [0, 2], [0])] == [2, 2, 0]


def test_each_node_gets_its_own_copy_of_a_message_as_it_was_sent(hold, template, seen):
    source = """
        def handler(ctx):
            reused = []
            for n in range(3):
                reused.append(n)
                yield reused
    """
    spoil = {"inputs": ["source"], "code": "context.input.clear()"}
    hold.run(template(source={"handler": source}, spoil=spoil, sink=seen.node("source")))
    assert seen() == [[0], [0, 1], [0, 1, 2]]


def test_a_named_output_goes_down_its_own_wires_alone(hold, template, counts, seen):
    split = "n = context.input\nreturn n and context.to_output('odd' if n % 2 else 'even', n)"
    plain = {"inputs": ["split"], "code": "return context.input"}
    outcome = hold.run(
        template(split=split, odd=seen.node("split.odd"), plain=plain), messages=range(6)
    )
    assert seen() == [1, 3, 5]
    assert outcome["result"] == {"odd": 5, "plain": 0}
    assert counts(outcome, "plain")["received"] == 1
    [note] = counts(outcome, "split")["notes"]
    assert note == {"text": "Sent to its output 'even', which has no wire.", "count": 2}


def test_a_join_waits_for_all_its_inputs_and_names_them_by_node(hold, template, seen):
    hold.run(template(a=yields(1, 2, 3), b=yields("x", "y", "z"), join=seen.node("a", "b")))
    assert seen() == [{"a": 1, "b": "x"}, {"a": 2, "b": "y"}, {"a": 3, "b": "z"}]


def test_a_join_keeps_one_message_together_though_branches_finish_out_of_order(
    hold, template, seen
):
    branch = {"inputs": ["source"], "code": JITTER}
    path = template(source=yields(*range(300)), a=branch, b=branch, join=seen.node("a", "b"))
    hold.run(path)
    assert sorted((pair["a"], pair["b"]) for pair in seen()) == [(n, n) for n in range(300)]


def test_a_message_that_one_branch_drops_is_paired_with_no_other(hold, template, seen, counts):
    even = {
        "inputs": ["source"],
        "code": "return context.to_output('odd' if context.input % 2 else None, context.input)",
    }
    path = template(source="return context.input", even=even, join=seen.node("source", "even"))
    outcome = hold.run(path, messages=range(6))
    assert seen() == [{"source": n, "even": n} for n in (0, 2, 4)]
    assert outcome["status"] == "successful"
    assert "3 messages found no partner" in counts(outcome, "join")["notes"][0]["text"]


def test_errors_on_both_branches_leave_no_halves_to_be_paired(hold, template, numbers, seen):
    def failing_on(number):
        code = f"assert context.input != {number}\nreturn context.input"
        return {"inputs": ["source"], "code": code, "on_fail": "alert"}

    join = seen.node("a", "b")
    path = template(source=numbers(4), a=failing_on(2), b=failing_on(3), alert="pass", join=join)
    assert hold.run(path)["status"] == "successful"
    assert seen() == [{"a": 1, "b": 1}, {"a": 4, "b": 4}]


def test_two_outputs_of_one_node_are_joined_by_wire(hold, template, seen):
    source = """
        def handler(ctx):
            for n in range(4):
                yield ctx.to_output("ab"[n % 2], n)
                ctx.store.private("cursor", "taskTemplate").set(n)
    """
    outcome = hold.run(template(source={"handler": source}, join=seen.node("source.a", "source.b")))
    assert seen() == [{"source.a": 0, "source.b": 1}, {"source.a": 2, "source.b": 3}]
    assert (outcome["status"], outcome["stored_messages"]) == ("successful", 0)


def test_a_long_wait_at_a_join_goes_to_the_store_and_comes_back_in_order(hold, template, seen):
    source = """
        import holdover

        def handler(ctx):
            for output in "ab":
                for n in range(1400):
                    yield ctx.to_output(output, n)
                if output == "a":
                    with holdover.open() as hold:
                        assert hold.show_task(ctx.task_id)["stored_messages"] == 1000
    """
    outcome = hold.run(template(s={"handler": source}, join=seen.node("s.a", "s.b")))
    assert (outcome["status"], outcome["stored_messages"]) == ("successful", 0)
    assert seen() == [{"s.a": n, "s.b": n} for n in range(1400)]


def test_a_service_in_the_middle_may_yield_many_for_one(hold, template, seen):
    each = {
        "inputs": ["lists"],
        "handler": "def handler(ctx):\n    yield from ctx.input\n",
        "concurrency": False,
    }
    hold.run(template(lists=yields([1, 2], [], [3]), each=each, sink=seen.node("each")))
    assert seen() == [1, 2, 3]


def test_a_source_runs_only_so_far_ahead_of_a_slow_node(hold, template):
    source = """
        import shared_state

        def handler(ctx):
            for shared_state.yielded in range(3000):
                yield shared_state.yielded
    """
    slow = """
        import asyncio, shared_state
        await asyncio.sleep(0.2 if context.input == 0 else 0)
        shared_state.lead = max(shared_state.lead, shared_state.yielded - context.input)
        return shared_state.lead
    """
    path = template(
        source={"handler": source}, slow={"inputs": ["source"], "code": slow, "concurrency": False}
    )
    path.with_name("shared_state.py").write_text("lead = 0")
    assert 1 < hold.run(path)["result"] <= 256


def test_messages_come_from_a_file_as_people_save_it(main, template, seen, tmp_path):
    path = template(sink=seen.node())
    for encoding in ("utf-8", "utf-8-sig", "utf-16"):
        (tmp_path / "in.jsonl").write_bytes('{"a": "é\u2028"}\r\n\r\n  2 \r\n3'.encode(encoding))
        main("run", path, "--messages", "in.jsonl")
    assert seen() == [{"a": "é\u2028"}, 2, 3] * 3


def test_messages_come_from_standard_input(cli, template, spawn):
    run = spawn("holdover", "run", template(n="return context.input"), "--messages", "-", "--json")
    assert '"result":2' in run.communicate("1\n2\n")[0]


@pytest.mark.parametrize("line", ["{broken", "NaN", "0.12345678901234567890123"])
def test_a_bad_line_is_refused_before_anything_runs(main, hold, template, seen, write, line):
    write("in.jsonl", f"1\n\n{line}\n")
    shown = main("run", template(sink=seen.node()), "--messages", "in.jsonl", code=2)
    assert "in.jsonl, line 3" in shown.stderr
    assert seen() == hold.list_tasks() == []


@pytest.mark.parametrize(
    ("arguments", "code", "said"),
    [
        (["missing.toml"], 2, "Cannot read missing.toml"),
        (["missing"], 3, "no template missing"),
        (["t.toml", "--branch", "dev"], 3, "no template t"),
        (["t.toml", "--input", "text"], 2, "double quotes"),
        (["t.toml", "--messages", "missing.jsonl"], 2, "Cannot read missing.jsonl"),
        (["t.toml", "--messages", "t.toml", "--input", "1"], 2, "Leave one out"),
        (["t.toml", "--max-messages", "0"], 2, "--max-messages is 1 or more"),
        (["t.toml", "--reconnect-after", "1"], 2, "is linear"),
    ],
)
def test_bad_usage_starts_no_task(main, hold, template, arguments, code, said):
    template("linear", node="return 1")
    assert said in main("run", *arguments, code=code).stderr
    assert hold.list_tasks() == []


@pytest.mark.parametrize("seed", range(8))
def test_in_any_wiring_every_node_gets_every_message_once(hold, template, seed):
    chance = random.Random(seed)
    nodes = {"n0": yields(*range(40))}
    for number in range(1, 8):
        inputs = chance.sample(sorted(nodes), chance.randint(1, min(3, len(nodes))))
        pick = "[value] = set(given.values()) if isinstance(given, dict) else [given]"
        node = {"inputs": inputs, "concurrency": chance.random() < 0.5}
        if chance.random() < 0.3:
            node["handler"] = (
                f"def handler(ctx):\n    given = ctx.input\n    {pick}\n    return value\n"
            )
        else:
            node["code"] = (
                f"given = context.input\n{pick}\n{JITTER.replace('context.input', 'value')}"
            )
        nodes[f"n{number}"] = node
    outcome = hold.run(template(**nodes))
    assert outcome["error"] is None
    assert [node["sent"] for node in outcome["nodes"]] == [40] * 8


def test_a_line_of_joins_may_be_longer_than_the_stack_is_deep(hold, template):
    nodes = {"j0": "return 0"}
    for n in range(1, 1100):
        nodes[f"s{n}"] = "pass"
        nodes[f"j{n}"] = {"inputs": [f"j{n - 1}", f"s{n}"], "code": f"return {n}"}
    assert hold.run(template(**nodes))["result"] == 1099
