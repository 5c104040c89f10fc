"""A sync's inner loop: a page of 100 dicts is upserted and a cursor moves, in one synced commit.

Half of a page replaces rows scattered through the table, and half is new. No page is used twice.
A figure is the whole time of a run of pages over their number, so it includes compactions,
checkpoints and whatever a tool does to begin. In the end every tool has to hold the same rows.
"""

import os
import random
import time
from contextlib import ExitStack, closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import polars as pl
import pyarrow as pa

import holdover
from benchmarks.harness import faster

PAGE = 100
KEYS = {"integer": int, "text": lambda number: f"ord_{number * 2654435761 % 2**32:08x}"}
STATUSES = ["open", "paid", "shipped", "returned"]
EPOCH = datetime(2026, 1, 1, tzinfo=UTC)


def order(key, chance):
    """As `json.loads` gives it."""
    return {
        "id": key,
        "customer": f"customer{chance.randrange(50_000)}@example.com",
        "status": chance.choice(STATUSES),
        "quantity": chance.randrange(1, 100),
        "total": chance.randrange(100_000) / 100,
        "is_gift": chance.random() < 0.1,
        "note": f"Leave at door {chance.randrange(100)}" if chance.random() < 0.3 else None,
        "updated_at": f"{EPOCH + timedelta(seconds=chance.randrange(10**7)):%Y-%m-%dT%H:%M:%SZ}",
    }


def first_rows(size, key, chance):
    some = pl.DataFrame([order(0, chance) for _ in range(min(size, 20_000))])
    return some.sample(size, with_replacement=True, seed=0).with_columns(
        pl.col("updated_at").str.to_datetime(time_zone="UTC"), id=pl.Series(map(key, range(size)))
    )


def pages(size, key, chance, count):
    for known in range(size, size + count * PAGE // 2, PAGE // 2):
        numbers = [*chance.sample(range(known), PAGE // 2), *range(known, known + PAGE // 2)]
        chance.shuffle(numbers)
        yield [order(key(number), chance) for number in numbers]


class Ours:
    name = "holdover"

    def __init__(self, folder, first):
        self.path = folder / "store.db"
        self.store = holdover.open(self.path)
        self.store.dataset("shop/orders").load(first, keys="id")

    def sync(self, numbered_pages):
        with holdover.task("shop/sync", store=self.path, exclusive=True) as ctx:
            cursor, orders = ctx.store.private("page", "taskTemplate"), ctx.dataset("orders")
            for number, page in numbered_pages:
                with ctx.transaction():
                    orders.load(page)
                    cursor.set(number)

    def rows(self):
        return self.store.dataset("shop/orders").scan().collect()

    def close(self):
        self.store.close()


class DuckDB:
    """A primary key, and each page as an Arrow table, on a connection that stays open."""

    name = "DuckDB"
    key = "ALTER TABLE orders ADD PRIMARY KEY (id)"
    upsert = "INSERT OR REPLACE INTO orders FROM page"

    def __init__(self, folder, first):
        import duckdb

        self.db = duckdb.connect(str(folder / f"{type(self).__name__}.duckdb"))
        self.db.register("page", first.to_arrow())
        self.db.execute(f"CREATE TABLE orders AS FROM page; {self.key}")
        self.db.execute("CREATE TABLE state AS SELECT 0 AS cursor; CHECKPOINT")

    def sync(self, numbered_pages):
        for number, page in numbered_pages:
            self.db.register("page", pa.Table.from_pylist(page))
            self.db.execute(f"BEGIN; {self.upsert}; UPDATE state SET cursor = {number}; COMMIT")

    def rows(self):
        return pl.DataFrame(self.db.sql("FROM orders"))

    def close(self):
        self.db.close()


class UnkeyedDuckDB(DuckDB):
    """With no index to keep up, which is the quicker way for some tables."""

    key = ""
    upsert = "DELETE FROM orders WHERE id IN (SELECT id FROM page); INSERT INTO orders FROM page"


class Dlt:
    """One run a page, as that is what commits its rows with its state."""

    name = "dlt"

    def __init__(self, folder, first):
        os.environ["RUNTIME__LOG_LEVEL"] = "ERROR"
        import dlt

        @dlt.resource(primary_key="id", write_disposition="merge")
        def orders(number, page):
            dlt.current.resource_state()["cursor"] = number
            yield page

        destination = dlt.destinations.duckdb(str(folder / "peer.duckdb"))
        self.orders = orders
        self.pipeline = dlt.pipeline(
            "pages", pipelines_dir=str(folder), destination=destination, dataset_name="shop"
        )
        self.sync([(0, first[:PAGE].to_dicts())])  # for the columns that dlt adds to dicts
        with self.pipeline.sql_client() as client:
            client.native_connection.register("first", first[PAGE:].to_arrow())
            client.execute_sql(
                "INSERT INTO orders BY NAME"
                " SELECT *, '0' AS _dlt_load_id, id::TEXT AS _dlt_id FROM first"
            )

    def sync(self, numbered_pages):
        for number, page in numbered_pages:
            self.pipeline.run(self.orders(number, page))

    def close(self):
        self.pipeline.deactivate()


def seconds_a_page(tool, numbered_pages):
    began = time.perf_counter()
    tool.sync(numbered_pages)
    return (time.perf_counter() - began) / len(numbered_pages)


def compare(folder, size, shape, count, target):
    """Two runs of `count` pages each, in turns. dlt is given only a few."""
    folder.mkdir()
    chance = random.Random(size)
    first = first_rows(size, KEYS[shape], chance)
    feed = list(enumerate(pages(size, KEYS[shape], chance, 2 * count), start=1))
    with ExitStack() as stack:
        kinds = Ours, DuckDB, UnkeyedDuckDB, Dlt
        *tools, dlt = (stack.enter_context(closing(kind(folder, first))) for kind in kinds)
        runs = [
            [seconds_a_page(tool, run) for tool in tools] for run in (feed[:count], feed[count:])
        ]
        ours, *duckdb = (sum(times) / len(times) for times in zip(*runs, strict=True))
        on_dlt = seconds_a_page(dlt, feed[: max(count // 50, 1)])
        expected, *others = (tool.rows().sort("id") for tool in tools)
        assert all(rows.cast(expected.schema).equals(expected) for rows in others)
    work = f"Upsert {PAGE} dicts with a cursor into {size:,} rows, {shape} keys"
    yield faster(work, ours, DuckDB.name, min(duckdb), target)
    yield faster(work, ours, Dlt.name, on_dlt, None)


def run(scratch: Path, quick):
    if quick:
        yield from compare(scratch / "quick", 1000, "integer", 40, None)
        return
    for size in (1000, 1_000_000):
        for shape in KEYS:
            yield from compare(scratch / f"{size}-{shape}", size, shape, 250, 2)
