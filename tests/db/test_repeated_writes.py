"""A write whose first try is rolled back has the effect of one try."""

from contextlib import suppress

import pytest

import holdover
from holdover.ops import transactions


class LostRaceError(Exception):
    pass


@pytest.fixture(autouse=True)
def every_write_twice(monkeypatch):
    write = transactions.write

    def twice(session, work, **options):
        def lose_a_race(tx):
            work(tx)
            raise LostRaceError

        with suppress(LostRaceError):
            write(session, lose_a_race, **options)
        return write(session, work, **options)

    monkeypatch.setattr(transactions, "write", twice)


def test_a_task_starts_and_counts_once(hold):
    for expected in (1, 2):
        with holdover.task("job/node", exclusive=True) as ctx:
            assert ctx.store.private("runs", "taskTemplate").increment() == expected
    assert hold.get("job/node", "runs") == 2
    assert hold.check()["damage"] == []


def test_rows_are_appended_once(hold):
    rows = hold.dataset("job/rows")
    rows.load([{"id": 1}], mode="append")
    assert rows.load([{"id": 2}], mode="append")["rows"] == 2
    assert hold.check()["damage"] == []
