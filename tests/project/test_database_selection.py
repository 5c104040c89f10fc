"""The suite itself: which databases it runs on, and what it leaves behind."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
WITHOUT_PSYCOPG = "import sys, pytest; sys.modules['psycopg'] = None; sys.exit(pytest.main())"


def run_without_postgresql(ci):
    chosen = ["tests/db", "-k", "listed_in_one_order or one_round_trip"]
    return subprocess.run(
        [sys.executable, "-c", WITHOUT_PSYCOPG, "-p", "no:cacheprovider", *chosen],
        cwd=ROOT,
        env={**os.environ, "TEST_DATABASES": "", "CI": ci},
        capture_output=True,
        text=True,
        check=False,
    )


def test_without_postgresql_the_suite_passes_and_says_so():
    done = run_without_postgresql(ci="")
    assert done.returncode == 0, done.stdout
    assert "Skipped every test on PostgreSQL" in done.stdout
    assert "1 passed, 1 skipped" in done.stdout


def test_without_postgresql_ci_fails():
    done = run_without_postgresql(ci="true")
    assert done.returncode != 0
    assert "CI has to test on PostgreSQL" in done.stderr


@pytest.mark.postgresql_only
def test_a_cluster_does_not_outlive_a_killed_suite(spawn_python, until, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "tests"))
    suite = spawn_python("""
        from postgres_cluster import Cluster
        with Cluster(fsync="off") as cluster:
            print(cluster.port, cluster.folder, flush=True)
            input()
    """)
    port, folder = suite.stdout.readline().split()
    suite.kill()
    until(lambda: not Path(folder).exists())
    with socket.socket() as probe:
        assert probe.connect_ex(("127.0.0.1", int(port))) != 0
