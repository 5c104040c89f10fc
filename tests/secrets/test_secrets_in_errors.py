"""An error that leaves `holdover.task`, and what a program under `exec` says of its own."""

import os
import pickle
import subprocess
import sys
import traceback
from types import SimpleNamespace
from urllib.error import HTTPError

import pytest

import holdover
from holdover.ops import config

TOKEN = "tok-5f1c9a7e2b"
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs sh")


@pytest.fixture(autouse=True)
def token(monkeypatch):
    monkeypatch.setenv("TOKEN", TOKEN)


class RefusalError(Exception):
    def __str__(self):
        return f"refused {self.request.url}"


def refusal():
    error = RefusalError()
    error.request = SimpleNamespace(url=TOKEN)
    return error


def noted():
    error = ValueError()
    error.add_note(TOKEN)
    return error


def caused():
    error = RuntimeError("outer")
    error.__cause__ = KeyError(TOKEN)
    return error


@pytest.mark.parametrize(
    "make",
    [
        lambda: ValueError(f"bad {TOKEN}"),
        lambda: KeyError({"token": TOKEN.encode()}),
        lambda: FileNotFoundError(2, "No such file", TOKEN),
        lambda: subprocess.CalledProcessError(1, ["curl", TOKEN]),
        lambda: HTTPError("https://example.org", 401, f"no {TOKEN}", {}, None),
        lambda: ExceptionGroup(TOKEN, [ValueError(TOKEN)]),
        noted,
        caused,
        refusal,
    ],
)
def test_an_error_is_caught_as_before_and_prints_masked(store, make):
    error = make()
    with pytest.raises(type(error)) as caught, holdover.task("job/step", secrets=["TOKEN"]):
        raise error
    printed = "".join(traceback.format_exception(caught.value))
    assert "[secret:TOKEN]" in printed
    assert TOKEN not in printed


def test_what_an_error_does_not_print_is_left_for_its_handler(store):
    with pytest.raises(HTTPError) as caught, holdover.task("job/step", secrets=["TOKEN"]):
        raise HTTPError(TOKEN, 401, TOKEN, {}, None)
    assert (caught.value.url, caught.value.code) == (TOKEN, 401)
    with pytest.raises(RefusalError) as caught, holdover.task("job/step", secrets=["TOKEN"]):
        raise refusal()
    assert pickle.loads(pickle.dumps(caught.value)).request.url == TOKEN


@pytest.mark.parametrize(
    "failure",
    [
        f"int('{TOKEN}')",
        "sys.exit(ctx.secrets['T'])",
        "import pydantic; pydantic.TypeAdapter(int).validate_python(ctx.secrets['T'])",
    ],
)
def test_an_uncaught_error_is_masked(spawn, write, main, failure):
    script = f"""
        import holdover, os, sys
        with holdover.task("job/step") as ctx:
            ctx.secrets["T"] = os.environ["TOKEN"]
            {failure}
    """
    job = spawn(sys.executable, write("job.py", script))
    printed = job.communicate()[1]
    assert job.returncode == 1
    for shown in (printed, main("task", "show", 1).output):
        assert "[secret:" in shown
        assert TOKEN not in shown


def test_a_webhooks_path_is_masked_in_the_stored_error(main):
    path = "/services/T024BE7LD/x8Kq2LmZ7pRt4VwY"
    secrets = {"HOOK": f"https://hooks.example.org{path}"}
    with pytest.raises(ConnectionError), holdover.task("job/step", secrets=secrets):
        raise ConnectionError(f"hooks.example.org: Max retries exceeded with url: {path}")
    shown = main("task", "show", 1, "--json").json()["error"]
    assert "hooks.example.org" in shown
    assert shown.endswith("/[secret:HOOK]")


@pytest.fixture
def sh(spawn, remember):
    remember("job/step", {})
    return lambda script, *flags, **options: spawn(
        "holdover", "exec", "job/step", *flags, "--", "sh", "-c", script, **options
    )


@posix_only
def test_exec_scrubs_standard_error_and_leaves_standard_output(sh):
    job = sh(r'echo $TOKEN; printf "\377\r\033[K$TOKEN tok" >&2; exit 3', "--secret", "TOKEN")
    assert job.wait() == 3
    assert job.stdout.read() == f"{TOKEN}\n"
    assert job.stderr.buffer.read() == b"\xff\r\x1b[K[secret:TOKEN] tok"


@posix_only
def test_a_prompt_shows_at_once_and_half_a_secret_waits(sh):
    job = sh(
        "printf 'Go? ' >&2; read _; printf tok-5f >&2; echo; read _; echo 1c9a7e2b >&2",
        "--secret",
        "TOKEN",
    )
    assert job.stderr.read(4) == "Go? "
    print(file=job.stdin, flush=True)
    job.stdout.readline()
    assert job.communicate("\n")[1] == "[secret:TOKEN]\n"


@posix_only
@pytest.mark.parametrize("has_key", [True, False])
def test_exec_masks_what_its_program_declares(sh, remember, has_key):
    if not has_key:
        remember("other/step", {}, secrets={"OTHER": "another-secret"})
        config.key_file().unlink()
    job = sh(
        "holdover slot set t $TOKEN --string --binding taskTemplate --secret T; echo $TOKEN >&2"
    )
    assert job.communicate()[1] == "[secret:T]\n"


@posix_only
def test_a_log_of_both_streams_keeps_its_order(sh):
    job = sh("for n in 1 2 3; do echo $n; echo -$n >&2; done", stderr=subprocess.STDOUT)
    assert job.communicate()[0].split() == ["1", "-1", "2", "-2", "3", "-3"]


@posix_only
def test_a_program_is_told_that_its_reader_has_gone(sh):
    job = sh("yes >&2")
    job.stderr.close()
    assert job.wait(45) == 141


@posix_only
def test_a_daemon_outlives_exec_and_is_still_scrubbed(sh):
    job = sh("exec 3<&0; (read _ <&3; echo late $TOKEN >&2; echo alive) &", "--secret", "TOKEN")
    assert job.wait(45) == 0
    assert job.communicate("\n") == ("alive\n", "late [secret:TOKEN]\n")


@posix_only
def test_standard_error_is_still_a_terminal(sh):
    ours, theirs = os.openpty()
    assert sh("test -t 2 && echo $TOKEN >&2", "--secret", "TOKEN", stderr=theirs).wait() == 0
    assert os.read(ours, 100) == b"[secret:TOKEN]\r\n"
    for end in (ours, theirs):
        os.close(end)
