"""A process that cannot work on a dataset says why."""

import os

import pytest

pytestmark = pytest.mark.skipif(os.name != "posix", reason="forks and sets limits")

START = """
import datetime, os, resource, signal, holdover, polars as pl
ledger = holdover.open().dataset("trades/ledger")
def attempt(call):
    try:
        call()
        print("worked", flush=True)
    except holdover.HoldoverError as error:
        print(error, flush=True)
"""
FORK = """
if not os.fork():
    signal.alarm(40)
    attempt(lambda: holdover.open().dataset("trades/ledger").load([{"n": 2}]))
    attempt(holdover.open().dataset("trades/ledger").show)
    os._exit(0)
os.wait()
"""


@pytest.fixture
def said(ledger, spawn_python):
    ledger.load([{"n": 1}])

    def run(code):
        out, errors = spawn_python(START + code).communicate()
        assert out, errors
        return out.splitlines()

    return run


@pytest.mark.sqlite_only
@pytest.mark.parametrize(
    ("before", "outcome"),
    [
        ("", "worked"),
        ("ledger.show()", "forked"),
        ("pl.LazyFrame({'a': [2, 1]}).sort('a').collect()", "forked"),
    ],
)
def test_a_forked_child_works_or_raises(said, before, outcome):
    assert [outcome in line for line in said(before + FORK)] == [True, True]


def test_running_out_of_descriptors_is_named(said, write):
    write("a.csv", "n\n5\n")
    lines = said("""
calls = [ledger.show, lambda: ledger.export("out.xlsx"), lambda: ledger.load("a.csv", force=True)]
for call in calls:
    call()
resource.setrlimit(resource.RLIMIT_NOFILE, (128, 128))
for spare in range(8):
    held = []
    try:
        while True:
            held.append(os.dup(1))
    except OSError:
        for _ in range(spare):
            os.close(held.pop())
    for call in calls:
        attempt(call)
    for each in held:
        os.close(each)
""")
    assert len(lines) == 24
    assert [line for line in lines if line != "worked" and "descriptors" not in line] == []
    assert "descriptors" in lines[0]


@pytest.mark.sqlite_only
@pytest.mark.parametrize("spare", [1, 2, 3])
def test_too_few_descriptors_for_polars_to_start_are_no_damage(said, spare):
    first, second = said(f"""
from holdover.datasets import scrubbing
from holdover.datasets.formats import writing
from holdover.datasets.storage import parts
holdover.open().list_datasets(); ledger.undo(dry_run=True)
free = os.dup(1); os.close(free)
resource.setrlimit(resource.RLIMIT_NOFILE, (free + {spare}, 128))
attempt(ledger.show)
resource.setrlimit(resource.RLIMIT_NOFILE, (128, 128))
attempt(ledger.show)
""")
    assert first == "worked" or "descriptors" in first
    assert "damaged" not in second


def test_running_out_of_memory_is_named(said):
    [line] = said("attempt(lambda: ledger.load({'n': bytes(2**60)} for _ in 'a'))")
    assert "out of memory" in line


def test_a_missing_time_zone_database_is_named(said, monkeypatch):
    monkeypatch.setenv("PYTHONTZPATH", "")
    [line] = said("""
import sys; sys.modules["tzdata"] = None
times = pl.DataFrame({"at": [1]}).select(pl.col("at").cast(pl.Datetime("us", "UTC")).implode())
attempt(lambda: ledger.load(times))
""")
    assert "time zone database" in line


@pytest.mark.sqlite_only
def test_too_few_descriptors_to_make_a_store_are_named(said):
    lines = said("""
def start(store):
    with holdover.task("job/step", store=store): pass
start("first.db")
free = os.dup(1); os.close(free)
for spare in range(8):
    resource.setrlimit(resource.RLIMIT_NOFILE, (free + spare, 128))
    attempt(lambda: start(f"{spare}.db"))
""")
    assert len(lines) == 8
    assert [line for line in lines if line != "worked" and "descriptors" not in line] == []


@pytest.mark.sqlite_only
def test_running_out_of_memory_as_the_command_loads_is_named(spawn_python):
    process = spawn_python("""
        import sys
        from holdover.__main__ import main
        sys.addaudithook(lambda event, given: event == "import" and bytes(2**60))
        main()
    """)
    assert process.communicate()[1].startswith("Error: The process is out of memory.")
    assert process.returncode == 6
