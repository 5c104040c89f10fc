"""Values cross between the languages unchanged, or are refused."""

import json
import random

import pytest

UNFIT = {
    "{ a: [1, undefined] }": "$.a[1] is undefined",
    "{ a: undefined }": "$.a is undefined",
    "[1, , 3]": "$[1] is undefined",
    "{ 'a b': NaN }": '$["a b"] is NaN',
    "[-Infinity]": "$[0] is -Infinity",
    "{ at: new Date() }": "$.at is of type Date",
    "[new Map()]": "$[0] is of type Map",
    "[new Set()]": "$[0] is of type Set",
    "[Buffer.from('a')]": "$[0] is of type Buffer",
    "[new (class Mail {})()]": "$[0] is of type Mail",
    "{ toJSON() { return 1 } }": "$.toJSON is of type function",
    "[Symbol()]": "$[0] is of type symbol",
    "{ id: 9007199254740993 }": "$.id is an integer too large",
    "[-(2 ** 53)]": "$[0] is an integer too large",
    "((a) => (a.self = [a], a))({})": "$.self[0] contains itself",
    "Array(200).fill().reduce((inner) => [inner], 0)": "nested more than 128",
    "Array(1e5).fill().reduce((inner) => [inner], 0)": "nested too deeply",
    "Array(300).fill('x'.repeat(2 ** 20))": "$ is too large",
    "[10n ** 70000n]": "digits",
}


def test_what_json_would_change_is_refused_with_its_path(run):
    attempts = ",".join(f"slot.set({value}).catch((error) => error.message)" for value in UNFIT)
    ran = run(f"const slot = context.store.private('a'); return Promise.all([{attempts}])")
    for words, message in zip(UNFIT.values(), ran.result, strict=True):
        assert words in message


def test_such_an_output_is_refused_too(run):
    assert (
        "$.mails[0].at is of type Date"
        in run("return { mails: [{ at: new Date() }] }", code=1).error
    )


def test_a_large_integer_is_a_bigint_both_ways(run, hold):
    script = """
        const slot = context.store.private('id', 'taskTemplate')
        await slot.set(context.input[1] + 1n)
        return [context.input.map((n) => typeof n), await slot.increment(2n ** 64n)]
    """
    ran = run(script, given=[2**53 - 1, 2**53, -(2**53), 1e16, 10**400, "9007199254740993"])
    kinds = ["number", "bigint", "bigint", "number", "bigint", "string"]
    assert ran.result == [kinds, 2**53 + 1 + 2**64]
    assert hold.get("t/main", "id") == 2**53 + 1 + 2**64


def any_value(pick, depth=3):
    def text():
        pieces = ['"', "\\", "\n", "\u2028", "😀", ":", "[", ",", "1e30", "9" * 20, "__proto__"]
        return "".join(pick.choices(pieces, k=pick.randrange(4)))

    makers = [
        text,
        lambda: pick.choice([None, True, False, 0, 1e16, -1e20, 1e21, 5e-324, 2.0**53]),
        lambda: pick.choice([1, -1]) * (2 ** pick.randrange(50, 80) + pick.randrange(-2, 3)),
        lambda: pick.uniform(-1, 1) * 10.0 ** pick.choice([-300, -7, 0, 3, 18, 20, 25, 300]),
    ]
    if depth:
        makers += [
            lambda: [any_value(pick, depth - 1) for _ in range(pick.randrange(5))],
            lambda: {text(): any_value(pick, depth - 1) for _ in range(pick.randrange(5))},
        ] * 2
    return pick.choice(makers)()


@pytest.mark.parametrize("seed", range(2))
def test_any_value_comes_back_as_it_went_in(run, seed):
    pick = random.Random(seed)
    values = [any_value(pick) for _ in range(150)]
    script = """
        const slot = context.store.private('a')
        const results = []
        for (const value of context.input) {
          await slot.set(value)
          await slot.update((same) => same)
          results.push(await slot.get())
        }
        return results
    """
    assert json.dumps(run(script, given=values).result) == json.dumps(values)


def test_a_message_larger_than_a_pipe_crosses_whole(run):
    source = {"kind": "logic", "code": "return ['é\"' * 1_000_000, 2**70]"}
    check = "return context.input == ['é\"' * 1_000_000, 2**70]"
    nodes = {"source": source, "check": {"kind": "logic", "code": check, "inputs": ["main"]}}
    assert run("return context.input", inputs=["source"], nodes=nodes).result is True
