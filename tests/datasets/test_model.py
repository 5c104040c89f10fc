"""Random loads, clears, undos and compactions, against a list of dicts."""

import json
import random
from contextlib import nullcontext
from pathlib import Path
from typing import NamedTuple

import pytest

from holdover import InputError, NotFoundError

KEYS = [["id"], ["id"], ["id"], ["code"], ["id", "code"]]


class RefusedError(Exception):
    pass


class Model(NamedTuple):
    rows: tuple = ()
    columns: tuple = ()
    last: object = None
    taken: frozenset = frozenset()

    def load(self, batch, mode, keys, is_file):
        """The next state, or None for a skip."""
        content = json.dumps(batch)
        this = (content, is_file, mode, keys)
        if this == self.last or (mode == "append" and is_file and content in self.taken):
            return None
        if mode == "replace" and not batch:
            raise RefusedError
        old = Model() if mode == "replace" else self
        rows = self.upserted(batch, keys) if mode == "upsert" else [*old.rows, *batch]
        columns = dict.fromkeys([*old.columns, *(name for row in batch for name in row)])
        taken = old.taken | {content} if mode == "append" and is_file else old.taken
        return Model(tuple(rows), tuple(columns), this, taken)

    def upserted(self, batch, keys):
        rows = list(self.rows)
        for row in batch:
            key = [row.get(name) for name in keys]
            places = [at for at, old in enumerate(rows) if [old.get(k) for k in keys] == key]
            if None in key or len(places) > 1:
                raise RefusedError
            rows[places[0] if places else len(rows) : places[0] + 1 if places else None] = [row]
        return rows

    def table(self):
        return [[(name, row.get(name)) for name in self.columns] for row in self.rows]


def random_batch(chance, mode):
    extras = chance.sample(["qty", "note", "ok"], chance.randint(0, 3))
    makers = {
        "qty": lambda: chance.choice([None, 1, 7, 2.5, -0.125]),
        "note": lambda: chance.choice([None, "a", "b c"]),
        "ok": lambda: chance.choice([None, True, False]),
    }
    size = chance.choice([0, 1, 2, 3, 5] if mode != "replace" else [0, 5, 40, 40])
    # Appended ids are mostly new, so that most later upserts find no doubles.
    ids = (
        chance.sample(range(45), size)
        if mode == "replace"
        else [chance.randrange(50 if mode == "upsert" else 2000) for _ in range(size)]
    )
    return [
        {
            "id": None if chance.random() < 0.005 else number,
            "code": f"c{chance.choice([number, number, chance.randrange(90)])}",
            **{name: makers[name]() for name in extras},
        }
        for number in ids
    ]


def random_load(chance, ledger, model, earlier):
    """Makes one load, and gives the model's next state, or None if nothing should change."""
    mode = chance.choice(["append"] * 5 + ["upsert"] * 10 + ["replace"])
    keys = chance.choice(KEYS) if mode == "upsert" else []
    earlier.append(
        chance.choice(earlier[-3:]) if chance.random() < 0.2 else random_batch(chance, mode)
    )
    source = batch = earlier[-1]
    if is_file := bool(batch) and chance.random() < 0.6:
        source = Path("batch.json")
        source.write_text(json.dumps(batch))
    try:
        after, outcome = model.load(batch, mode, keys, is_file), nullcontext()
    except RefusedError:
        after, outcome = None, pytest.raises(InputError)
    with outcome:
        loaded = ledger.load(source, mode=mode, keys=keys)
        assert (loaded["skipped"], loaded["rows"]) == (after is None, len((after or model).rows))
        if after:
            assert loaded["inserted"] + loaded["updated"] + loaded["repeated"] == len(batch)
    return after


@pytest.mark.parametrize("seed", range(8))
def test_random_runs_match_the_model(ledger, eager_compaction, stored_files, seed):
    chance = random.Random(seed)
    earlier = [[{"id": n, "code": f"c{n}"} for n in range(40)]]
    ledger.load(earlier[0])
    model, other, undone = Model().load(earlier[0], "append", [], False), Model(), False
    for _ in range(70):
        action = chance.choice(["load"] * 30 + ["undo"] * 3 + ["redo"] * 2 + ["clear"])
        if action == "load":
            if after := random_load(chance, ledger, model, earlier):
                model, other, undone = after, model, False
        elif action == "clear":
            ledger.clear()
            if model != Model():
                model, other, undone = Model(), model, False
        elif undone == (action == "redo"):
            ledger.undo(redo=undone)
            model, other, undone = other, model, not undone
        else:
            with pytest.raises(NotFoundError):
                ledger.undo(redo=not undone)
        assert [list(row.items()) for row in ledger.scan().collect().to_dicts()] == model.table()
        assert [list(row.items()) for row in ledger.show(limit=7)["data"]] == model.table()[:7]
    ledger.load([{"id": 1}], mode="replace", force=True)
    assert len(stored_files()) <= 11  # and two old versions, of three segments and two patches
