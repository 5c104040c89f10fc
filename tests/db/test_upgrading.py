"""A store of format 1 is read as it is, and upgraded by its first write."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import apsw
import pytest

import holdover
from holdover.db import location, schema, schema_tables

SAMPLE = Path(__file__).parents[1] / "formats" / "1"
VIEWS = [
    "info",
    "check",
    "store ls",
    "store ls mail",
    "store get mail/receiver uid",
    "store log mail",
    "store export mail --reveal",
    "template ls",
    "template show mail",
    "task ls",
    "task show 1",
    "dataset show desk/fills",
]


@pytest.fixture(autouse=True)
def old_store(store, database, sql, monkeypatch, request):
    monkeypatch.setenv("HOLDOVER_KEY", "the key of the samples, which guards nothing")
    sample = shutil.copytree(SAMPLE, Path("sample").absolute())
    if database == "sqlite":
        Path(store).parent.mkdir()
        (sample / "store.db").rename(store)
        (sample / "store.db-datasets").rename(f"{store}-datasets")
        return
    from holdover.db.postgres.transaction import spell

    name = store.partition("schema=")[2]
    first = Path(schema.__file__).with_name("migrations") / "0001_store.sql"
    with (
        closing(apsw.Connection(str(sample / "store.db"))) as source,
        request.getfixturevalue("cluster").connect("holdover") as owner,
    ):
        owner.execute(f"CREATE SCHEMA {name}; SET search_path = {name}")
        owner.execute(spell(first.read_text(), name))
        for table in schema_tables.tables(1):
            with owner.cursor().copy(f"COPY {table.name} FROM STDIN") as copy:
                for row in source.execute(table.select):
                    copy.write_row(row)
        for table, last in source.execute("SELECT name, seq FROM sqlite_sequence"):
            owner.execute(f"SELECT setval('{table}_id_seq', {last})")
    monkeypatch.setenv("HOLDOVER_DATASET_FOLDER", str(sample / "store.db-datasets"))


@pytest.fixture
def stored_format(sql):
    return lambda: int(sql("SELECT value FROM meta WHERE key = 'format'")[0][0])


def test_views_dry_runs_and_refusals_leave_it_as_it_is(main, store, database, stored_format):
    for view in VIEWS:
        main(*view.split())
    main("store", "clear", "desk", "--dry-run")
    main("store", "set", "mail/receiver", "uid", 1, code=4)
    main("store", "set", "nobody/node", "uid", 1, code=3)

    assert main("info", "--json").json()["format"] == stored_format() == 1
    if database == "sqlite":
        assert Path(store).read_bytes() == (SAMPLE / "store.db").read_bytes()


def test_a_view_shows_a_dead_task_as_failed_and_upgrades_nothing(hold, sql, stored_format):
    sql("UPDATE tasks SET status = 'running', has_process = 1, ended_at = NULL WHERE id = 1")

    assert (hold.show_task(1)["status"], stored_format()) == ("failed", 1)


def test_every_table_and_column_reads_as_it_will_after_the_upgrade(store, stored_format):
    def contents(db):
        tables = [table for table in schema_tables.tables() if table.name != "meta"]
        with db.read() as tx:
            return [
                sorted(tx.rows(f"WITH own AS ({table.select}) SELECT * FROM own"), key=repr)
                for table in tables
            ]

    with closing(location.open_database(store)) as db:
        before = contents(db)
        with db.write():
            pass
        assert (stored_format(), contents(db)) == (schema.FORMAT, before)


def test_a_copy_is_of_the_new_format_and_the_source_stays(hold, new_store, stored_format):
    with holdover.open(hold.copy(new_store())["destination"]) as copied:
        assert copied.info()["format"] == schema.FORMAT
        assert copied.check() | {"store": ""} == hold.check() | {"store": ""}
    assert stored_format() == 1


def test_several_processes_make_the_first_write_while_another_reads(hold, race, stored_format):
    before = hold.export_slots("mail", reveal=True)["boxes"]
    body = """
        assert hold.info()["format"] == 1
        wait_for_the_others()
        with holdover.task("job/node") as ctx:
            return ctx.store.private("n", "taskTemplate").increment()
    """
    with ThreadPoolExecutor() as pool:
        racing = pool.submit(race, 4, body)
        while not racing.done():
            assert hold.export_slots("mail", reveal=True)["boxes"] == before

    assert sorted(racing.result()) == [1, 2, 3, 4]
    assert hold.info()["format"] == stored_format() == schema.FORMAT
    hold.set("job/node", "n", 5)
    assert hold.check()["damage"] == []


@pytest.mark.postgresql_only
def test_a_role_that_cannot_write_reads_before_and_after_an_administrator_upgrades(
    main, store, sql, hold
):
    name = store.partition("schema=")[2]
    sql(f"""
        CREATE ROLE viewer_{name} LOGIN PASSWORD '{os.environ["PGPASSWORD"]}';
        GRANT USAGE ON SCHEMA {name} TO viewer_{name};
        GRANT SELECT ON ALL TABLES IN SCHEMA {name} TO viewer_{name};
        GRANT SELECT ON ALL SEQUENCES IN SCHEMA {name} TO viewer_{name}
    """)
    as_viewer = ["--store", store.replace("holdover@", f"viewer_{name}@")]
    write = ["store", "set", "job/node", "n", 1, "--create"]

    for view in VIEWS:
        main(*view.split(), *as_viewer)
    assert "owns the schema" in main(*write, *as_viewer, code=6).stderr
    main(*write, "--store", store.replace("holdover@", "admin@"))

    for view in VIEWS:
        main(*view.split(), *as_viewer)
    assert hold.check()["damage"] == []
