"""Every test gets a home, a working folder and a store of its own."""

import gc
import io
import json
import os
import subprocess
import sys
import sysconfig
import textwrap
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, settings

import holdover
from holdover.cli import app

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=50,
    suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith(("HOLDOVER_", "XDG_"))]:
        monkeypatch.delenv(name)
    for name in ("COLUMNS", "FORCE_COLOR", "NO_COLOR"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def new_store(tmp_path):
    """Gives the location of another store that does not exist yet."""
    numbers = iter(range(1_000_000))
    return lambda: str(tmp_path / "stores" / f"{next(numbers)}.db")


@pytest.fixture
def store(new_store, monkeypatch):
    """The location of the test's store, which is also in HOLDOVER_STORE."""
    location = new_store()
    monkeypatch.setenv("HOLDOVER_STORE", location)
    return location


@pytest.fixture
def hold(store):
    with holdover.open() as opened:
        yield opened


@pytest.fixture
def cli(store, script_runner):
    """Runs the installed command as a real process, and checks its exit code unless it is None."""

    def run(*arguments, code=0, stdin="", env=None):
        result = script_runner.run(
            ["holdover", *map(str, arguments)],
            stdin=io.StringIO(stdin),
            env={**os.environ, **(env or {})},
            print_result=False,
        )
        result.output = result.stdout + result.stderr
        result.json = lambda: json.loads(result.stdout)
        assert code in (None, result.returncode), f"exit {result.returncode}:\n{result.output}"
        return result

    return run


@pytest.fixture
def main(store, capfd, monkeypatch):
    """Like `cli`, but in this process: for tests in which the process itself plays no part."""

    def run(*arguments, code=0, stdin=""):
        capfd.readouterr()
        with monkeypatch.context() as patch:
            patch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin.encode())))
            returncode = app.main(list(map(str, arguments)))
        gc.unfreeze()
        stdout, stderr = capfd.readouterr()
        assert code in (None, returncode), f"exit {returncode}:\n{stdout}{stderr}"
        return SimpleNamespace(
            returncode=returncode,
            stdout=stdout,
            stderr=stderr,
            output=stdout + stderr,
            json=lambda: json.loads(stdout),
        )

    return run


@pytest.fixture
def write(tmp_path):
    """Writes dedented text to a file in the working folder, and returns its path."""

    def write_file(name, text):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
        return path

    return write_file


@pytest.fixture
def spawn(store):
    """Starts a process, with text pipes, that is killed when the test ends."""
    started = []

    def start(*command, **options):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        started.append(subprocess.Popen(list(map(str, command)), text=True, **pipes | options))
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()


@pytest.fixture
def spawn_python(spawn):
    return lambda code, *arguments: spawn(sys.executable, "-c", textwrap.dedent(code), *arguments)
