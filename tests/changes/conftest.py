"""Fixtures for the tests of migrations, history, transfers and completion."""

import itertools

import pytest
import tomli_w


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
def fresh_name():
    """Template ids, so that each example of a property starts empty in one store."""
    return (f"t{number}" for number in itertools.count()).__next__
