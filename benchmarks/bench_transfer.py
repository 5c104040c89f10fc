"""`store export` and `store import`: beside one `store get`, and as the slots grow tenfold."""

import itertools
import json

import holdover
from benchmarks.harness import HOLDOVER, medians, process, within

NAMES_A_NODE = 50
LINEAR_SLACK = 1.25
WORKS = ("export", "import to a new store", "import changing every value")


def run(scratch, quick):
    rounds = 3 if quick else 9
    small, large = _Case(scratch, 10_000), _Case(scratch, 30_000 if quick else 100_000)
    get, *taken = medians(*small.commands(), rounds=rounds)
    for work, seconds in zip(WORKS, taken, strict=True):
        yield within(f"`store` {work}, {small.count:,} slots", seconds, "`store get`", get, 5)
    # In one process, because start-up would hide growth that is worse than linear.
    for work, *calls in zip(WORKS, small.calls(), large.calls(), strict=True):
        few, many = medians(*calls, rounds=rounds)
        yield within(
            f"In process: {work}, a slot at {large.count:,}",
            many / large.count,
            f"at {small.count:,}",
            few / small.count,
            LINEAR_SLACK,
        )


class _Case:
    """A store of that many slots, and two exports that differ in every value."""

    def __init__(self, scratch, count):
        self.count = count
        self._store, self._output = scratch / f"{count}.db", scratch / "out.json"
        self._new_stores = (scratch / f"{count}-new-{n}.db" for n in itertools.count())
        files = [scratch / f"{count}-{generation}.json" for generation in range(2)]
        for generation, path in enumerate(files):
            path.write_text(json.dumps(_export(count, generation), indent=2))
        self._first, self._alternating = files[0], itertools.cycle(reversed(files))
        with holdover.open(self._store) as store:
            store.import_slots("big", self._first, create=True)

    def commands(self):
        def store(*words, at=self._store):
            process(HOLDOVER, "store", *words, "--store", at)()

        return (
            lambda: store("get", "big/node0", "cursor0"),
            lambda: store("export", "big", "--output", self._output),
            lambda: store("import", "big", self._first, "--create", at=next(self._new_stores)),
            lambda: store("import", "big", next(self._alternating)),
        )

    def calls(self):
        def call(method, *arguments, at=self._store, **options):
            with holdover.open(at) as store:
                getattr(store, method)("big", *arguments, **options)

        return (
            lambda: call("export_slots", output=self._output),
            lambda: call("import_slots", self._first, create=True, at=next(self._new_stores)),
            lambda: call("import_slots", next(self._alternating)),
        )


def _export(count, generation):
    def value(number):
        position = number * 2 + generation
        stamp = f"2026-01-05T10:00:00.{position:06}Z"
        return (position, stamp, {"uid": position, "at": stamp, "seen": [1, 2, 3]})[number % 3]

    boxes = [
        {
            "node": f"node{node}",
            "scope": "private",
            "node_version": "1.0.0",
            "slots": {f"cursor{n}": value(node * NAMES_A_NODE + n) for n in range(NAMES_A_NODE)},
        }
        for node in range(count // NAMES_A_NODE)
    ]
    return {"format": "holdover-export", "version": 1, "address": "big", "boxes": boxes}
