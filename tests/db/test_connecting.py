"""URLs, roles, schemas and passwords, and what a process asks of the server."""

import select
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from urllib.parse import quote

import pytest

import holdover

on_postgresql = pytest.mark.postgresql_only


@contextmanager
def counting_relay(port):
    """Passes connections on to a local port. Gives its own port, and a list of clients' turns."""
    turns, peers, has_the_word = [], {}, {}
    stop, stopped = socket.socketpair()

    def relay(listener):
        while stopped not in (ready := select.select([listener, stopped, *peers], [], [])[0]):
            end = ready[0]
            if end is listener:
                client, server = end.accept()[0], socket.create_connection(("127.0.0.1", port))
                peers.update({client: server, server: client})
                has_the_word[client] = False
            elif data := end.recv(1 << 16):
                if end not in has_the_word:
                    has_the_word[peers[end]] = False
                elif not has_the_word[end]:
                    has_the_word[end] = True
                    turns.append(data)
                peers[end].sendall(data)
            else:
                peers.pop(peers[end]).close()
                peers.pop(end).close()

    with socket.create_server(("127.0.0.1", 0)) as listener, stop, stopped:
        thread = threading.Thread(target=relay, args=[listener])
        thread.start()
        try:
            yield listener.getsockname()[1], turns
        finally:
            stop.send(b"!")
            thread.join()
            for end in peers:
                end.close()


@on_postgresql
def test_get_and_set_are_one_round_trip_each(store, cluster):
    with (
        counting_relay(cluster.port) as (port, turns),
        holdover.task("job/node", store=store.replace(f":{cluster.port}/", f":{port}/")) as ctx,
    ):
        slot = ctx.store.private("cursor", "taskTemplate")
        for count in range(10):  # claims the name, and prepares the statements
            slot.set(count)
            slot.get()
        turns.clear()
        for count in range(70_000, 70_020):
            slot.set(count)
        assert len(turns) == 20
        assert [slot.get() for _ in range(30)] == [70_019] * 30
        assert len(turns) == 50


@on_postgresql
def test_many_threads_share_a_few_connections_and_all_are_closed(store, sql, until):
    connections = "SELECT pid FROM pg_stat_activity WHERE application_name = 'holdover'"
    until(lambda: not sql(connections))
    with holdover.task("job/node") as ctx, ThreadPoolExecutor(40) as threads:
        count = ctx.store.private("count")
        assert max(threads.map(count.increment, [1] * 200)) == 200
        assert 2 <= len(sql(connections)) <= 9
    until(lambda: not sql(connections))


@on_postgresql
def test_stores_in_one_database_share_no_data_and_no_locks(hold, new_store, sql):
    with holdover.task("job/node") as ours, holdover.task("job/node", store=new_store()) as theirs:
        assert ours.task_id == theirs.task_id
        theirs.store.private("name", "taskTemplate").set(1)
        assert hold.get("job/node", "name") is None
    assert sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public'") == []


@on_postgresql
def test_a_schema_that_holds_other_tables_is_left_alone(main, sql, store):
    sql(f"CREATE SCHEMA {store.partition('=')[2]} AUTHORIZATION holdover")
    sql("CREATE TABLE tasks (title TEXT)")
    assert (
        "in use by something else" in main("store", "set", "a/b", "c", 1, "--create", code=6).stderr
    )
    assert sql("SELECT tablename FROM pg_tables WHERE schemaname = current_schema") == [("tasks",)]


@on_postgresql
def test_a_role_needs_only_a_schema_of_its_own_and_a_reader_only_select(main, sql, store, cluster):
    schema = store.partition("=")[2]
    owner, reader = (cluster.url(schema, user=f"{role}_{schema}") for role in ("owner", "reader"))
    for role in ("owner", "reader"):
        sql(f"CREATE ROLE {role}_{schema} LOGIN PASSWORD '{cluster.password}'")
    write = ("store", "set", "job/node", "name", 1, "--create", "--store")
    read = ("store", "get", "job/node", "name", "--store", reader)

    assert "owns the schema" in main(*write, owner, code=6).stderr
    sql(f"CREATE SCHEMA {schema} AUTHORIZATION owner_{schema}")
    main(*write, owner)
    assert "owns the schema" in main(*read, code=6).stderr
    sql(f"GRANT USAGE ON SCHEMA {schema} TO reader_{schema}")
    sql(f"GRANT SELECT ON ALL TABLES IN SCHEMA {schema} TO reader_{schema}")
    assert main(*read).stdout == "1\n"
    main("store", "ls", "job", "--store", reader)
    assert "permission denied" in main(*write, reader, code=6).stderr


@on_postgresql
def test_a_database_that_cannot_hold_a_store_says_why(main, sql, cluster):
    sql("CREATE DATABASE latin ENCODING 'LATIN1' TEMPLATE template0")
    for name, advice in (("latin", "--encoding UTF8"), ("absent", "`createdb`")):
        assert advice in main("store", "ls", "--store", cluster.url(database=name), code=6).stderr
    assert "small letters" in main("info", "--store", cluster.url('a"b'), code=2).stderr


@on_postgresql
def test_a_newer_format_is_refused(main, sql):
    main("store", "set", "job/node", "name", 1, "--create")
    sql("UPDATE meta SET value = '999' WHERE key = 'format'")
    for command in (["store", "ls"], ["store", "set", "job/node", "name", 2], ["check"]):
        assert "Upgrade Holdover" in main(*command, code=6).stderr


@on_postgresql
@pytest.mark.parametrize("place", ["user", "option"])
def test_no_command_shows_the_right_password(main, store, cluster, new_store, monkeypatch, place):
    def with_password(url):
        if place == "option":
            return f"{url}&password={cluster.password}"
        return url.replace("@", f":{cluster.password}@")

    monkeypatch.delenv("PGPASSWORD")
    url, other = with_password(store), with_password(new_store())
    with pytest.raises(ValueError, match="failed"), holdover.task("job/node", store=url) as ctx:
        raise ValueError(f"failed with {url} in the environment")
    shown = [
        main(*command.split(), "--store", url, *flags, code=None).output
        for command in (
            "store set job/node name 1",
            "store clear job --yes",
            f"task show {ctx.task_id}",
            "info",
            "check",
            f"copy {url} {other}",
            f"config set store {url}",
            "config ls",
            "config get store",
            f"store ls {url}",
            f"info {url}",
        )
        for flags in ([], ["--json"])
    ]
    assert "***" in "".join(shown)
    assert [text for text in shown if cluster.password[:8] in "".join(text.split())] == []


@on_postgresql
@pytest.mark.parametrize("joint", ["", "@", "/", "%", "%zz", " ", "?", "#", ":", "&", "/x?y=", "é"])
def test_no_error_shows_a_wrong_or_badly_escaped_password(main, store, joint):
    password = f"Kq7vX{joint}Jw9Rb"
    spellings = password, quote(password, safe="")
    urls = [store.replace("@", f":{spelling}@") for spelling in spellings]
    for url in urls + [f"{store}&password={spelling}" for spelling in spellings]:
        result = main("store", "ls", "--store", url, code=None)
        assert result.returncode in (2, 6)
        with pytest.raises(holdover.HoldoverError) as raised:
            holdover.open(url).info()
        assert not [part for part in ("Kq7vX", "Jw9Rb") if part in f"{result.output}{raised.value}"]


@pytest.mark.sqlite_only
@pytest.mark.parametrize(
    "location",
    [
        "host=127.0.0.1 dbname=jobs password=Kq7vX",
        "postgresql:/user:Kq7vX@127.0.0.1/jobs",
        " postgresql://user:Kq7vX@127.0.0.1/jobs",
        "jdbc:postgresql://127.0.0.1/jobs?password=Kq7vX",
        "postgresql+psycopg://user:Kq7vX@127.0.0.1/jobs",
        "bad\0name",
        "bad\udc80name",
    ],
    ids=range(7),
)
def test_what_is_neither_path_nor_url_makes_no_file(main, location, tmp_path):
    result = main("store", "set", "a/b", "c", 1, "--create", "--store", location, code=2)
    assert "Kq7vX" not in result.output
    assert list(tmp_path.iterdir()) == []


def test_a_missing_extra_is_named():
    code = "import sys; sys.modules['psycopg'] = None; from holdover.__main__ import main; main()"
    command = [sys.executable, "-c", code, "info", "--store", "postgresql://127.0.0.1/jobs"]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 2
    assert "pip install '.[postgres]'" in done.stderr
