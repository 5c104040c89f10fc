"""Fixtures for the tests of migrations, history, transfers and completion."""

import itertools
import os
import select
import signal
import subprocess
from contextlib import suppress

import pytest
import tomli_w

import holdover


@pytest.fixture
def template_file(tmp_path):
    """Writes the template `mail`, of services given as id=version."""

    def write_file(*, secrets=(), name="mail", **versions):
        nodes = {
            node: version if isinstance(version, dict) else {"kind": "service", "version": version}
            for node, version in versions.items()
        }
        path = tmp_path / f"{name}.toml"
        path.write_text(tomli_w.dumps({"name": name, "secrets": list(secrets), "nodes": nodes}))
        return path

    return write_file


@pytest.fixture
def mail(hold, template_file):
    """The saved template `mail`, with a name in each of its boxes. Gives what `data` shows."""
    hold.save_template(template_file(receiver="1", forward="1"))
    boxes = {
        "receiver": {"uid": 5},
        "receiver:config": {"folder": "INBOX"},
        "forward": {"sent": 7},
        "shared": {"cursor": 4},
    }
    for box, slots in boxes.items():
        hold.import_slots(f"mail/{box}", slots)
    return boxes


@pytest.fixture
def data(hold):
    """The names and values of a branch, as `ls` has them, by box. Empty boxes are left out."""
    return lambda address="mail", store=hold: {
        box["address"].partition("/")[2]: {slot["name"]: slot["value"] for slot in box["slots"]}
        for box in store.ls(address)["boxes"]
        if box["slots"]
    }


@pytest.fixture
def everything(hold, data):
    """All that a failed change must leave alone."""
    return lambda: (data(), hold.show_template("mail"), hold.log("mail"))


@pytest.fixture
def run(store):
    """Runs a task that writes private names, or deletes those given `...`, and returns its id."""

    def run_task(address, slots, **options):
        with holdover.task(address, **options) as ctx:
            for name, value in slots.items():
                slot = ctx.store.private(name, "taskTemplate")
                slot.delete() if value is ... else slot.set(value)
        return ctx.task_id

    return run_task


@pytest.fixture
def fresh_name():
    """Template ids, so that each example of a property starts empty in one store."""
    return (f"t{number}" for number in itertools.count()).__next__


class Terminal:
    """A program on a terminal of its own, 80 columns wide."""

    def __init__(self, command, env):
        import fcntl
        import termios

        self._screen, far_end = os.openpty()
        termios.tcsetwinsize(far_end, (50, 80))
        self.process = subprocess.Popen(
            command,
            stdin=far_end,
            stdout=far_end,
            stderr=far_end,
            env={**os.environ, "TERM": "vt100", "LC_ALL": "C.UTF-8", **env},
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )
        os.close(far_end)
        self._unread = b""

    def type(self, keys):
        os.write(self._screen, keys.encode())

    def read_until(self, text):
        """What was shown since the last call, up to and including that text."""
        while text.encode() not in self._unread:
            shown = b""
            if select.select([self._screen], [], [], 60)[0]:
                with suppress(OSError):  # the program has ended
                    shown = os.read(self._screen, 65536)
            assert shown, f"{text!r} never came after {self._unread[-2000:]!r}"
            self._unread += shown
        before, found, self._unread = self._unread.partition(text.encode())
        return (before + found).decode(errors="replace")

    def close(self):
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        os.close(self._screen)


@pytest.fixture
def terminal(store):
    if os.name != "posix":
        pytest.skip("needs a pseudo-terminal")
    opened = []

    def start(*command, **env):
        opened.append(Terminal(list(map(str, command)), env))
        return opened[-1]

    yield start
    for each in opened:
        each.close()
