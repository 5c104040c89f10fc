"""Two writers, no referee."""

from concurrent.futures import ThreadPoolExecutor


def test_the_counter_example_loses_counts_only_where_activations_race(hold, example):
    folder = example("counter")
    result = hold.run(folder / "counter.toml", messages=folder / "visits.jsonl")["result"]
    assert result["in_turn"] == result["atomic"] == 20
    assert result["racing"] < 20


def test_read_then_write_loses_counts_with_concurrency_on(hold, template):
    code = """
        import asyncio
        count = context.store.private("n")
        before = await count.get() or 0
        await context.store.private("have read").increment()
        while await context.store.private("have read").get() < 10:
            await asyncio.sleep(0.001)
        await count.set(before + 1)
    """
    hold.run(template(count=code), messages=range(10))
    assert hold.get("task:1/count", "n") == 1


def test_with_concurrency_off_activations_wait_in_order_of_arrival(hold, template):
    code = """
        import asyncio
        order = context.store.private("order")
        before = await order.get() or []
        await asyncio.sleep(0.002 * (context.input % 3))
        await order.set([*before, context.input])
    """
    hold.run(template(node={"code": code, "concurrency": False}), messages=range(30))
    assert hold.get("task:1/node", "order") == list(range(30))


def test_a_retry_keeps_its_place_in_the_order(hold, template, seen):
    code = """
        if context.input == 1 and await context.store.private("tries").increment() < 3:
            context.retry(5)
        return context.input
    """
    hold.run(
        template(node={"code": code, "concurrency": False}, sink=seen.node("node")),
        messages=range(4),
    )
    assert seen() == [0, 1, 2, 3]


def test_increment_loses_no_count_between_activations_nodes_and_threads(hold, template):
    service = {"handler": "def handler(ctx):\n    ctx.store.shared('n').increment()\n"}
    path = template(logic="await context.store.shared('n').increment()", service=service)
    hold.run(path, messages=range(100))
    assert hold.get("task:1/shared", "n") == 200


def test_activations_of_a_service_run_in_parallel(hold, template):
    source = """
        import threading
        together = threading.Barrier(4)

        def handler(ctx):
            together.wait(30)
    """
    assert hold.run(template(node={"handler": source}), messages=range(4))["status"] == "successful"


def test_the_switch_does_not_make_two_nodes_wait_for_each_other(hold, template):
    code = """
        import asyncio
        before = await context.store.shared("n").get() or 0
        await context.store.shared("have read").increment()
        while await context.store.shared("have read").get() < 2:
            await asyncio.sleep(0.001)
        await context.store.shared("n").set(before + 1)
    """
    node = {"code": code, "concurrency": False}
    hold.run(template(a=node, b=node))
    assert hold.get("task:1/shared", "n") == 1


MEET = """
    import asyncio
    here = context.store.private("here", "taskTemplate")
    await here.increment()
    while await here.get() < 2:
        await asyncio.sleep(0.01)
    return await context.store.private("own").increment()
"""


def test_two_tasks_of_one_template_share_its_data_and_not_their_own(hold, template, spawn):
    hold.save_template(template(meet=MEET))
    runs = [spawn("holdover", "run", "t", "--json") for _ in range(2)]
    assert all('"result":1,' in run.communicate()[0] for run in runs)
    assert hold.get("t/meet", "here") == 2


def test_two_runs_can_share_one_process(hold, template):
    hold.save_template(template(meet=MEET))
    with ThreadPoolExecutor() as threads:
        outcomes = list(threads.map(hold.run, ["t", "t"]))
    assert [outcome["result"] for outcome in outcomes] == [1, 1]


def test_exclusive_refuses_a_second_task(main, hold, template):
    hold.save_template(template(node="return 1"))
    hold.start_task("t")
    assert "task 1" in main("run", "t", "--exclusive", code=4).stderr
