"""`store export` and `store import` as whole processes, beside one `store get`."""

import itertools
import json

from benchmarks.harness import HOLDOVER, medians, process, within

NAMES_A_NODE = 50
LINEAR_SLACK = 1.25


def run(scratch, quick):
    rounds = 3 if quick else 9
    small, large = 10_000, 30_000 if quick else 100_000
    get, *at_small = medians(*_contenders(scratch, small).values(), rounds=rounds)
    contenders = _contenders(scratch, large)
    _, *at_large = medians(*contenders.values(), rounds=rounds)
    works = list(contenders)[1:]
    for work, seconds in zip(works, at_small, strict=True):
        yield within(f"{work}, {small:,} slots", seconds, "`store get`", get, 5)
    # Less start-up, which would hide any growth that is worse than linear.
    for work, few, many in zip(works, at_small, at_large, strict=True):
        yield within(
            f"{work}, a slot at {large:,}, less start-up",
            (many - get) / large,
            f"at {small:,}",
            (few - get) / small,
            LINEAR_SLACK,
        )


def _contenders(scratch, count):
    exports = [scratch / f"{count}-{generation}.json" for generation in range(2)]
    for generation, path in enumerate(exports):
        path.write_text(json.dumps(_export(count, generation), indent=2))
    fresh_stores = (scratch / f"{count}-fresh-{number}.db" for number in itertools.count())
    alternating = itertools.cycle(reversed(exports))

    def store(*words, at=scratch / f"{count}.db"):
        return process(HOLDOVER, "store", *words, "--store", at)()

    store("import", "big", exports[0], "--create")
    return {
        "get": lambda: store("get", "big/node0", "cursor0"),
        "`store export`": lambda: store("export", "big", "--output", scratch / "out.json"),
        "`store import` to a new store": lambda: store(
            "import", "big", exports[0], "--create", at=next(fresh_stores)
        ),
        "`store import` changing every value": lambda: store("import", "big", next(alternating)),
    }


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
