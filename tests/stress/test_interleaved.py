"""The short form of `python -m benchmarks.stress.interleaving`."""

import itertools
from pathlib import Path

import pytest


@pytest.mark.parametrize("seed", [1, 2])
def test_the_store_and_its_copies_stay_sound_among_live_tasks(
    seed, store, new_store, new_sqlite_store, tmp_path, monkeypatch
):
    monkeypatch.syspath_prepend(Path(__file__).parents[2])
    from benchmarks.stress.interleaving import History

    makers = itertools.cycle([new_sqlite_store, new_store])

    done = History(seed, store, lambda: next(makers)(), tmp_path).play(steps=120)

    assert all(done[step, "done"] for step in ("bump", "save", "merge", "purge", "copy", "restore"))
