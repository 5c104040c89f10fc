"""Fixtures for the tests of the server, of tokens and of agents."""

import base64
import http.client
import json
from contextlib import closing
from typing import Any, NamedTuple

import pytest

MAIL = """
    name = "mail"

    [nodes.receiver]
    kind = "service"
    version = "1"

    [nodes.forward]
    kind = "logic"
    inputs = ["receiver"]
    code = "return 1"
"""


class Answer(NamedTuple):
    status: int
    json: Any
    headers: Any


class Server:
    """A real `holdover serve` on a free port of loopback."""

    def __init__(self, process, log):
        self.process = process
        self._log = log
        self.url = json.loads(process.stdout.readline())["url"]

    def connect(self):
        return http.client.HTTPConnection(self.url.removeprefix("http://"), timeout=50)

    def call(self, route, credential=None, body=None, *, headers=()):
        """`route` is like "GET /v1/slots?address=mail". A dict as the body is sent as JSON."""
        sent = {"Authorization": f"Bearer {credential}"} if credential else {}
        with closing(self.connect()) as connection:
            encoded = json.dumps(body) if isinstance(body, dict) else body
            connection.request(*route.split(), encoded, sent | dict(headers))
            response = connection.getresponse()
            text = response.read()
        return Answer(response.status, json.loads(text) if text else None, response.headers)

    def node(self, verb, capability, key, ownership="private", binding="taskTemplate", **value):
        body = {"ownership": ownership, "binding": binding, "key": key, **value}
        return self.call(f"POST /node/{verb}", capability, body)

    def stop(self):
        """Ends it cleanly, and returns all that it printed."""
        self.process.terminate()
        assert self.process.wait(50) == 0
        return self.process.stdout.read() + self._log.read_text()


@pytest.fixture
def mail(hold, write):
    """The saved template `mail`. Gives its file."""
    path = write("mail.toml", MAIL)
    hold.save_template(path)
    return path


@pytest.fixture
def serve(spawn, tmp_path):
    def start(*command, **options):
        log = tmp_path / "server.log"
        with log.open("w") as stderr:
            words = [*(command or ["holdover"]), "serve", "--port", "0", "--json"]
            return Server(spawn(*words, stderr=stderr, **options), log)

    return start


@pytest.fixture
def server(mail, serve):
    return serve()


@pytest.fixture(scope="session")
def capability():
    """Makes the capability of a node in a started task. Keywords replace or add claims."""

    def make(task, node="receiver", **claims):
        text = json.dumps({"taskId": task["task"], "nodeId": node, **claims})
        return f"{task['signature']}.{base64.urlsafe_b64encode(text.encode()).decode().strip('=')}"

    return make
