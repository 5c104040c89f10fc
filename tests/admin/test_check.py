"""`holdover check`."""

from pathlib import Path

import pytest

import holdover
from holdover.db import schema_tables
from holdover.ops.session import Session

OF_UID = "value = '42'"
DAMAGE = {
    f"UPDATE slots SET value = '4 2' WHERE {OF_UID}": 'mail/receiver: A slot cannot be read. Its name is "uid".',  # noqa: E501
    "UPDATE slots SET value = '{' WHERE value LIKE '%a\":1%'": "task:1/shared: A slot cannot",
    "UPDATE history SET old_value = 'x' WHERE old_value = '41'": "of its history cannot be read",
    "UPDATE branches SET definition = '' WHERE name = 'dev'": "mail@dev: The definition cannot",
    "UPDATE branches SET secret_names = '['": "mail: The list of secrets cannot be read",
    "UPDATE branches SET parent = 'gone' WHERE name = 'dev'": "mail@dev: The branch's parent",
    "UPDATE branches SET name = 'mane' WHERE name = 'main'": "idle: The template has no main",
    "UPDATE boxes SET retired = 1 WHERE scope = 'config'": "idle/node: The node does not have",
    "UPDATE boxes SET retired = 1 WHERE scope = 'shared'": "idle: The branch does not have",
    "UPDATE tasks SET status = 'running' WHERE id = 1": "task:1: The task's status",
    "UPDATE tasks SET report = '{' WHERE id = 1": "task:1: The task's report cannot be read",
    "UPDATE secrets SET sealed = slow_hash": "mail: The secret PIN cannot be unsealed",
    "DELETE FROM meta WHERE key = 'public_key'": "not the public half",
    "DELETE FROM meta WHERE key = 'format'": "does not say its format",
    "UPDATE datasets SET row_count = 7": "trades/blotter: The row count",
    "UPDATE datasets SET manifest = '{'": "trades/blotter: ",
    "DROP TABLE messages": "The table or index messages is missing",
    "DROP INDEX boxes_by_task": "The table or index boxes_by_task is missing",
    "ALTER TABLE tokens DROP COLUMN rights": "is damaged",
}


@pytest.fixture
def filled(store, fill):
    fill(store)


def test_a_sound_store_passes_even_while_in_use(filled, main, hold):
    with holdover.task("mail/receiver"):
        assert "is sound" in main("check").stdout
        checkup = main("check", "--json").json()
        assert checkup == hold.check()
    assert (checkup["ok"], checkup["damage"]) == (True, [])
    assert checkup["holds"] == {"templates": 3, "slots": 4, "tasks": 5, "changes": 7, "datasets": 1}


def test_no_store_is_not_a_sound_store(main, hold):
    assert "There is no store" in main("check", code=6).stderr
    assert not hold.info()["exists"]


@pytest.mark.parametrize("statement", DAMAGE)
def test_damage_is_named(filled, main, sql, statement):
    sql(statement)
    assert DAMAGE[statement] in main("check", code=1).stdout


def test_an_overfull_box_is_damage(hold, sql):
    for node in ("one", "two"):
        hold.import_slots(f"job/{node}", {f"{node} {n}": n for n in range(33)}, create=True)
    sql("UPDATE slots SET box_id = (SELECT min(box_id) FROM slots)")
    assert hold.check()["damage"] == [
        {"address": "job/one", "problem": "The box holds more than 64 names."}
    ]


def test_a_counter_that_would_repeat_an_id_is_damage(filled, main):
    with Session().db.write() as tx:
        tx.set_last_id("tasks", 1)
    assert "The counter of tasks is behind" in main("check", code=1).stdout


def test_the_list_of_damage_has_an_end(hold, sql):
    for node in range(3):
        hold.import_slots(f"job/{node}", {str(n): n for n in range(64)}, create=True)
    sql("UPDATE slots SET value = 'x'")
    *listed, last = hold.check()["damage"]
    assert (len(listed), last["problem"]) == (100, "There is more, which is not listed.")


def test_a_damaged_slots_name_is_scrubbed_or_left_out(filled, main, sql, monkeypatch):
    sql("UPDATE slots SET value = 'x s3cr3t-pin'")
    shown = main("check", code=1).output
    assert "login [secret:PIN]" in shown
    monkeypatch.setenv("HOLDOVER_KEY", "wrong" * 8)
    keyless = main("check", "--json", code=1).output
    assert "login" not in keyless
    assert "s3cr3t" not in shown + keyless


@pytest.mark.parametrize("harm", ["delete", "cut", "flip"])
def test_a_harmed_dataset_file_is_found(filled, main, tmp_path, harm):
    file = sorted(tmp_path.rglob("*.parquet"))[0]
    data = bytearray(file.read_bytes())
    data[len(data) // 2] ^= 1
    file.unlink()
    if harm != "delete":
        file.write_bytes(data if harm == "flip" else data[:100])
    [damage] = main("check", "--json", code=1).json()["damage"]
    assert damage["address"] == "trades/blotter"


@pytest.mark.sqlite_only
def test_a_row_whose_owner_is_gone_is_found(filled, main, sql):
    sql("DELETE FROM boxes")
    assert "rows of slots refer to missing boxes" in main("check", code=1).stdout


@pytest.mark.sqlite_only
def test_every_overwritten_page_is_found_and_left_as_it_is(filled, store, main):
    sound, page = Path(store).read_bytes(), 4096
    assert len(sound) > page * len(schema_tables.tables())
    for start in range(0, len(sound), page):
        harmed = sound[:start] + b"\xff" * page + sound[start + page :]
        Path(store).write_bytes(harmed)
        main("check", code=1)
        assert Path(store).read_bytes() == harmed


@pytest.mark.sqlite_only
@pytest.mark.parametrize("length", [0, 50, 4096, 10_000, -1])
def test_a_cut_file_is_damage(filled, store, main, length):
    Path(store).write_bytes(Path(store).read_bytes()[:length])
    assert main("check", "--json", code=1).json()["ok"] is False
