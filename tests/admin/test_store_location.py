"""Which store is used, the config file, and files that are no sound store."""

import ctypes
import os
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pytest

import holdover

pytestmark = pytest.mark.sqlite_only

COMMANDS = [
    "store ls",
    "store get a/b n --missing-ok",
    "store set a/b n 2 --create",
    "exec a/b true",
]


def in_use(main, *arguments):
    info = main(*arguments, "info", "--json").json()
    return Path(info["store"]).name, info["source"]


@pytest.fixture
def file(store, remember):
    """A closed store of many pages."""
    remember("a/b", {"n": 1, **{str(n): "x" * 10_000 for n in range(20)}})
    return Path(store)


@pytest.fixture
def config_file(main):
    path = Path(main("info", "--json").json()["config_file"])
    path.parent.mkdir(parents=True)
    return path


def test_the_option_comes_first_then_the_variable_the_config_file_and_the_default(
    main, monkeypatch
):
    assert "HOLDOVER_STORE is set" in main("config", "set", "store", "configured.db").stderr
    assert in_use(main, "--store", "given.db") == ("given.db", "--store")
    assert in_use(main)[1] == "HOLDOVER_STORE"
    monkeypatch.delenv("HOLDOVER_STORE")
    assert in_use(main) == ("configured.db", "config file")
    assert main("config", "get", "store").stdout == f"{Path('configured.db').absolute()}\n"
    main("config", "unset", "store")
    assert in_use(main) == ("store.db", "default")


@pytest.mark.parametrize("position", range(3))
def test_the_option_works_anywhere_on_the_line(main, position):
    words = ["store", "set"]
    words[position:position] = ["--store", "given.db"]
    main(*words, "a/b", "n", 1, "--create")
    with holdover.open("given.db") as given:
        assert given.get("a/b", "n") == 1


@pytest.mark.parametrize("location", ["", " ", "sqlite:///store.db"])
def test_a_location_that_names_no_store_is_an_error(main, monkeypatch, location):
    main("store", "ls", "--store", location, code=2)
    monkeypatch.setenv("HOLDOVER_STORE", location)
    main("store", "ls", code=2)


def test_nothing_but_a_write_that_lands_makes_a_store(main, store, mail_file):
    mail_file()
    for command, code in {
        "info": 0,
        "store ls": 0,
        "task ls": 0,
        "task prune": 0,
        "store get a/b n": 3,
        "store set a/b n 1": 3,
        "store set a/b n NaN --create": 2,
        "store clear a --missing-ok": 0,
        "template save mail.toml --dry-run": 0,
    }.items():
        main(*command.split(), code=code)
    assert not Path(store).parent.exists()


@pytest.mark.skipif(os.name != "posix", reason="file modes")
def test_the_store_and_its_log_are_private(hold, store):
    hold.set("a/b", "n", 1, create=True)
    assert {Path(store + end).stat().st_mode & 0o777 for end in ("", "-wal", "-shm")} == {0o600}


def test_a_relative_store_stays_put_when_the_program_changes_folder(store, monkeypatch):
    Path("elsewhere").mkdir()
    with holdover.open("here.db") as opened:
        monkeypatch.chdir("elsewhere")
        opened.set("a/b", "n", 1, create=True)
    assert Path("../here.db").exists()


@pytest.mark.parametrize(
    "text", ['stor = "a.db"', "store = a.db", "store = 1", 'retention.tasks = "soon"']
)
def test_a_bad_config_file_is_named_and_never_means_the_default(
    main, config_file, monkeypatch, text
):
    config_file.write_text(text)
    monkeypatch.delenv("HOLDOVER_STORE")
    assert str(config_file) in main("store", "ls", code=2).stderr


def test_config_refuses_a_bad_key_or_value_and_keeps_the_rest(main, hold):
    hold.set_setting("retention.tasks", "7d")
    assert (
        "Did you mean retention.tasks"
        in main("config", "set", "retention.task", "1d", code=2).stderr
    )
    main("config", "set", "retention.tasks", "7", code=2)
    main("config", "set", "retention.history", "2w")
    assert [s["value"] for s in hold.list_settings()[1:4]] == ["6h", "7d", "2w"]


def test_no_view_of_the_config_shows_a_password(main):
    main("config", "set", "store", "postgresql://app:hunter22@db.example.org/jobs")
    for view in ("config ls", "config ls --json", "config get store"):
        assert "hunter22" not in "".join(main(*view.split()).output.split())


def another_programs_database(file):
    file.unlink()
    with closing(sqlite3.connect(file)) as connection:
        connection.execute("CREATE TABLE meta (key, value)")


def newer_format(file):
    with closing(sqlite3.connect(file)) as connection, connection:
        connection.execute("UPDATE meta SET value = '999' WHERE key = 'format'")


DAMAGE = {
    "empty": (lambda file: os.truncate(file, 0), "empty"),
    "header only": (lambda file: os.truncate(file, 100), "damaged"),
    "cut at a page": (lambda file: os.truncate(file, 8 * 4096), "damaged"),
    "last byte lost": (lambda file: os.truncate(file, file.stat().st_size - 1), "damaged"),
    "text": (lambda file: file.write_text('{"cursor": 1}\n' * 500), "not a Holdover store"),
    "foreign": (another_programs_database, "not a Holdover store"),
    "newer": (newer_format, "Upgrade"),
}


@pytest.mark.parametrize("kind", DAMAGE)
def test_an_unsound_file_is_exit_6_and_is_left_untouched(main, file, kind):
    damage, told = DAMAGE[kind]
    damage(file)
    before = file.read_bytes()
    for command in COMMANDS:
        result = main(*command.split(), code=6)
        assert (result.stdout, told in result.stderr) == ("", True), result.stderr
    assert file.read_bytes() == before


@pytest.mark.parametrize("location", [".", "file/store.db"])
def test_a_path_that_cannot_be_a_file_is_exit_6(main, write, location):
    write("file", "")
    main("store", "set", "a/b", "n", 1, "--create", "--store", location, code=6)


def obey_permissions():
    """Root would write to a read-only folder, so the child gives up the right to."""
    drop_capability, override_permissions = 24, 1
    if os.geteuid() == 0 and ctypes.CDLL(None).prctl(
        drop_capability, override_permissions, 0, 0, 0
    ):
        raise PermissionError


@pytest.mark.skipif(sys.platform != "linux", reason="it drops a Linux capability")
@pytest.mark.parametrize("name", [None, "new.db"], ids=["existing", "new"])
def test_a_read_only_folder_is_exit_6_and_loses_nothing(spawn, main, file, name):
    location = file.with_name(name or file.name)
    file.chmod(0o400)
    file.parent.chmod(0o500)
    try:
        command = ("holdover", "store", "set", "a/b", "n", 2, "--create", "--store", location)
        process = spawn(*command, preexec_fn=obey_permissions)
        assert "may write" in process.communicate()[1]
        assert process.returncode == 6
    finally:
        file.parent.chmod(0o700)
        file.chmod(0o600)
    assert main("store", "get", "a/b", "n").json() == 1
