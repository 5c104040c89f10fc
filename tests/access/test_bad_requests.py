"""Oversized, nested and malformed requests are refused, and the server carries on."""

import base64
import itertools
import json
import re
import sys
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from holdover.model.errors import UnauthorizedError
from holdover.ops.access.remote_nodes import Capability, parse_capability
from holdover.server.calls import MAX_BODY_BYTES

MIB = 1 << 20
TASK = {"task": 17, "signature": "ab" * 32}

# What stands for the value, and the status that it gets by either way in.
VALUES = {
    "at the limit": (json.dumps("é" * 32_767), None),
    "a byte over": (json.dumps("é" * 32_767 + "x"), 413),
    "many members": ("[" + "[]," * 150_000 + "0]", 413),
    "a long integer": ("9" * 400_000, 413),
    "at the depth limit": ("[" * 128 + "]" * 128, None),
    "a level deeper": ("[" * 129 + "]" * 129, 422),
    "deep lists": ("[" * 200_000 + "]" * 200_000, 422),
    "deep objects": ('{"a":' * 80_000 + "1" + "}" * 80_000, 422),
    "infinity": ("1e999", 422),
    "lost digits": ("0.12345678901234567890123", 422),
    "a lone surrogate": ('"\\ud800"', 422),
    "a repeated key": ('{"a": 1, "a": 2}', 400),
    "a long repeated key": (f'{{"{"://:" * 60_000}": 1, "{"://:" * 60_000}": 2}}', 400),
    "cut short": ('"abc', 400),
}
MALFORMED = [
    *(b"", b"{", b"[]", b"null", b"7", b'"k"', b"key=k", b"\xff\xfe{\x00", b"\x00" * 1000),
    *(b"{}", b'{"ownership": "private"}', b'{"ownership": "private", "key": "k"}'),
    *(
        json.dumps({"ownership": "private", "key": "k", "value": 1} | slip)
        for slip in (
            *({"ownership": "config"}, {"ownership": ["private"]}, {"binding": "template"}),
            *({"binding": None}, {"bindng": "taskTemplate"}, {"\ud800": 1}),
            *({"key": key} for key in ("", None, 1, ["k"], "k" * 129, "\ud800")),
        )
    ),
]


@pytest.fixture
def node(hold, mail, capability):
    hold.create_branch("mail@dev")
    return capability(hold.start_task("mail@dev"))


def test_both_ways_in_give_a_value_the_same_verdict(server, hold, node):
    edit = hold.create_token("mail", "edit")["token"]
    ways = [
        ("POST /node/set", node, '"ownership": "shared", "binding": "taskTemplate", "key": "k"'),
        ("PUT /v1/slots", edit, '"address": "mail/shared", "name": "k"'),
    ]
    for (route, credential, fields), address in zip(ways, ("mail@dev", "mail"), strict=True):
        kept = None
        for case, (value, status) in VALUES.items():
            answer = server.call(route, credential, f'{{{fields}, "value": {value}}}')
            assert answer.status in ([status] if status else [200, 204]), (case, answer)
            assert len(str(answer.json)) < 3000
            kept = kept if status else json.loads(value)
            assert hold.get(f"{address}/shared", "k") == kept, case


def test_a_malformed_body_is_a_400(server, hold, node):
    for body in MALFORMED:
        answer = server.call("POST /node/set", node, body)
        assert (answer.status, list(answer.json)) == (400, ["error"]), body
    assert hold.ls(f"task:{parse_capability(node).task}")["boxes"] == []
    assert server.node("set", node, "k", value=1).status == 204


def test_an_oversized_body_is_refused_before_it_is_sent(server, node):
    with closing(server.connect()) as connection:
        headers = {"Authorization": f"Bearer {node}", "Content-Length": MAX_BODY_BYTES + 1}
        connection.request("POST", "/node/set", headers=headers)
        assert connection.getresponse().status == 413


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.sqlite_only
def test_an_oversized_body_is_not_held_in_memory(server, node):
    def peak_bytes():
        status = Path(f"/proc/{server.process.pid}/status").read_text()
        return 1024 * int(re.search(r"VmHWM:\s*(\d+)", status)[1])

    server.node("set", node, "k", value=1)
    before = peak_bytes()
    for credential, status in ((node, 413), (None, 401)):
        for headers in ({}, {"Content-Length": 100 * MIB}):  # without a length it is chunked
            body = itertools.repeat(b" " * MIB, 100)
            assert server.call("POST /node/set", credential, body, headers=headers).status == status
    assert peak_bytes() - before < 20 * MIB
    assert server.node("get", node, "k").json == {"value": 1}


@pytest.mark.sqlite_only
def test_broken_http_and_abandoned_requests_do_no_harm(server, node):
    start = f"POST /node/set HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {node}"
    for request in (
        f"{start}\x00\r\n\r\n",
        f"{start}\r\nContent-Length: -1\r\n\r\n",
        node + "\n\n",
    ):
        with closing(server.connect()) as connection:
            connection.send(request.encode())
            assert connection.sock.recv(12) == b"HTTP/1.1 400"
    with closing(server.connect()) as dawdler:
        dawdler.send(f"{start}\r\nContent-Length: 100\r\n\r\n{{".encode())
        assert server.node("set", node, "k", value=1).status == 204
    assert server.node("get", node, "k").json == {"value": 1}
    assert len(server.stop().splitlines()) == 1  # that it was serving


@pytest.mark.sqlite_only
def test_a_body_that_never_arrives_is_given_up_on(serve, node):
    impatient = "from holdover.server import calls; calls.BODY_SECONDS = 0.05"
    server = serve(sys.executable, "-c", f"{impatient}; import holdover.__main__ as m; m.main()")
    assert server.call("POST /node/set", node, headers={"Content-Length": 100}).status == 408


ids = st.from_regex(r"[A-Za-z0-9_-]{1,128}", fullmatch=True)
anything = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text() | ids,
    lambda parts: st.lists(parts) | st.dictionaries(st.text(), parts),
    max_leaves=4,
)


def parsed_or_none(text):
    """Fails unless the text is refused with the one error, or gives well-formed parts."""
    try:
        found = parse_capability(text)
    except UnauthorizedError:
        return None
    assert [type(part) for part in found] == [str, int, str, bool]
    assert 0 <= found.task < 2**63
    assert re.fullmatch(r"[\w-]{1,128}", found.node, re.ASCII)
    assert text.startswith(f"{found.signature}.")
    return found


@given(st.integers(0, 10**18 - 1), st.sampled_from([int, str]), ids, st.booleans())
def test_a_capability_gives_back_its_parts(capability, task, spelt, node, configuration):
    text = capability(TASK, node, taskId=spelt(task), configuration=configuration)
    assert parse_capability(text) == Capability(TASK["signature"], task, node, configuration)


@settings(max_examples=300)
@given(st.sampled_from(["taskId", "nodeId", "configuration", "extra"]), anything)
def test_a_claim_of_any_type_is_taken_as_given_or_refused(capability, claim, value):
    if found := parsed_or_none(capability(TASK, **{claim: value})):
        claims = {"taskId": 17, "nodeId": "receiver", "configuration": False, claim: value}
        assert type(claims["taskId"]) in (int, str)
        assert found.task == int(claims["taskId"])
        assert found.node == claims["nodeId"]
        assert found.configuration is claims["configuration"]


@settings(max_examples=300)
@given(st.integers(0, 120), st.integers(0, 5), st.text(max_size=5), st.binary())
def test_a_mangled_capability_never_crashes_the_parser(capability, at, cut, inserted, noise):
    text = capability(TASK)
    parsed_or_none(text[:at] + inserted + text[at + cut :])
    assert parsed_or_none(f"ab.{base64.urlsafe_b64encode(noise).decode().strip('=')}") is None


@pytest.mark.parametrize(
    "claims",
    [
        "[" * 760,
        '{"taskId": 1, "taskId": 2, "nodeId": "a"}',
        '{"taskId": true, "nodeId": "a"}',
        '{"taskId": 1.0, "nodeId": "a"}',
        '{"taskId": "\u0661\u0667", "nodeId": "a"}',
        '{"taskId": 1, "nodeId": "a:config"}',
        '{"taskId": 1, "nodeId": "a", "configuration": "false"}',
        f'{{"taskId": {"9" * 700}, "nodeId": "a"}}',
    ],
    ids=lambda claims: claims[:50],
)
def test_doubtful_claims_are_refused(claims):
    encoded = base64.urlsafe_b64encode(claims.encode()).decode().strip("=")
    assert parsed_or_none(f"ab.{encoded}") is None
