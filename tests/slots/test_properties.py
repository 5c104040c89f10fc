"""Export then import is the identity; a change and its undo cancel; no file breaks the parser."""

import json
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import holdover

BOXES = ["a", "a:config", "ab", "shared"]

texts = st.text(max_size=8) | st.sampled_from(["007", "1.10", "true", "[/]", "\x00", "\u2028"])
scalars = st.none() | st.booleans() | texts | st.floats(allow_nan=False, allow_infinity=False)
values = st.recursive(
    scalars | st.integers() | st.integers(10**30, 10**40),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=6,
)
# A few names recur, so that changes collide; some are the ones that mark other formats.
names = st.sampled_from(["k", "K", "format", "value", "singer_state"]) | st.text(
    min_size=1, max_size=8
)
slots = st.dictionaries(names, values, max_size=4)
states = st.fixed_dictionaries(dict.fromkeys(BOXES, slots))
boxes = st.sampled_from(BOXES)
steps = st.one_of(
    st.tuples(st.just("set"), boxes, names, values),
    st.tuples(st.just("rm"), boxes, st.lists(names, max_size=3)),
    st.tuples(st.just("clear"), st.sampled_from(["", *(f"/{box}" for box in BOXES)])),
    st.tuples(st.just("import"), boxes, slots, st.booleans()),
    st.tuples(st.just("task"), st.lists(st.tuples(names, values | st.just(...)), max_size=6)),
    st.tuples(st.just("bump"), st.none() | slots),
)


def exactly(data):
    """Unlike `==`, this tells 1 from 1.0 and true, and one order of keys from another."""
    return {box: {name: repr(value) for name, value in held.items()} for box, held in data.items()}


@pytest.fixture
def filled(hold, fresh_name):
    def fill(state):
        template = fresh_name()
        for box, held in state.items():
            hold.import_slots(f"{template}/{box}", held, format="plain", create=True)
        return template

    return fill


def take(hold, template, step, serial):
    """Make a change, and return what `undo` calls it, or None if it changed nothing."""
    match step:
        case "set", box, name, value:
            return hold.set(f"{template}/{box}", name, value)["change"]
        case "rm", box, unwanted:
            return hold.rm(f"{template}/{box}", *unwanted)["change"]
        case "clear", part:
            return hold.clear(template + part)["change"]
        case "import", box, new, replace:
            return hold.import_slots(f"{template}/{box}", new, format="plain", replace=replace)[
                "change"
            ]
        case "bump", new:
            migrate = None if new is None else lambda *_: new
            return hold.bump(f"{template}/a", str(serial), migrate=migrate)["change"]
    with holdover.task(f"{template}/a") as ctx:
        for name, value in step[1]:
            slot = (ctx.store.shared if name == "K" else ctx.store.private)(name, "taskTemplate")
            slot.delete() if value is ... else slot.set(value)
    return f"task:{ctx.task_id}" if hold.log(f"task:{ctx.task_id}") else None


@given(state=states, other=states)
def test_export_then_import_is_the_identity(state, other, hold, main, filled, data):
    source, target = filled(state), filled(other)
    exported = main("store", "export", source).stdout
    main("store", "import", target, "-", "--replace", "--yes", stdin=exported)
    assert exactly(data(target)) == exactly({box: held for box, held in state.items() if held})
    assert hold.diff(source, target) == []
    assert hold.export_slots(target) == json.loads(exported) | {"address": target}


@given(state=states, changes=st.lists(steps, min_size=1, max_size=6))
def test_undoing_changes_in_reverse_retraces_every_state(state, changes, hold, filled, data):
    template = filled(state)
    trail = [
        (exactly(data(template)), take(hold, template, step, serial))
        for serial, step in enumerate(changes)
    ]
    for before, change in reversed(trail):
        if change:
            hold.undo(change)  # with no `yes`: nothing has moved, so it must not ask
        assert exactly(data(template)) == before


@pytest.fixture
def survives(hold, versioned_mail, data):
    """An import of those bytes lands, or is refused by Holdover and changes nothing."""

    def attempt(content, address):
        Path("fuzzed").write_bytes(content)
        try:
            change = hold.import_slots(address, "fuzzed", replace=True)["change"]
        except (holdover.InputError, holdover.NotFoundError, holdover.SecretError):
            pass
        else:
            assert hold.diff(address, "fuzzed") == []
            if change:
                hold.undo(change)
        assert data() == versioned_mail

    return attempt


EXPORT = {
    "format": "holdover-export",
    "version": 1,
    "address": "mail",
    "boxes": [
        {"node": "receiver", "scope": "private", "node_version": "1", "slots": {"uid": [6, "é"]}},
        {"node": "shared", "scope": "shared", "slots": {"a": "[secret:X]"}, "literal": ["a"]},
    ],
    "secrets": [{"name": "TOKEN", "value": "in no value"}],
    "sealed": None,
}
SEEDS = [
    json.dumps(EXPORT).encode(),
    b'{"type": "STATE", "value": {"bookmarks": {"a": 1.5}}}',
    b'uid = 41\n"a b" = [1.5, "x"]\n[seen]\nat = {n = 0x10}\n',
]
SPLINTERS = [
    *(bytes([byte]) for byte in b'{}[]",:=.-\\\n\x00\xff'),
    *(b"\\ud800", b"1e999", b"NaN", b"9" * 5000, b"[" * 3000, b"\xef\xbb\xbf", b"1979-05-27"),
]


@settings(max_examples=400)
@example(seed=SEEDS[0], cuts=[(31, 0, b"\\ud800")])
@given(
    seed=st.sampled_from(SEEDS),
    cuts=st.lists(
        st.tuples(st.integers(0, 400), st.integers(0, 3), st.sampled_from([b"", *SPLINTERS])),
        max_size=3,
    ),
)
def test_no_damaged_file_breaks_an_import(seed, cuts, survives):
    for at, length, splinter in cuts:
        at %= len(seed)
        seed = seed[:at] + splinter + seed[at + length :]
    survives(seed, "mail/receiver")


def parts(value):
    """Every container in a value, with each of its keys."""
    for key in (
        range(len(value)) if isinstance(value, list) else value if isinstance(value, dict) else ()
    ):
        yield value, key
        yield from parts(value[key])


@settings(max_examples=300)
@given(choose=st.data(), wrong=values | st.sampled_from(["\ud800", "shared", "config", "task:1"]))
def test_no_misshapen_export_breaks_an_import(choose, wrong, survives):
    export = json.loads(SEEDS[0])
    places = list(parts(export))
    container, key = places[choose.draw(st.integers(0, len(places) - 1))]
    container[key] = wrong
    survives(json.dumps(export).encode(), "mail")
