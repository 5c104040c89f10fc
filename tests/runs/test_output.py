"""What a run shows, and that it is scrubbed."""

import base64
import os
import sys

import pytest

from holdover.cli.terminal import run_display
from holdover.ops import config

SECRET = "Zq7vXk2Jw9RbT4mYhC8dLp3N"
TALKATIVE = """
    import base64, logging, os, subprocess, sys, threading

    def handler(ctx):
        token = ctx.secrets["TOKEN"]
        print("print", token)
        sys.stderr.write("split " + token[:9])
        sys.stderr.write(token[9:] + "\\n")
        sys.stdout.buffer.write(b"bytes " + base64.b64encode(token.encode()) + b"\\n")
        logging.warning("logging %s", token)
        ctx.debug.log("debug", {"token": token})
        os.write(1, f"descriptor {token}\\n".encode())
        subprocess.run(["echo", "child", token])
        thread = threading.Thread(target=print, args=("thread", token))
        thread.start()
        thread.join()
        print("x" * (2**20 - 5) + token[:9], end="")
        print(token[9:])
        print("unfinished", token, end="")
        ctx.store.private(token, "taskTemplate").set(token)
        return token
"""


@pytest.fixture(autouse=True)
def token(monkeypatch):
    monkeypatch.setenv("TOKEN", SECRET)


def assert_no_fragment(shown):
    unwrapped = "".join(shown.split())
    for text in (SECRET, base64.b64encode(SECRET.encode()).decode()):
        assert not [at for at in range(len(text) - 5) if text[at : at + 6] in unwrapped]


def test_every_way_of_printing_is_scrubbed_and_stays_out_of_the_json(cli, template):
    shown = cli("run", template(secrets=["TOKEN"], node={"handler": TALKATIVE}), "--json")
    assert (shown.json()["result"], shown.json()["masked"]) == ("[secret:TOKEN]", True)
    for way in (
        "print",
        "split",
        "bytes",
        "logging",
        "descriptor",
        "child",
        "thread",
        "unfinished",
    ):
        assert f"{way} [secret:TOKEN]" in shown.stderr
    assert_no_fragment(shown.output)


@pytest.mark.parametrize(
    "node",
    [
        {"code": f"raise ValueError('{SECRET}')"},
        {"code": "try:\n    {}[context.secrets['TOKEN']]\nexcept KeyError:\n    1 / 0"},
        {"code": "return {context.secrets['TOKEN']: set()}"},
        {"code": "context.abort(context.secrets['TOKEN'])", "on_fail": "alert"},
        {"code": "context.defer(context.secrets['TOKEN'])"},
        {"command": ["sh", "-c", "printf %190s%s x $TOKEN | tr ' ' y"]},
        {"command": ["sh", "-c", "echo $TOKEN >&2; exit 1"]},
    ],
)
def test_errors_and_stored_messages_are_scrubbed(main, template, node):
    path = template(secrets=["TOKEN"], node=node, alert="return context.input")
    shown = (
        main("run", path, "--input", f'"{SECRET}"', code=None).output
        + main("task", "show", 1).output
    )
    assert "[secret:" in shown
    assert_no_fragment(shown + main("task", "show", 1, "--json").output)


def test_the_python_api_scrubs_too_and_puts_the_streams_back(hold, template, capfd):
    streams = sys.stdout, sys.stderr
    hold.run(template(secrets=["TOKEN"], node="print(context.secrets['TOKEN'])"))
    assert capfd.readouterr() == ("", "node | [secret:TOKEN]\n")
    assert (sys.stdout, sys.stderr) == streams


SWAP = """
    slot = context.store.private("token", "taskTemplate")
    old = await slot.get()
    await slot.set(context.secrets["TOKEN"])
    print("was", old)
    return [old]
"""


@pytest.mark.parametrize("flags", [[], ["--sandbox"]])
def test_a_rotated_secret_stays_masked_and_without_the_key_nothing_is_shown(
    main, hold, template, monkeypatch, flags
):
    path = template(secrets=["TOKEN"], node=SWAP)
    hold.run(path)
    monkeypatch.setenv("TOKEN", "another-secret")
    assert "was [secret:TOKEN]" in main("run", path, "--sandbox").stderr
    config.key_file().unlink()
    shown = main("run", path, "--json", *flags)
    assert (shown.json()["status"], shown.json()["result"], shown.json()["edits"]) == (
        "successful",
        None,
        None,
    )
    assert "key is missing" in shown.stderr
    assert_no_fragment(shown.output)


def test_a_run_needs_no_key_while_it_has_every_secret(hold, template):
    path = template(secrets=["TOKEN"], node=SWAP)
    hold.run(path)
    config.key_file().unlink()
    assert hold.run(path)["result"] == ["[secret:TOKEN]"]


def test_a_secret_that_is_a_number_does_not_spoil_the_counts(main, template, monkeypatch):
    monkeypatch.setenv("TOKEN", "1")
    main("run", template(secrets=["TOKEN"], node="return 2"))
    assert main("task", "show", 1, "--json").json()["report"]["nodes"][0]["sent"] == 1


def test_a_purge_erases_a_value_from_old_results_too(main, hold, template):
    hold.run(
        template(
            node="await context.store.private('k', 'taskTemplate').set('private')\nreturn 'private'"
        )
    )
    main("store", "rm", "t/node", "k", "--purge")
    assert "private" not in main("task", "show", 1, "--json").stdout


def test_node_output_is_text_and_not_markup_or_control_codes(main, template):
    shown = main("run", template(node=r"print('\x1b[2J[/]'); return '\x1b[2J[/]'"))
    assert "\x1b" not in shown.output
    assert shown.output.count("[2J[/]") == 2


def test_task_show_gives_the_summary_later(main, template, numbers):
    path = template(
        source=numbers(3),
        odd={"inputs": ["source"], "code": "assert context.input % 2", "on_fail": "alert"},
        alert="pass",
    )
    for shown in (main("run", path).stdout, main("task", "show", 1).stdout):
        rows = [line.split() for line in shown.splitlines()]
        assert ["odd", "logic", "3", "2", "1"] in rows
        assert ["+", "cursor", "3"] in rows
        assert "Passed to alert: AssertionError" in shown


SLOW = "import asyncio\nawait asyncio.sleep(0.5)\nprint('said')"


def test_away_from_a_terminal_progress_is_plain_lines(main, template, monkeypatch):
    monkeypatch.setattr(run_display, "_FIRST_LINE_SECONDS", 0.01)
    shown = main("run", template(node=SLOW)).stderr
    assert "  sent: node 0\n" in shown
    assert not {"\r", "\x1b"} & set(shown)


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_on_a_terminal_progress_is_one_line_that_is_redrawn_and_erased(template, spawn):
    ours, theirs = os.openpty()
    run = spawn(
        "holdover", "run", template(node=SLOW), stderr=theirs, env={**os.environ, "TERM": "xterm"}
    )
    run.communicate()
    shown = os.read(ours, 65536).decode()
    for end in (ours, theirs):
        os.close(end)
    assert "sent: node 0\r\x1b[K" in shown
    left = [line.rpartition("\r\x1b[K")[2] for line in shown.split("\r\n")]
    assert left == ["Saved t.", "Task 1 of t is running.", "node | said", ""]


def test_a_closed_pipe_does_not_fail_the_run(hold, template, spawn):
    run = spawn("holdover", "run", template(node="print('x' * 200_000)"))
    run.stdout.close()
    run.stderr.close()
    assert (run.wait(), hold.show_task(1)["status"]) == (0, "successful")


def test_an_exit_hook_is_scrubbed_and_stays_out_of_the_json(cli, template):
    node = "import atexit\natexit.register(print, 'bye', context.secrets['TOKEN'])"
    shown = cli("run", template(secrets=["TOKEN"], node=node), "--json")
    assert "bye [secret:TOKEN]" in shown.stderr
    assert "bye" not in shown.stdout


def test_a_thread_that_outlives_the_run_is_still_scrubbed(cli, template):
    source = """
        import threading

        def handler(ctx):
            def later():
                threading.main_thread().join()
                print("late", ctx.secrets["TOKEN"])

            threading.Thread(target=later, daemon=False).start()
    """
    shown = cli("run", template(secrets=["TOKEN"], node={"handler": source}))
    assert "late [secret:TOKEN]" in shown.output


WRAPS = """
    import base64, os
    for line in base64.encodebytes(os.environb[b"TOKEN"]).decode().split():
        {}(line)
"""


@pytest.mark.parametrize(
    "node",
    [
        WRAPS.format("print"),
        WRAPS.format("context.debug"),
        {
            "command": [
                "sh",
                "-c",
                "printf $TOKEN | base64 | while read x; do echo $x; sleep 0.05; done >&2; exit 1",
            ]
        },
    ],
)
def test_wrapped_base64_that_is_printed_a_line_at_a_time(main, template, monkeypatch, node):
    monkeypatch.setenv("TOKEN", secret := (SECRET + SECRET[::-1] + SECRET.upper())[:70])
    shown = main("run", template(secrets=["TOKEN"], node=node), code=None).output
    shown += main("task", "show", 1).output
    assert shown.count("node | [secret:TOKEN]\n") == 2
    assert not [
        line for line in base64.encodebytes(secret.encode()).decode().split() if line in shown
    ]


def test_what_is_printed_as_the_process_exits_is_scrubbed(cli, template):
    source = """
        import atexit, builtins, os, subprocess, threading

        TOKEN = os.environ["TOKEN"]

        class Client:
            def __del__(self, token=TOKEN, write=os.write):
                print("finaliser", token)
                write(2, token.encode())

        builtins.client = Client()

        def handler(ctx):
            def later():
                threading.main_thread().join()
                subprocess.run(["echo", "orphan", TOKEN])

            threading.Thread(target=later, daemon=False).start()
            atexit.register(subprocess.run, ["echo", "hook", TOKEN])
    """
    shown = cli("run", template(secrets=["TOKEN"], node={"handler": source})).output
    for way in ("finaliser", "orphan", "hook"):
        assert f"{way} [secret:TOKEN]" in shown
    assert_no_fragment(shown)


def test_the_python_api_scrubs_a_child_process_and_not_its_callers_data(template, spawn_python):
    node = """
        import __main__, subprocess
        subprocess.run("echo out $TOKEN; echo err $TOKEN >&2", shell=True)
        __main__.running.set()
        __main__.bystander.join()
    """
    program = """
        import holdover, os, sys, threading
        running = threading.Event()
        bystander = threading.Thread(target=lambda: running.wait() and print(os.environ["TOKEN"]))
        bystander.start()
        holdover.open().run(sys.argv[1])
        os.system("echo after $TOKEN")
    """
    out, err = spawn_python(program, template(secrets=["TOKEN"], node=node)).communicate()
    assert sorted(out.splitlines()) == [SECRET, f"after {SECRET}", "out [secret:TOKEN]"]
    assert err == "Saved t.\nerr [secret:TOKEN]\n"


DECLARES = 'holdover slot set t $TOKEN --string --secret T; echo got $TOKEN >&2; echo \\"$TOKEN\\"'


@pytest.mark.parametrize("flags", [[], ["--sandbox"]])
def test_a_run_masks_what_a_command_declares(main, template, flags):
    path = template(
        node={"command": ["sh", "-c", DECLARES]},
        after={"inputs": ["node"], "code": "print(context.input)\nreturn context.input"},
    )
    shown = main("run", path, *flags).output
    assert "node | got [secret:T]\nafter | [secret:T]\n" in shown
    assert_no_fragment(shown if flags else shown + main("task", "show", 1).output)
    assert config.key_file().exists() == (not flags)


OBTAINS = """
    import os, subprocess

    def handler(ctx):
        ctx.secrets["T"] = token = os.environ["TOKEN"]
        subprocess.run(["echo", "got", token])
        ctx.store.private("token", "taskTemplate").set(token)
        raise ValueError(token)
"""


@pytest.mark.parametrize("flags", [[], ["--sandbox"]])
def test_a_service_declares_a_secret_by_assigning_it(cli, template, flags):
    shown = cli("run", template("linear", node={"handler": OBTAINS}), *flags, code=1).output
    assert "got [secret:T]" in shown
    assert "ValueError: [secret:T]" in shown
    assert_no_fragment(shown if flags else shown + cli("task", "show", 1).output)
    assert config.key_file().exists() == (not flags)
