"""Random runs, clears, compactions and undos, against what a model held at each change."""

import random
from typing import NamedTuple

import pytest

import holdover
from holdover.datasets.storage import parts
from holdover.ops.datasets import garbage


class Held(NamedTuple):
    rows: tuple = ()
    cursor: int | None = None
    files: frozenset = frozenset()


def loaded(held, mode, batch):
    rows = [] if mode == "replace" else list(held.rows)
    for row in batch:
        places = [at for at, old in enumerate(rows) if mode == "upsert" and old[0] == row[0]]
        rows[places[0] if places else len(rows) : places[0] + 1 if places else None] = [row]
    return held._replace(rows=tuple(rows), files=frozenset() if mode == "replace" else held.files)


def run(chance, store, held, number, files):
    """One task, of a few pages and their cursor. Gives what the model holds after it."""
    with holdover.task("shop/sync", store=store) as ctx:
        orders = ctx.dataset("orders")
        for page in range(number * 10, number * 10 + chance.randint(1, 3)):
            mode = chance.choice(["upsert"] * 6 + ["append"] * 2 + ["replace"])
            keys = chance.sample(range(12), 3) if mode != "append" else [1000 + page]
            batch = [(key, page) for key in keys]
            with ctx.transaction():
                rows = [{"id": key, "page": page} for key in keys]
                orders.load(rows, mode=mode, keys="id" if mode == "upsert" else None)
                ctx.store.private("page", "taskTemplate").set(page)
            held = loaded(held, mode, batch)._replace(cursor=page)
        if chance.random() < 0.6:
            key = chance.choice(list(files))
            assert orders.load(files[key], mode="append")["skipped"] == (key in held.files)
            if key not in held.files:
                held = loaded(held, "append", [(key, 0)])._replace(files=held.files | {key})
    return held


@pytest.mark.parametrize("seed", range(4))
def test_the_past_reads_and_returns_as_it_was(hold, store, write, monkeypatch, seed):
    monkeypatch.setattr(garbage, "SHARED_GRACE_SECONDS", 0)
    monkeypatch.setattr(parts, "MAX_SEGMENTS", 3)
    monkeypatch.setattr(parts, "MAX_PATCHES", 2)
    chance, orders = random.Random(seed), hold.dataset("shop/orders")
    files = {-n: write(f"{name}.csv", f"id,page\n{-n},0\n") for n, name in enumerate("abc", 1)}
    held, before, after = Held(), {}, {}
    for number in range(1, 31):
        action = chance.choice(["run"] * 6 + ["undo"] * 3 + ["clear"]) if held.rows else "run"
        if action == "run":
            now = run(chance, store, held, number, files)
        elif action == "clear":
            orders.clear()
            now = Held(cursor=held.cursor)
        else:
            change = chance.choice(list(before)[-8:])
            undone = hold.undo(change, yes=True)
            assert undone["also_undone"] == [later for later in before if later > change]
            now = before[change]
        change = orders.log(limit=1)[0]["id"]
        before[change], after[change], held = held, now, now

        assert tuple(orders.scan().collect().rows()) == held.rows
        assert hold.get("shop/sync", "page", default=None) == held.cursor
    for change, then in after.items():
        assert tuple(orders.scan(as_of=change).collect().rows()) == then.rows
    for entry in orders.log():
        gained = entry["inserted"] - entry["deleted"]
        assert (
            entry["rows"] == len(after[entry["id"]].rows) == len(before[entry["id"]].rows) + gained
        )
    assert hold.check()["damage"] == []
