"""A store of 0.1.0 goes on from what it remembers. `scripts/format_sample_2.py` made the sample."""

import shutil
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path

import pytest

import holdover

# For each dataset: a later file, its options, and the last row that it gives.
LATER = {
    "commas": ("amount;code\n1.234;9\n", {}, (1234, "9")),
    "points": ('id,amount\n2,"1,234"\n', {}, (2, 1234)),
    "tabs": ("id\tamount\n2\t1,234\n", {}, (2, 1234)),
    "quoted": ('{"amount": "1.234"}\n', {"types": {"amount": "number"}}, (1234,)),
    "settled": ("id|amount\n3|1.234\n", {}, (3, 1234)),
    "dmy": ("id,day\n2,01/02/2026\n", {}, (2, date(2026, 2, 1))),
    "mdy": ("id,day\n2,01/02/2026\n", {}, (2, date(2026, 1, 2))),
    "ymd": ("id,day\n2,03/02/01\n", {}, (2, date(2003, 2, 1))),
    "offsets": ("id,at\n2,2026-02-01T09:00+01:00\n", {}, (2, datetime(2026, 2, 1, 8, tzinfo=UTC))),
    "serials": ("id,day\n2,46054\n", {}, (2, date(2026, 2, 1))),
    "zeros": ("id,count\n2,008\n", {}, (2, 8)),
    "euros": ("id,price\n2,€6\n", {}, (2, 6)),
    "codes": ("id,n\n13e-1,3\n", {}, (Decimal("1.3"), 3)),
    "words": ("id,open\n2,no\n", {}, (2, False)),
    "mixed": ('{"value": 2, "tags": [2]}\n', {}, ("2", "[2]")),
    "padding": ('id,name\n2," b "\n', {}, (2, " b ")),
    "alike": ("id,name\n2,b\u00a0c\n", {}, (2, "b\u00a0c")),
}


@pytest.fixture(params=["in place", "copied"])
def old(request, store, tmp_path, monkeypatch):
    monkeypatch.setenv("HOLDOVER_KEY", "the key of the samples, which guards nothing")
    sample = shutil.copytree(Path(__file__).parent / "1-remembered", tmp_path / "sample")
    monkeypatch.syspath_prepend(sample)
    location = sample / "store.db"
    if request.param == "copied":
        with holdover.open(location) as opened:
            opened.copy(location := store)
    with holdover.open(location) as opened:
        yield opened
        assert opened.check()["damage"] == []


def rows(dataset):
    return dataset.scan().collect().rows()


def stored_messages(hold, template):
    tasks = (hold.show_task(task["task"]) for task in hold.list_tasks(template))
    return sorted((each["node"], each["reason"]) for task in tasks for each in task["messages"])


def test_it_opens_whole_with_its_patches_and_goes_back_by_an_undo(old):
    assert old.check()["damage"] == []
    stock = old.dataset("desk/stock")
    untouched = dict.fromkeys(range(100), 0)
    assert dict(rows(stock)) == untouched | {7: 2, 8: 1, 100: 2}

    stock.undo()
    stock.load([{"id": 8, "count": 3}])
    assert dict(rows(stock)) == untouched | {7: 1, 8: 3}


def test_later_files_are_read_by_the_remembered_spellings_and_repeat_no_notice(old):
    for name, (text, options, last) in LATER.items():
        dataset = old.dataset(f"spelled/{name}")
        loaded = dataset.load(text.encode(), **options)
        assert (name, rows(dataset)[-1], loaded["notices"]) == (name, last, [])


def test_columns_that_stayed_text_are_converted_by_the_option_that_they_lacked(old):
    undecided, untidy = old.dataset("spelled/undecided"), old.dataset("spelled/untidy")

    undecided.load(b"amount;day\n2,5;03/04/2026\n", decimal_mark="comma", date_order="dmy")
    untidy.load(b"n,day,open\n4,NA,true\n", nulls="NA")

    assert rows(undecided) == [(1234, date(2026, 2, 1)), (Decimal("2.5"), date(2026, 4, 3))]
    assert rows(untidy)[1:] == [(2, date(2026, 2, 1), False), (None, None, None), (4, None, True)]


def test_an_undo_can_be_redone_with_the_file_that_it_had_given_back(old, write):
    sales = old.dataset("desk/sales")
    sales.undo(redo=True)
    assert rows(sales) == [(1, 10), (2, 20), (3, 30)]
    assert sales.load(write("day3.csv", "day,sold\n3,30\n"))["skipped"]


def test_the_last_load_joins_the_history(old):
    stock = old.dataset("desk/stock")
    then = rows(stock)
    stock.load([{"id": 8, "count": 3}])
    _, last = stock.log()
    assert stock.scan(as_of=last["id"]).collect().rows() == then

    old.undo(f"task:{last['task']}", yes=True)
    assert dict(rows(stock)) == dict.fromkeys(range(100), 0) | {7: 1, 8: 1}


def test_files_taken_are_skipped_and_one_that_was_undone_is_not(old, write):
    sales = old.dataset("desk/sales")
    assert rows(sales) == [(1, 10), (2, 20)]

    sales.load([write(f"day{day}.csv", f"day,sold\n{day},{day}0\n") for day in (1, 2, 3, 4)])

    assert rows(sales) == [(1, 10), (2, 20), (3, 30), (4, 40)]


def test_a_run_takes_over_the_messages_at_a_join_and_a_deferred_one_resumes(old, monkeypatch):
    monkeypatch.setenv("SAMPLE_LATER", "1")
    for template in ("pending", "failed"):
        deferred = [("approve", "deferred")]
        assert stored_messages(old, template) == deferred + [("pair", "join")] * 3

        old.run(template)
        assert [old.get(f"{template}/pair", f"{n} and {n}") for n in (1, 2, 3)] == [1, 1, 1]
        assert stored_messages(old, template) == deferred

        [task] = [t for t in old.list_tasks(template) if old.show_task(t["task"])["messages"]]
        assert old.resume_task(task["task"])["status"] == "successful"
        assert [old.get(f"{template}/approve", f"order {n}") for n in (1, 2, 3)] == [1, 1, 1]
        assert stored_messages(old, template) == []
