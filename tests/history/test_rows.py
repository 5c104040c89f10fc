"""One history for slots and rows: undo, the dataset's log, reading the past, and retention."""

import shutil
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

import holdover
from holdover import BlockedError, ConfirmationError, InputError, NotFoundError
from holdover.ops.datasets import garbage

HOUR = 3_600_000
DAY = 24 * HOUR


@pytest.fixture(autouse=True)
def no_grace(monkeypatch):
    monkeypatch.setattr(garbage, "SHARED_GRACE_SECONDS", 0)


@pytest.fixture
def orders(hold):
    return hold.dataset("shop/orders")


@pytest.fixture
def sync(store):
    """Runs a task that stores each page's row in those datasets, with its cursor."""

    def run(*pages, into=("orders",)):
        with holdover.task("shop/sync", store=store) as ctx:
            for page in pages:
                store_page(ctx, page, into)
        return f"task:{ctx.task_id}"

    return run


def store_page(ctx, page, into=("orders",)):
    with ctx.transaction():
        for node in into:
            ctx.dataset(node).load([{"id": page}])
        ctx.store.private("page", "taskTemplate").set(page)


def ids(dataset, as_of=None):
    return [row["id"] for row in dataset.scan(as_of=as_of).collect().to_dicts()]


def cursor(hold):
    return hold.get("shop/sync", "page", default=None)


def files(hold):
    return sorted(Path(hold.dataset_folder()["folder"]).glob("*/*/*"))


def pass_time(hold, milliseconds):
    with hold._session.db.write() as tx:
        for table, columns in {
            "changes": ["made_at"],
            "datasets": ["updated_at"],
            "dataset_history": ["made_at", "old_since"],
            "tasks": ["started_at", "ended_at"],
        }.items():
            tx.run(
                f"UPDATE {table} SET " + ", ".join(f"{c} = {c} - {milliseconds}" for c in columns)
            )


@pytest.mark.parametrize("route", ["store", "dataset"])
def test_either_undo_takes_back_a_runs_rows_and_cursor(hold, orders, sync, main, route):
    sync(1, 2)
    task = sync(3, 4, 5)
    said = main(route, "undo", task if route == "store" else "shop/orders").stderr
    assert "1 name changed" in said
    assert "from 5 to 2 rows" in said
    assert (ids(orders), cursor(hold)) == ([1, 2], 2)

    main("dataset", "undo", "shop/orders", "--redo")
    assert (ids(orders), cursor(hold)) == ([1, 2, 3, 4, 5], 5)
    assert hold.check()["damage"] == []


def test_later_changes_are_named_and_go_whole(hold, orders, sync, main):
    lines = hold.dataset("shop/lines")
    sync(1, into=["orders", "lines"])
    wrong = sync(2)
    later = sync(3, into=["orders", "lines"])
    drawn_in = sync(4, into=["lines"])

    question = main("store", "undo", wrong, code=2).stderr
    assert later.replace(":", " ") in question
    assert drawn_in.replace(":", " ") in question
    assert len(hold.undo(wrong, dry_run=True)["also_undone"]) == 2
    assert (ids(orders), ids(lines), cursor(hold)) == ([1, 2, 3], [1, 3, 4], 4)

    undone = hold.undo(wrong, yes=True)
    assert (ids(orders), ids(lines), cursor(hold)) == ([1], [1], 1)
    hold.undo(undone["change"])
    assert (ids(orders), ids(lines), cursor(hold)) == ([1, 2, 3], [1, 3, 4], 4)


def test_tasks_that_took_turns_go_back_together(hold, store, orders, sync):
    sync(1)
    with holdover.task("shop/sync", store=store) as slow:
        slow.dataset("orders").load([{"id": 2}])
        quick = sync(3)
        with hold._session.db.write() as tx:
            tx.run("UPDATE history SET touched_at = touched_at - 5")
        store_page(slow, 4)
    with pytest.raises(ConfirmationError, match=f"task {slow.task_id}"):
        hold.undo(quick)
    hold.undo(quick, yes=True)
    assert (ids(orders), cursor(hold)) == ([1], 1)


def test_dataset_undo_asks_if_the_cursor_has_moved_since(hold, orders, sync, main):
    sync(1)
    sync(2)
    hold.set("shop/sync", "page", 9)
    assert "changed again" in main("dataset", "undo", "shop/orders", code=2).stderr
    assert (ids(orders), cursor(hold)) == ([1, 2], 9)
    main("dataset", "undo", "shop/orders", "--yes")
    assert (ids(orders), cursor(hold)) == ([1], 1)


def test_files_taken_follow_every_undo(hold, orders, write):
    days = [write(f"{name}.csv", f"id\n{n}\n") for n, name in enumerate("abc")]
    tasks = [orders.load(day)["task"] for day in days]
    undone = hold.undo(f"task:{tasks[1]}", yes=True)
    assert orders.load(days[0], days[2])["inserted"] == 1

    hold.undo(undone["change"], yes=True)
    assert orders.load(*days)["skipped"]
    assert ids(orders) == [0, 1, 2]


def test_a_missing_old_file_refuses_the_whole_undo(hold, orders, sync):
    sync(1)
    [old] = files(hold)
    orders.load([{"id": 7}], mode="replace")
    task = sync(2)
    old.unlink()
    with pytest.raises(holdover.StoreError):
        hold.undo(orders.log()[1]["id"], yes=True)
    assert (ids(orders), cursor(hold)) == ([7, 2], 2)
    assert old.name in hold.check()["damage"][0]["problem"]
    hold.undo(task)


def test_an_active_task_blocks_the_undo_of_rows(hold, orders):
    task = orders.load([{"id": 1}])["task"]
    hold.start_task("shop")
    with pytest.raises(BlockedError):
        hold.undo(f"task:{task}")


def test_clear_names_the_slots_that_were_written_with_the_rows(sync, main):
    sync(1)
    assert "page in shop/sync" in main("dataset", "clear", "shop/orders", code=2).stderr


def test_a_purge_leaves_no_rows_to_read_and_no_half_undo(hold, orders, sync):
    sync(1)
    task = sync(2)
    orders.clear(purge=True)
    for attempt in (lambda: hold.undo(task, yes=True), lambda: ids(orders, task), orders.undo):
        with pytest.raises(NotFoundError):
            attempt()
    assert (files(hold), cursor(hold)) == ([], 2)


@pytest.mark.parametrize("purge", [("rm", "shop/sync", "page"), ("clear", "shop", "--yes")])
def test_rows_go_back_without_a_purged_cursor_only_if_agreed(hold, orders, sync, main, purge):
    sync(1)
    task = sync(2)
    before = ids(orders)
    main("store", *purge, "--purge")
    hold.set("shop/sync", "page", 2)
    for attempt in (lambda: hold.undo(task), orders.undo):
        with pytest.raises(ConfirmationError, match="purged"):
            attempt()
    assert ids(orders) == before

    orders.undo(yes=True)
    assert (ids(orders), cursor(hold)) == ([1], 2)


def test_the_logs_and_a_task_tell_of_rows(hold, orders, main, write):
    orders.load(write("a.csv", "id,n\n1,1\n2,1\n"), keys="id")
    task = orders.load(write("b.csv", "id,n\n2,2\n3,2\n"))["task"]
    orders.clear()
    orders.undo()
    changes = main("dataset", "log", "shop/orders", "--json").json()["changes"]
    assert [[c[k] for k in ("inserted", "updated", "deleted", "rows")] for c in changes] == [
        [3, 0, 0, 3],
        [0, 0, 3, 0],
        [1, 1, 0, 3],
        [2, 0, 0, 2],
    ]
    assert (changes[2]["task"], Path(changes[2]["source"]).name) == (task, "b.csv")
    assert "dataset clear" in main("dataset", "log", "shop/orders").stdout
    for command in (["store", "log", "shop/orders"], ["task", "show", task]):
        assert "rows: 1 inserted, 1 updated" in main(*command).stdout
    assert len(orders.log(limit=1)) == 1


def test_as_of_reads_the_rows_after_a_change_or_at_a_time(hold, orders, sync, main):
    first = sync(1, 2)
    aside = hold.set("shop/sync", "note", 1)["change"]
    pass_time(hold, 2 * HOUR)
    sync(3)
    now = datetime.now(UTC)
    for moment in (first, aside, orders.log()[1]["id"], now - timedelta(hours=1)):
        assert ids(orders, moment) == [1, 2]
    assert ids(orders, orders.log()[1]["made_at"]) == [1, 2]
    assert ids(orders, now - timedelta(hours=3)) == []
    assert ids(orders, now + timedelta(hours=1)) == [1, 2, 3]

    flags = ("--as-of", first)
    assert main("dataset", "show", "shop/orders", *flags, "--json").json()["rows"] == 2
    answer = main("dataset", "query", "shop/orders", "SELECT max(id) m FROM data", *flags, "--json")
    assert answer.json()["data"] == [{"m": 2}]
    assert main("dataset", "export", "shop/orders", *flags).stdout.split() == ["id", "1", "2"]
    with pytest.raises(InputError, match="neither a change nor a time"):
        ids(orders, "yesterday")
    with pytest.raises(NotFoundError):
        ids(orders, 999)


def test_old_rows_expire_but_the_last_change_can_always_be_undone(hold, orders, sync):
    first = sync(1)
    orders.load([{"id": 2}], mode="replace")
    last = sync(3)
    pass_time(hold, 8 * DAY)
    assert len(files(hold)) == 3
    hold.prune_tasks()
    assert len(files(hold)) == 2
    for attempt in (lambda: hold.undo(first, yes=True), lambda: ids(orders, first)):
        with pytest.raises(NotFoundError, match=r"expired|no longer kept"):
            attempt()
    assert (ids(orders), cursor(hold)) == ([2, 3], 3)

    pass_time(hold, 400 * DAY)
    hold.prune_tasks()
    now = datetime.now(UTC)
    with pytest.raises(NotFoundError):
        ids(orders, now - timedelta(days=500))
    hold.undo(last)
    assert (ids(orders), cursor(hold)) == ([2], 1)


def test_a_longer_retention_of_rows_keeps_their_changes(main, store, sync):
    main("config", "set", "retention.datasets", "90d")
    first = sync(1)
    sync(2)
    with holdover.open(store) as hold:
        pass_time(hold, 60 * DAY)
        hold.prune_tasks()
        hold.undo(first, yes=True)
        assert (ids(hold.dataset("shop/orders")), cursor(hold)) == ([], None)


def test_a_year_of_loads_keeps_a_weeks_worth(hold, orders):
    """One load every four days stands for the hourly ones of the benchmark."""
    sizes = []
    for load in range(91):
        orders.load([{"id": n, "seen": 1000 + load} for n in range(50)], keys="id")
        pass_time(hold, 4 * DAY)
        with hold._session.db.read() as tx:
            tables = ("changes", "dataset_history", "dataset_old_parts")
            counts = [tx.rows(f"SELECT count(*) FROM {table}")[0][0] for table in tables]
        sizes.append((len(files(hold)), *counts))
    assert set(sizes[30:]) <= set(sizes[:30])


def test_a_copy_has_the_past_too(hold, orders, sync, main, store, new_store, tmp_path):
    first = sync(1)
    orders.load([{"id": 2}], mode="replace")
    (folder := tmp_path / "elsewhere").mkdir()
    main("copy", store, target := new_store(), "--dataset-folder", folder)
    shutil.rmtree(hold.dataset_folder()["folder"])
    with holdover.open(target) as other:
        assert ids(other.dataset("shop/orders"), first) == [1]
        assert other.check()["damage"] == []


def test_a_rename_carries_the_past(hold, orders, write):
    def save(node, **options):
        text = f'name = "shop"\n[nodes.{node}]\nkind = "data_storage"\n'
        hold.save_template(write("shop.toml", text), **options)

    save("orders")
    first = orders.load([{"id": 1}])["task"]
    orders.load([{"id": 2}])
    save("sales", carry=["orders=sales"])
    sales = hold.dataset("shop/sales")
    assert [change["rows"] for change in sales.log()] == [2, 1]
    assert ids(sales, f"task:{first}") == [1]


def test_a_secret_in_a_files_name_stays_out_of_the_logs(store, main, write):
    secret = "s3cr3t-t0ken-value"
    with holdover.task("shop/sync", store=store, secrets={"TOKEN": secret}) as ctx:
        ctx.dataset("orders").load(write(f"{secret}.csv", "id\n1\n"))
        ctx.store.private(secret, "taskTemplate").set(1)
    for command in (["dataset", "log", "shop/orders"], ["store", "log", "shop"]):
        shown = main(*command, "--json").stdout
        assert ".csv" in shown
        assert secret not in shown
    assert secret not in main("dataset", "clear", "shop/orders", code=2).stderr


def test_tab_offers_a_datasets_changes(hold, orders, sync, main):
    sync(1)
    hold.set("shop/sync", "note", 1)
    sync(2)
    offered = main("__complete", "fish", "--", "dataset", "show", "shop/orders", "--as-of", "")
    words = [line.partition("\t")[0] for line in offered.stdout.splitlines()[1:]]
    assert words == [str(change["id"]) for change in orders.log()]


def test_a_sandbox_leaves_history_alone(hold, orders, write):
    text = """name = "shop"
        nodes.rows = { kind = "static_data", rows = [{ id = 3 }] }
        nodes.orders = { kind = "data_storage", inputs = ["rows"] }"""
    hold.save_template(write("shop.toml", text))
    orders.load([{"id": 1}])
    orders.load([{"id": 2}])
    orders.undo()
    before = orders.log()
    assert hold.run("shop", sandbox=True)["status"] == "successful"
    assert (orders.log(), ids(orders)) == (before, [1])
