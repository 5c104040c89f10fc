"""Through PgBouncer, on loopback."""

import os
import shutil
import socket
import subprocess
from contextlib import ExitStack

import pytest

import holdover

PGBOUNCER = shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")
pytestmark = [
    pytest.mark.postgresql_only,
    pytest.mark.skipif(not PGBOUNCER, reason="needs pgbouncer"),
]

SETTINGS = """
[databases]
holdover = host=127.0.0.1 port={server_port}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_file = {users}
pool_mode = {mode}
server_round_robin = {round_robin}
"""


@pytest.fixture
def pooled(store, cluster, spawn, until):
    """Gives the store's URL through a pooler in some mode."""

    def is_listening(port):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    def start(mode, round_robin=0):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        users, settings = cluster.folder / "users", cluster.folder / f"{mode}.ini"
        users.write_text(f'"holdover" "{cluster.password}"\n')
        settings.write_text(
            SETTINGS.format(
                server_port=cluster.port, port=port, users=users, mode=mode, round_robin=round_robin
            )
        )
        as_user = ["--user", "nobody"] * (os.geteuid() == 0)
        spawn(PGBOUNCER, *as_user, settings, stderr=subprocess.DEVNULL)
        until(lambda: is_listening(port))
        return store.replace(f":{cluster.port}/", f":{port}/")

    return start


def test_session_mode_works(pooled, hold):
    url = pooled("session")
    for run in (1, 2):
        with holdover.task("job/node", store=url) as ctx:
            cursor = ctx.store.private("cursor", "taskTemplate")
            assert cursor.increment() == cursor.get() == run
            with pytest.raises(holdover.BlockedError):
                hold.clear("job")


def test_transaction_mode_is_refused_before_anything_is_written(pooled, main, hold):
    url = pooled("transaction")
    for _ in range(3):
        refusal = main("store", "set", "job/node", "name", 1, "--create", "--store", url, code=6)
        assert "session mode" in refusal.stderr
    assert not hold.info()["exists"]


@pytest.mark.parametrize("idle", [2, 3])
def test_a_pooler_that_deals_its_sessions_in_turn_is_named(idle, pooled, main, hold):
    import psycopg

    hold.set("job/node", "name", 1, create=True)
    url = pooled("transaction", round_robin=1)
    with ExitStack() as clients:
        for _ in range(idle):
            clients.enter_context(psycopg.connect(url.partition("?")[0])).execute("SELECT 1")

    for _ in range(3):
        assert "pooler" in main("store", "get", "job/node", "name", "--store", url, code=6).stderr
