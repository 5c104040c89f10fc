"""The table nodes, in runs."""

import json
import shutil
import sys
from pathlib import Path

import pytest

EXAMPLE = Path(__file__).parents[2] / "examples" / "blotter"
SECRET = "Zq7vXk2Jw9RbT4mYhC8dLp3N" * 3


def file(path, **options):
    return {"kind": "file_input", "path": path, **options}


def static(*rows):
    return {"kind": "static_data", "rows": list(rows)}


def node(kind, *inputs, **settings):
    return {"kind": kind, "inputs": list(inputs), **settings}


def storage(*inputs, **settings):
    return node("data_storage", *inputs, **settings)


def test_the_blotter_grows_once_a_day(main, rows, tmp_path):
    folder = shutil.copytree(EXAMPLE, tmp_path / "blotter")
    template, saved = folder / "blotter.toml", folder / "out" / "blotter.csv"

    def saved_days():
        return [line.split(",")[1] for line in saved.read_text().splitlines()[1:]]

    main("run", template)
    assert saved_days() == ["2026-03-02"] * 5
    template.write_text(template.read_text().replace('inputs = ["monday"]', 'inputs = ["tuesday"]'))
    (folder / "monday.csv").unlink()
    main("run", template)
    assert saved_days() == ["2026-03-02"] * 5 + ["2026-03-03"] * 4
    saved.unlink()
    assert "unchanged" in main("run", template).output
    assert len(saved_days()) == len(rows("blotter/ledger")) == 9


def test_wires_consolidate_by_name_and_each_file_has_its_options(run, rows, write):
    write("a.csv", "Trade ID;qty\n1;1,5\ntotal;1,5\n")
    nodes = {
        "a": file("a.csv", footer_rows=1),
        "b": static({"trade_id": 2, "venue": "X"}),
        "c": node("logic", code="return [{'qty': 3}]"),
    }
    assert run(**nodes, ledger=storage("a", "b", "c")).result["rows"] == 3
    assert [tuple(row.values()) for row in rows()] == [
        (1, 1.5, None),
        (2, None, "X"),
        (None, 3, None),
    ]
    assert run().result["skipped"]


def test_a_stored_type_guides_a_wired_file(run, rows, write):
    write("a.csv", "zip,n\n00601,1\n")
    run(a=file("a.csv"), ledger=storage("a"))
    write("a.csv", "zip,n\n1.50,2\n")
    run()
    assert [row["zip"] for row in rows()] == ["00601", "1.50"]


def test_a_pattern_takes_each_new_file_once(run, rows, write):
    assert run(a=file("in/*.csv"), ledger=storage("a")).result["rows"] == 0
    for day in (2, 1):
        write(f"in/{day}.csv", f"day,n\n{day},0\n")
    run()
    write("in/3.csv", "day,n\n3,0\n")
    run()
    assert [row["day"] for row in rows()] == [1, 2, 3]


def test_static_rows_take_toml_dates(hold, main, write, ledger):
    toml = """
        name = "trades"
        nodes.a = { kind = "static_data", rows = [{ on = 2026-03-02, at = 2026-03-02T09:30:00Z }] }
        nodes.ledger = { kind = "data_storage", inputs = ["a"] }
    """
    main("run", write("trades.toml", toml))
    assert [column["type"] for column in ledger.show()["columns"]] == ["date", "timestamp"]


def test_downstream_nodes_get_the_whole_dataset_even_after_a_skip(run, ledger):
    nodes = {"a": static({"n": 2}), "ledger": storage("a")}
    total = node("logic", "ledger", code="return [row['n'] for row in context.input]")
    assert run(**nodes, total=total).result == [2]
    assert run(**nodes | {"a": static({"n": 3})}, total=total).result == [2, 3]
    assert run().result == [2, 3]


@pytest.mark.parametrize(
    "body",
    [
        {"sql": "SELECT id, qty * price AS value FROM fills JOIN prices USING (id)"},
        {
            "code": "both = inputs['fills'].join(inputs['prices'], on='id').lazy()\n"
            "return both.select('id', value=pl.col('qty') * pl.col('price'))"
        },
        {"code": "return [{'id': 1, 'value': context.input['fills']['qty'][0] * 5}]"},
    ],
)
def test_an_operation_joins_its_inputs_and_an_unchanged_result_is_skipped(run, rows, body):
    run(
        fills=static({"id": 1, "qty": 2, "clash": 1}),
        prices=static({"id": 1, "price": 5, "clash": True}),
        value=node("operation", "fills", "prices", **body),
        ledger=storage("value"),
    )
    assert run().result["skipped"]
    assert rows() == [{"id": 1, "value": 10}]


def test_sql_has_all_its_inputs_as_data(run):
    total = node("operation", "a", "b", sql="SELECT sum(n) AS n FROM data")
    done = run(a=static({"n": 1}), b=static({"n": 2}), total=total)
    assert done.result == {"rows": 1, "data": [{"n": 3}]}


def test_sql_over_an_empty_list_gives_no_rows(run):
    done = run(a=static(), b=node("operation", "a", sql="SELECT n FROM a"), ledger=storage("b"))
    assert done.result["rows"] == 0


@pytest.mark.parametrize(
    ("source", "settings", "said"),
    [
        (node("logic", code="return None"), {"mode": "replace"}, "does not wipe"),
        (node("logic", code="return []"), {"mode": "replace"}, "does not wipe"),
        (node("logic", code="return 'a.csv'"), {}, "takes rows"),
        (static({"n": True}), {}, "boolean"),
        (static({"m": 1}), {"mode": "upsert", "keys": ["n"]}, "key column n"),
        (file("absent.csv"), {}, "Cannot read absent.csv"),
        (node("operation", sql="SELECT * FROM read_csv('a.csv')"), {}, "SQL failed"),
        (node("operation", code="x = 1\nreturn 1 / 0"), {}, "ZeroDivisionError"),
        (node("operation", code="x = 1"), {}, "returned nothing"),
    ],
)
def test_a_failure_fails_the_task_and_keeps_the_rows(
    run, rows, ledger, write, source, settings, said
):
    write("a.csv", "n,m\n5,6\n")
    ledger.load([{"n": 1}])
    assert said in run(a=source, ledger=storage("a", **settings), code=1).output
    assert rows() == [{"n": 1}]


def test_every_message_of_a_continuous_task_is_new_and_one_undo_takes_all_back(run, ledger, write):
    write("feed.py", "def handler(ctx):\n    yield from [{'beat': 1}] * 3\n")
    nodes = {"feed": node("service", handler="feed.py:handler"), "ledger": storage("feed")}
    assert run(settings={"mode": "continuous"}, **nodes).result["rows"] == 3
    assert run().result["rows"] == 6
    assert ledger.undo()["rows"] == 3


@pytest.mark.parametrize("settings", [{}, {"mode": "upsert", "keys": ["id"]}], ids=str)
@pytest.mark.parametrize("on_fail", [{}, {"on_fail": "alert"}], ids=str)
def test_a_stream_is_stored_in_order_and_a_bad_message_fails_alone(
    run, rows, write, settings, on_fail
):
    sent = [{"id": n % 70, "on": "never" if n == 150 else "2026-03-02", "n": n} for n in range(400)]
    write("sent.jsonl", "\n".join(map(json.dumps, sent)))
    alert = {"alert": node("logic", code="print('lost', context.input['input']['n'])")}
    nodes = {"ledger": storage(**settings, **on_fail), **(alert if on_fail else {})}
    done = run("--messages", "sent.jsonl", **nodes, code=0 if on_fail else 1)
    good = sent[:150] + sent[151:] * bool(on_fail)
    expected = {row["id" if settings else "n"]: row["n"] for row in good}
    assert [row["n"] for row in rows()] == list(expected.values())
    if on_fail:
        assert "lost 150" in done.output
        assert done.result["inserted"] + done.result["updated"] == 399


def test_a_bad_file_takes_the_storage_nodes_on_fail(run, write):
    write("a.csv", "n,m\n1,2,3\n")
    alert = node("logic", code="return context.input")
    done = run(a=file("a.csv"), ledger=storage("a", on_fail="alert"), alert=alert)
    assert ("a.csv" in done.result["error"], done.result["input"]) == (True, {"from": "a.csv"})


def test_a_node_that_an_edited_file_adds_keeps_its_rows_when_saved(
    hold, run, main, rows, trades_file
):
    run(a=static({"n": 1}))
    edited = trades_file(a=static({"n": 1}), ledger=storage("a"))
    main("run", edited)
    hold.save_template(edited)
    assert (run().result["skipped"], rows()) == (True, [{"n": 1}])


def test_a_sandbox_sees_the_rows_and_keeps_nothing(run, rows, write, stored_files, tmp_path):
    write("a.csv", "n,m\n1,1\n")
    nodes = {"a": file("*.csv"), "ledger": storage("a")}
    run(**nodes, save=node("save_file", "ledger", path="out/all.jsonl"))
    before = stored_files()
    write("b.csv", "n,m\n2,2\n")
    assert run("--sandbox").result["rows"] == 2
    assert (len(rows()), stored_files()) == (1, before)
    assert json.loads((tmp_path / "out/all.jsonl").read_text()) == {"n": 1, "m": 1}
    assert run().result["rows"] == 2


@pytest.mark.parametrize(
    "body",
    [
        {"sql": "SELECT CAST(token AS INT) FROM a"},
        {"code": "print(inputs['a'])\nreturn inputs['a'].cast(pl.Int64)"},
    ],
)
def test_polars_does_not_cut_a_secret_into_pieces_that_no_mask_fits(run, monkeypatch, body):
    monkeypatch.setenv("TOKEN", SECRET)
    a = node("logic", code="return [{'token': context.secrets['TOKEN']}]")
    done = run(settings={"secrets": ["TOKEN"]}, a=a, b=node("operation", "a", **body), code=1)
    assert "conversion" in done.output
    assert SECRET[:6] not in done.output


def test_a_run_that_skips_does_not_import_polars(run, write, spawn):
    write("a.csv", "n,m\n1,1\n")
    run(a=file("a.csv"), ledger=storage("a"))
    process = spawn(sys.executable, "-X", "importtime", "-m", "holdover", "run", "trades")
    said = "".join(process.communicate())
    assert (process.returncode, "holdover.runner" in said, "polars" in said) == (0, True, False)


@pytest.mark.parametrize(("verb", "count"), [("yield", 2), ("return", 1)])
@pytest.mark.parametrize("sender", ["poll", "pick"])
def test_a_yielded_row_is_new_though_it_equals_the_last(run, rows, write, verb, count, sender):
    write("poll.py", f"def poll(ctx):\n    {verb} {{'state': 'up'}}\n")
    run(
        poll={"kind": "service", "handler": "poll.py:poll"},
        pick=node("operation", "poll", sql="SELECT state FROM data"),
        ledger=storage(sender),
    )
    run()
    assert len(rows()) == count


def test_a_file_is_taken_once_though_a_yielded_message_sets_it_off(run, rows, write):
    write("poll.py", "def poll(ctx):\n    yield 'a.csv'\n")
    write("a.csv", "n,m\n1,2\n")
    poll = {"kind": "service", "handler": "poll.py:poll"}
    run(poll=poll, a=file("a.csv", inputs=["poll"]), ledger=storage("a"))
    run()
    assert len(rows()) == 1
