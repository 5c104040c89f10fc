"""Fixtures for the tests of the two databases."""

import json
import textwrap
from pathlib import Path

import pytest
from postgres_cluster import Cluster

import holdover

RACER = """
import json, logging, random, sys, time, holdover
logging.disable()
me = int(sys.argv[1])
random.seed(me)
hold = holdover.open()

def wait_for_the_others():
    print("ready", flush=True)
    sys.stdin.readline()

def race():
{body}

print(json.dumps(race()))
"""


@pytest.fixture
def race(spawn_python):
    """Runs a function body in several processes, and gives what each returned.

    The body has `me` and `hold`, and calls `wait_for_the_others()` once.
    """

    def run(count, body):
        code = RACER.format(body=textwrap.indent(textwrap.dedent(body), "    "))
        racers = [spawn_python(code, number) for number in range(count)]
        for racer in racers:
            assert racer.stdout.readline() == "ready\n", racer.stderr.read()
        for racer in racers:
            print(file=racer.stdin, flush=True)
        printed = [racer.communicate() for racer in racers]
        assert [errors for _, errors in printed if errors] == []
        return [json.loads(result) for result, _ in printed]

    return run


@pytest.fixture
def sql(store, database, request):
    """Runs a statement behind Holdover's back, and gives its rows."""

    def on_sqlite(statement):
        import apsw

        connection = apsw.Connection(store)
        try:
            return connection.execute(statement).fetchall()
        finally:
            connection.close()

    def on_postgresql(statement):
        with request.getfixturevalue("cluster").connect() as admin:
            admin.execute(f"SET search_path = {store.partition('schema=')[2]}")
            cursor = admin.execute(statement)
            return cursor.fetchall() if cursor.description else []

    return on_sqlite if database == "sqlite" else on_postgresql


@pytest.fixture
def careless_server(store, monkeypatch):
    """A server to crash, whose defaults are the worst for Holdover. It holds the test's store."""
    with Cluster(
        fsync="off",
        synchronous_commit="off",
        wal_writer_delay="10s",
        default_transaction_isolation="serializable",
        idle_in_transaction_session_timeout="5s",
        statement_timeout="30s",
    ) as server:
        monkeypatch.setenv("HOLDOVER_STORE", server.url())
        monkeypatch.setenv("PGPASSWORD", server.password)
        with holdover.open() as server.hold:
            yield server


@pytest.fixture
def fill():
    """Puts something in every table of a store. Its tasks have ended, but for one by hand."""

    def fill_store(location):
        with holdover.open(location) as hold:
            with holdover.task("mail/receiver", store=location, secrets={"PIN": "s3cr3t-pin"}) as c:
                c.store.private("uid", "taskTemplate").set(41)
                c.store.private("login s3cr3t-pin", "taskTemplate").set("s3cr3t-pin")
                c.store.shared("\0\t\\N😀").set({"z": "\0\n\\", "a": 10**30})
            hold.set("mail/receiver", "uid", 42)
            hold.create_branch("mail@dev")
            hold.create_token("mail", "view")
            for day in (1, 2):
                Path(f"{day}.csv").write_text(f"day,price\n{day},1.50\n")
                hold.dataset("trades/blotter").load(f"{day}.csv")
            hold.set("idle/node", "name", None, create=True)
            for version in "12":
                hold.bump("idle/node", version, carry=True)
            hold.start_task("idle", pending=True)

    return fill_store
