"""Fixtures for the tests of datasets."""

import json
from pathlib import Path

import pytest
import tomli_w

from holdover.datasets.storage import parts
from holdover.ops import config
from holdover.ops.datasets import garbage


@pytest.fixture(autouse=True)
def no_grace(monkeypatch):
    """Garbage in a shared folder goes at once, as it does beside a SQLite store."""
    monkeypatch.setattr(garbage, "SHARED_GRACE_SECONDS", 0)


@pytest.fixture(autouse=True)
def no_past(monkeypatch):
    """Old rows expire as the next task starts, so a load leaves three versions at most."""
    monkeypatch.setitem(config.RETENTION_DEFAULTS, "retention.datasets", "0s")


@pytest.fixture
def ledger(hold):
    return hold.dataset("trades/ledger")


@pytest.fixture
def rows(hold):
    """A dataset's rows, in order."""
    return lambda address="trades/ledger": hold.dataset(address).scan().collect().to_dicts()


@pytest.fixture
def stored_files(hold):
    return lambda: sorted(Path(hold.dataset_folder()["folder"]).glob("*/*/*"))


@pytest.fixture
def eager_compaction(monkeypatch):
    monkeypatch.setattr(parts, "MAX_SEGMENTS", 3)
    monkeypatch.setattr(parts, "MAX_PATCHES", 2)


@pytest.fixture
def trades_file(tmp_path):
    """Writes the template `trades` with those nodes."""

    def write_file(settings=None, **nodes):
        path = tmp_path / "trades.toml"
        path.write_text(tomli_w.dumps({"name": "trades", **(settings or {}), "nodes": nodes}))
        return path

    return write_file


@pytest.fixture
def run(hold, main, trades_file):
    """Saves `trades` with those nodes and runs it. The result has `summary` and `result`."""

    def save_and_run(*flags, settings=None, code=0, **nodes):
        if nodes:
            hold.save_template(trades_file(settings, **nodes), yes=True)
        done = main("run", "trades", "--json", *flags, code=code)
        done.result = json.loads(done.stdout)["result"] if done.stdout else None
        return done

    return save_and_run
