"""A command's `holdover slot` calls wait their turn as any node's do, by asking the run."""

import asyncio
import os
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

from holdover.model import jsontext
from holdover.model.errors import HoldoverError
from holdover.ops.slots.watched_store import SlotCall
from holdover.ops.tasks.node_environment import GO_AHEAD
from holdover.runner.context import AskTurn, Interrupted
from holdover.runner.nodes.node import LiveRun

_TOKEN_BYTES = 16


class CommandTurns:
    """Listens on loopback. A caller needs its activation's token, and learns only when to write."""

    def __init__(self, run: LiveRun) -> None:
        self._run = run
        self._turns: dict[bytes, AskTurn] = {}
        self._port = 0

    async def listen(self) -> None:
        if not self._port:
            server = await asyncio.start_server(self._answer, "127.0.0.1", 0, backlog=1024)
            self._run.cleanup.callback(server.close)
            self._port = server.sockets[0].getsockname()[1]

    @contextmanager
    def open_to(self, turn: AskTurn) -> Iterator[str]:
        """Gives the address at which a command asks for this turn."""
        token = os.urandom(_TOKEN_BYTES).hex()
        self._turns[token.encode()] = turn
        try:
            yield f"{self._port}:{token}"
        finally:
            del self._turns[token.encode()]

    async def _answer(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        refused = (OSError, ValueError, HoldoverError, Interrupted, asyncio.CancelledError)
        with closing(writer), suppress(*refused):
            token, _, request = (await reader.readline()).partition(b" ")
            if ask := self._turns.get(token):
                if waiting := ask(SlotCall(*jsontext.loads(request.decode()))):
                    await waiting
                writer.write(GO_AHEAD)
