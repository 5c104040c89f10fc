"""Which secrets are masked, the key that keeps them, and masks that must not pass for values."""

import hashlib
import os
import shutil
from pathlib import Path

import pytest

import holdover

SECRET = 'Zq7v"Xk2J\nw9RbT4mY'
MASK = "[secret:TOKEN]"
VIEWS = [
    "store ls job",
    "store get job/step plain",
    "store log job",
    "store export job",
    "task show 1",
    "template show job",
]


@pytest.fixture
def job(remember):
    remember("job/step", {"auth": f"Bearer {SECRET}", "plain": 1}, secrets={"TOKEN": SECRET})


@pytest.fixture
def key_file(hold, job):
    return Path(hold.info()["key"])


@pytest.fixture(params=["missing", "wrong"])
def lost_key(request, key_file, monkeypatch):
    """Gives a function that brings the key back."""
    if request.param == "wrong":
        monkeypatch.setenv("HOLDOVER_KEY", "x" * 32)
        return lambda: monkeypatch.delenv("HOLDOVER_KEY")
    aside = key_file.rename("aside")
    return lambda: aside.rename(key_file)


def test_a_node_reads_the_real_value(job):
    with holdover.task("job/step", secrets={"TOKEN": SECRET}) as ctx:
        assert ctx.secrets == {"TOKEN": SECRET}
        assert ctx.store.private("auth", "taskTemplate").get() == f"Bearer {SECRET}"


def test_get_prints_a_masked_value_and_exits_5(main, hold, job):
    assert main("store", "get", "job/step", "auth", code=5).json() == f"Bearer {MASK}"
    assert main("store", "get", "job/step", "auth", "--reveal").json() == f"Bearer {SECRET}"
    assert main("store", "get", "job/step", "plain").json() == 1
    with pytest.raises(holdover.SecretError):
        hold.get("job/step", "auth")


@pytest.mark.parametrize("command", ["get", "rm"])
def test_a_masked_name_does_not_read_as_unset(main, command):
    main("store", "set", "a/b", "k", "1", "--create")
    assert "--reveal" in main("store", command, "a/b", "seen-[secret:TOKEN]", code=5).stderr


def test_json_says_which_slots_are_masked(hold, remember, job):
    remember("job/step", {SECRET: 1})
    slots = hold.ls("job/step")["boxes"][0]["slots"]
    assert {s["name"]: s["masked"] for s in slots} == {MASK: True, "auth": True, "plain": False}


@pytest.mark.parametrize(("out", "into"), [([], []), (["--raw"], ["--string"])])
def test_a_masked_value_cannot_be_piped_back_over_the_real_one(main, hold, job, out, into):
    shown = main("store", "get", "job/step", "auth", *out, code=5).stdout
    main("store", "set", "job/step", "auth", "-", *into, stdin=shown, code=2)
    assert hold.get("job/step", "auth", reveal=True) == f"Bearer {SECRET}"


@pytest.mark.parametrize("columns", [20, 33, 47, 60, 80, 200])
def test_no_fragment_shows_at_any_width(main, remember, job, monkeypatch, columns):
    remember("job/step", {f"{n:02}": "." * n + SECRET for n in range(0, 200, 5)})
    remember("job/step", {"." * 100 + SECRET: {SECRET: "." * 980 + SECRET}})
    monkeypatch.setenv("COLUMNS", str(columns))
    for command in ("store ls job", "store ls job/step", "store log job", "task show 2"):
        shown = "".join(main(*command.split()).output.split())
        assert not [part for part in ("Zq", "Xk2", "w9R", "4mY") if part in shown]


def test_a_rotated_secret_stays_masked_after_its_tasks_are_gone(hold, remember, job):
    remember("job/step", {"new": "rotated-value"}, secrets={"TOKEN": "rotated-value"})
    hold.prune_tasks(older_than="0s")
    assert hold.list_tasks() == []
    assert hold.peek("job/step", "auth")["value"] == f"Bearer {MASK}"
    assert hold.peek("job/step", "new")["value"] == MASK


def test_secrets_belong_to_the_template_with_all_its_branches(hold, job):
    hold.create_branch("job@dev")
    for address in ("job@dev/step", "other/step"):
        hold.set(address, "auth", SECRET, create=True)
    assert hold.peek("job@dev/step", "auth")["masked"]
    assert not hold.peek("other/step", "auth")["masked"]


def test_a_declared_secret_in_the_environment_is_masked_before_any_run(hold, save, monkeypatch):
    save({"secrets": ["TOKEN"]})
    hold.set("mail/shared", "before", SECRET)
    monkeypatch.setenv("TOKEN", SECRET)
    assert hold.peek("mail/shared", "before")["value"] == MASK


def test_a_secret_written_from_outside_stays_masked_elsewhere(hold, save, monkeypatch):
    save({"secrets": ["TOKEN"]})
    monkeypatch.setenv("TOKEN", SECRET)
    hold.set("mail/shared", "auth", SECRET)
    monkeypatch.delenv("TOKEN")
    assert hold.peek("mail/shared", "auth")["value"] == MASK


@pytest.mark.parametrize("command", ["task start mail", "exec mail/receiver -- true"])
@pytest.mark.parametrize("empty", [False, True], ids=["unset", "empty"])
def test_a_task_whose_secret_is_not_set_does_not_start(
    main, hold, save, monkeypatch, command, empty
):
    save({"secrets": ["HOLDOVER_TEST_TOKEN"]})
    if empty:
        monkeypatch.setenv("HOLDOVER_TEST_TOKEN", "")
    assert "HOLDOVER_TEST_TOKEN" in main(*command.split(), code=2).stderr
    assert hold.list_tasks() == []


def test_a_value_given_in_place_of_a_name_is_not_repeated(main):
    assert "hunter" not in main("exec", "a/b", "--secret", "hunter-2", "true", code=2).stderr


def test_an_error_from_a_slot_is_masked(job):
    with (
        holdover.task("job/step", secrets={"TOKEN": SECRET}) as ctx,
        pytest.raises(holdover.NotStorableError) as caught,
    ):
        ctx.store.private("n").set({SECRET: b""})
    assert MASK in str(caught.value)
    assert "Zq7v" not in repr(caught.value)


@pytest.mark.sqlite_only
def test_the_store_holds_neither_a_secret_nor_a_fast_hash_of_it(store, remember):
    secret = b"correct-horse-battery"
    remember("job/step", {}, secrets={"TOKEN": secret.decode()})
    held = b"".join(file.read_bytes() for file in Path(store).parent.glob("*") if file.is_file())
    assert b"TOKEN" in held
    for data in (secret, *(hashlib.new(n, secret).digest() for n in ("md5", "sha1", "sha256"))):
        assert data not in held
        assert data.hex().encode() not in held


@pytest.mark.skipif(os.name != "posix", reason="file modes")
def test_the_key_is_a_private_file_in_a_folder_of_its_own(key_file):
    assert key_file.stat().st_mode & 0o777 == 0o600
    assert list(key_file.parent.iterdir()) == [key_file]


def test_the_key_can_come_from_the_environment(hold, key_file, monkeypatch):
    monkeypatch.setenv("HOLDOVER_KEY", key_file.read_text())
    key_file.unlink()
    assert hold.peek("job/step", "auth")["value"] == f"Bearer {MASK}"


def test_a_guessable_key_is_refused(hold, remember, monkeypatch):
    monkeypatch.setenv("HOLDOVER_KEY", "password")
    with pytest.raises(holdover.SecretError, match="too short"):
        remember("job/step", {}, secrets={"TOKEN": SECRET})


def test_without_the_key_a_view_shows_an_error_and_no_data(main, lost_key):
    for view in VIEWS:
        result = main(*view.split(), code=5)
        assert result.stdout == ""
        assert "holdover secrets forget job" in result.stderr
    assert main("info", "--json").json()["key_status"] == "missing or wrong"


def test_changes_and_reveal_need_no_key(main, lost_key):
    main("store", "set", "job/step", "plain", 2)
    assert main("store", "get", "job/step", "auth", "--reveal").json() == f"Bearer {SECRET}"
    assert "Zq7v" not in main("store", "clear", "job", "--dry-run").output
    main("store", "rm", "job/step", "plain")
    main("store", "clear", "job", "--yes")


def test_a_runner_with_no_key_records_each_secret_once(hold, remember, key_file, lost_key):
    had_file = key_file.exists()
    for secret in (SECRET, "rotated-value", "rotated-value"):
        remember("job/step", {"auth": secret}, secrets={"TOKEN": secret})
    assert key_file.exists() == had_file
    assert [(s["name"], s["values"]) for s in hold.list_secrets("job")] == [("TOKEN", 2)]
    lost_key()
    assert hold.peek("job/step", "auth")["value"] == MASK


def test_forget_is_the_way_out_after_a_lost_key(main, hold, remember, key_file):
    shutil.rmtree(key_file.parent)
    assert "TOKEN" in main("secrets", "ls", "job").stdout
    main("secrets", "forget", "job", code=2)
    main("secrets", "forget", "job", "--yes")
    assert hold.get("job/step", "plain") == 1
    remember("job/step", {}, secrets={"TOKEN": SECRET})
    assert hold.peek("job/step", "auth")["value"] == f"Bearer {MASK}"


def test_a_damaged_record_stops_views_but_not_runs(main, hold, remember, job):
    with hold._session.db.write() as tx:
        tx.run("UPDATE secrets SET sealed = ?", b"damaged")
    assert main("store", "ls", "job", code=5).stdout == ""
    remember("job/step", {"plain": 2}, secrets={"TOKEN": SECRET})
