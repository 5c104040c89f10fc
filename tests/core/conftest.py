"""Fixtures for the tests of slots, templates, tasks and scrubbing."""

from functools import partial

import pytest
import tomli_w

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
def on_terminal(terminal):
    """Runs the command on a colour terminal of its own."""
    return partial(terminal, "holdover", TERM="xterm-256color", rows=24)
