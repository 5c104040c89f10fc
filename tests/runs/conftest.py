import shutil
import textwrap
from pathlib import Path

import pytest
import tomli_w

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture
def template(write):
    """Writes t.toml. A node is a logic node unless it has `handler` source or a `command`."""

    def make(mode="continuous", secrets=(), **nodes):
        for name, given in nodes.items():
            node = nodes[name] = {"code": given} if isinstance(given, str) else dict(given)
            if "handler" in node:
                if "\n" in node["handler"]:
                    write(f"{name}_handler.py", node["handler"])
                    node["handler"] = f"{name}_handler.py:handler"
                node.setdefault("kind", "service")
            node.setdefault("kind", "command" if "command" in node else "logic")
            for script in (node, *node.get("computed", {}).values()):
                if "code" in script:
                    script["code"] = textwrap.dedent(script["code"]).strip()
        document = {"name": "t", "mode": mode, "secrets": list(secrets), "nodes": nodes}
        path = write("t.toml", "")
        path.write_text(tomli_w.dumps(document, multiline_strings=True), encoding="utf-8")
        return path

    return make


@pytest.fixture
def numbers():
    """A service that yields 1 to `last`, and moves its cursor after each."""

    def service(last):
        return {
            "handler": f"""
                def handler(ctx):
                    cursor = ctx.store.shared("cursor", "taskTemplate")
                    for n in range((cursor.get() or 0) + 1, {last} + 1):
                        yield n
                        cursor.set(n)
            """
        }

    return service


class Seen:
    """A file that nodes append to: an effect outside the store."""

    code = "open('seen', 'a').write(repr(context.input) + '\\n')"

    def node(self, *inputs, **settings):
        return {"inputs": list(inputs), "code": f"{self.code}\nreturn context.input", **settings}

    def __call__(self):
        path = Path("seen")
        return [eval(line) for line in path.read_text().splitlines()] if path.exists() else []


@pytest.fixture
def seen():
    return Seen()


@pytest.fixture
def counts():
    return lambda outcome, node: next(each for each in outcome["nodes"] if each["node"] == node)


@pytest.fixture
def example(tmp_path):
    return lambda name: shutil.copytree(EXAMPLES / name, tmp_path / "copy" / name)
