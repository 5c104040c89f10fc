"""Slot reads and durable writes, beside diskcache."""

import itertools
import statistics
import time
from functools import partial

import diskcache

import holdover
from benchmarks.harness import faster, medians

VALUES = {
    "an integer": lambda n: n,
    "a small object": lambda n: {"uid": n, "folder": "INBOX", "seen": [n, n + 1], "at": f"t{n}"},
    "a 60 KB string": lambda n: f"{n:08}" * 7500,
    "1,000 numbers": lambda n: list(range(n, n + 1000)),
}


def run(scratch, quick):
    rounds = 5 if quick else 21
    with (
        holdover.task("bench/node") as ctx,
        diskcache.Cache(scratch / "cache", sqlite_synchronous=2) as cache,
    ):
        for shape, make in VALUES.items():
            slot = ctx.store.private(shape, "taskTemplate")
            # Each write is of a new value: SQLite does not sync a page that stays the same.
            our_values, their_values = (itertools.cycle([make(n) for n in range(7)]) for _ in "ab")
            ours, theirs = medians(
                lambda slot=slot, values=our_values: slot.set(next(values)),
                lambda key=shape, values=their_values: cache.set(key, next(values)),
                rounds=rounds,
                calls=150,
            )
            yield faster(f"`slot.set()`, {shape}", ours, "diskcache", theirs, 1.2)
            ours, theirs = medians(
                lambda slot=slot: slot.get(),
                lambda key=shape: cache.get(key),
                rounds=rounds,
                calls=2000,
            )
            yield faster(f"`slot.get()`, {shape}", ours, "diskcache", theirs, 2)
            ours, theirs = first_reads(slot, cache, shape, make, rounds * 50)
            yield faster(f"`slot.get()`, {shape}, just changed", ours, "diskcache", theirs, 2)


def first_reads(slot, cache, key, make, count):
    """A write empties caches on both sides, and Holdover has to parse a long value anew."""
    sides = [(slot.set, slot.get, []), (partial(cache.set, key), partial(cache.get, key), [])]
    for n in range(count):
        for write, read, taken in sides:
            write(make(n))
            began = time.perf_counter()
            read()
            taken.append(time.perf_counter() - began)
    return [statistics.median(taken) for _, _, taken in sides]
