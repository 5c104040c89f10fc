"""Fixtures for the tests of slots, templates, tasks and scrubbing."""

import os
import select
import subprocess
from contextlib import ExitStack

import pytest
import tomli_w

import holdover
from holdover.cli import app


@pytest.fixture
def mail_file(tmp_path):
    """Writes the template `mail`. A keyword changes or adds a node, or with None removes it."""

    def write_file(settings=None, **changes):
        nodes = {
            "receiver": {"kind": "service", "service": "imap", "version": "1.0.0"},
            "forward": {"kind": "logic", "code": "return 1"},
        }
        for name, change in changes.items():
            nodes[name] = None if change is None else nodes.get(name, {}) | change
        nodes = {name: node for name, node in nodes.items() if node}
        path = tmp_path / "mail.toml"
        path.write_text(tomli_w.dumps({"name": "mail", **(settings or {}), "nodes": nodes}))
        return path

    return write_file


@pytest.fixture
def save(hold, mail_file):
    """Saves `mail`, changed as for `mail_file`, and returns the plan."""
    return lambda settings=None, *, branch="main", **changes: hold.save_template(
        mail_file(settings, **changes), branch=branch
    )


@pytest.fixture
def mail(hold, save):
    """The saved template `mail`, with a name in each of its boxes. Gives what `held` shows."""
    save()
    data = {
        "mail/receiver": {"uid": 41},
        "mail/receiver:config": {"folder": "INBOX"},
        "mail/forward": {"sent": 7},
        "mail/shared": {"cursor": 40},
    }
    for address, slots in data.items():
        hold.set(address, *next(iter(slots.items())))
    return data


@pytest.fixture
def held(hold):
    """The names and values at an address, by box. Empty boxes are left out."""
    return lambda address: {
        box["address"]: {slot["name"]: slot["value"] for slot in box["slots"]}
        for box in hold.ls(address)["boxes"]
        if box["slots"]
    }


@pytest.fixture
def commands():
    """Every registered command, by the words that call it."""

    def walk(command, words):
        if not hasattr(command, "commands"):
            yield " ".join(words), command
        for name in getattr(command, "commands", ()):
            yield from walk(command.commands[name], [*words, name])

    return dict(walk(app.root(), []))


@pytest.fixture
def remember(store):
    """Writes a template's slots as a node would, in a task of its own."""

    def run(address, slots, **options):
        with holdover.task(address, **options) as ctx:
            for name, value in slots.items():
                ctx.store.private(name, "taskTemplate").set(value)
        return ctx.task_id

    return run


@pytest.fixture
def on_terminal(store):
    """Runs the command on a terminal of its own. Gives the process and the terminal's far end."""
    pty = pytest.importorskip("pty")
    import fcntl
    import termios

    def take_terminal():
        fcntl.ioctl(0, termios.TIOCSCTTY, 0)

    def start(*arguments, columns=80, **variables):
        far, near = pty.openpty()
        termios.tcsetwinsize(near, (24, columns))
        process = subprocess.Popen(
            ["holdover", *map(str, arguments)],
            **dict.fromkeys(("stdin", "stdout", "stderr"), near),
            env={**os.environ, "TERM": "xterm-256color", **variables},
            start_new_session=True,
            preexec_fn=take_terminal,
        )
        os.close(near)
        stack.callback(os.close, far)
        stack.enter_context(process)
        stack.callback(process.kill)
        return Terminal(process, far)

    with ExitStack() as stack:
        yield start


class Terminal:
    def __init__(self, process, descriptor):
        self.process, self._descriptor, self._shown = process, descriptor, b""

    def type(self, keys):
        os.write(self._descriptor, keys.encode())

    def read(self, until=None):
        """All that it has shown, once that holds `until`, or else once the command has ended."""
        while until is None or until.encode() not in self._shown:
            assert select.select([self._descriptor], [], [], 60)[0], self._shown
            try:
                chunk = os.read(self._descriptor, 65_536)
            except OSError:
                chunk = b""
            if not chunk:
                assert until is None, self._shown
                break
            self._shown += chunk
        return self._shown.decode(errors="replace").replace("\r\n", "\n")
