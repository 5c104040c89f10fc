"""A task's later small loads wait in the catalog, and act as if each had its files."""

import random
from datetime import date

import pytest

from holdover import InputError
from holdover.datasets import inputs, paging
from holdover.model import addresses
from holdover.model.read_options import ReadOptions
from holdover.ops.datasets import loading
from holdover.ops.tasks import starting

KEYS = [["id"]] * 4 + [["code"], ["day", "id"], ["price"], []]


def random_page(chance):
    def row(n):
        return {
            "id": n if chance.random() > 0.004 else None,
            "code": f"c{n if chance.random() > 0.01 else 0}",
            "day": date.fromordinal(730_000 + n % 3),
            "price": chance.choice([n / 4, -n / 4]),
            "^note$": chance.choice([None, "a", "a text too long to be held inline"]),
        } | ({f"extra{chance.randrange(3)}": 1} if chance.random() < 0.01 else {})

    return [row(chance.randrange(chance.choice([30, 3000]))) for _ in range(chance.randrange(9))]


def outcome(load, *arguments, **options):
    try:
        loaded = load(*arguments, **options)
    except InputError as error:
        return str(error)
    return [loaded[count] for count in ("rows", "inserted", "updated", "repeated")]


@pytest.mark.parametrize("seed", range(4))
def test_pages_leave_what_separate_loads_would(hold, eager_compaction, monkeypatch, seed):
    monkeypatch.setattr(paging, "MAX_WAITING_BYTES", 2500)
    monkeypatch.setattr(paging, "FEW_KEYS", 10)
    monkeypatch.setattr(paging, "MANY_KEYS", 40)
    chance, keys = random.Random(seed), ["id"]
    paged, plain = hold.dataset("a/rows"), hold.dataset("b/rows")
    paged.load([])
    with starting.start(hold._session, addresses.parse_node("a/rows"), origin="load") as task:

        def load(page, mode, keys):
            request = loading.LoadRequest(
                [inputs.of(page, ReadOptions())], inputs.Rule(mode, tuple(keys)), True
            )
            return loading.load(task, "rows", request)

        for _ in range(60):
            keys = chance.choice(KEYS) if chance.random() < 0.3 else keys
            mode = "upsert" if keys else chance.choice(["append"] * 5 + ["replace"])
            page = random_page(chance)
            expected = outcome(plain.load, page, mode=mode, keys=keys, force=True)
            assert outcome(load, page, mode, keys) == expected
            assert paged.scan().collect().equals(plain.scan().collect())
            assert paged.show(limit=20)["data"] == plain.show(limit=20)["data"]
