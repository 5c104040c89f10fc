"""A change over HTTP or MCP is the token's or the client's, not that of the server's user."""

import asyncio
from contextlib import closing

import pytest
from mcp import Client
from mcp.types import Implementation

from holdover.mcp.server import Server
from holdover.ops.session import Session


@pytest.mark.parametrize(("label", "actor"), [("dashboard", "dashboard"), (None, "token 1")])
def test_http_records_the_token(server, hold, label, actor):
    token = hold.create_token("mail", "edit", label=label)["token"]
    server.call("PUT /v1/slots?address=mail/receiver&name=uid", token, {"value": 1})
    task = server.call("POST /v1/tasks", token).json["task"]
    for made in (hold.log("mail")[0], hold.show_task(task)):
        assert (made["actor"], made["command"]) == (actor, "serve")


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_mcp_records_the_client(hold, mail, mode):
    async def add_node():
        editor = Implementation(name="editor", version="1")
        with closing(Session()) as session:
            async with Client(Server(session), client_info=editor, mode=mode) as client:
                await client.call_tool("canvas_createDataStorageNode", {"address": "mail/ledger"})

    asyncio.run(add_node())
    change = hold.log("mail")[0]
    assert (change["actor"], change["command"]) == ("editor", "mcp")
