"""`command` nodes: any program, with its input on stdin and its output on stdout."""

import asyncio
import os
import signal
import sys
from asyncio.subprocess import PIPE, Process
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

from holdover.model import jsontext, wording
from holdover.model.errors import HoldoverError, InputError
from holdover.ops.slots.watched_store import SlotCall
from holdover.ops.tasks import node_environment
from holdover.runner.context import AskTurn, Context, Interrupted
from holdover.runner.engine.payloads import MAX_MESSAGE_BYTES
from holdover.runner.nodes.node import Body, LiveRun, Node, NodeError
from holdover.runner.process.capture import Lines
from holdover.runner.process.children import never_orphaned

CONFIGURATION_VARIABLE = "HOLDOVER_CONFIGURATION"
MAX_CONFIGURATION_BYTES = 131_000  # Linux passes no variable of over 128 KiB

_CHUNK = 1 << 16
_SECONDS_BEFORE_KILL = 1
_SHOWN_CHARACTERS = 200
_TOKEN_BYTES = 16


async def build(node: Node) -> Body:
    program, *arguments = node.definition["command"]
    path = str(node.folder / program) if "/" in program or os.sep in program else program
    turns = node.run.shared(_Turns)
    await turns.listen()

    async def body(context: Context) -> object:
        configuration = jsontext.dumps(context.configuration)
        if len(configuration.encode()) > MAX_CONFIGURATION_BYTES:
            raise NodeError(
                f"Its configuration is over the limit of {MAX_CONFIGURATION_BYTES:,} bytes of JSON "
                "for a command. Send so much as its input, or put it in a file."
            )
        with turns.open_to(context.ask_turn) as turn:
            own = {CONFIGURATION_VARIABLE: configuration, node_environment.TURN_VARIABLE: turn}
            return await run(context, own)

    async def run(context: Context, own: dict[str, str]) -> object:
        try:
            process = await asyncio.create_subprocess_exec(
                path,
                *arguments,
                stdin=PIPE,
                stdout=PIPE,
                stderr=PIPE,
                cwd=node.folder,
                env=node_environment.for_child(node.run.task, node.id) | own,
                start_new_session=True,  # Ctrl-C is for the run, which lets the command finish
            )
        except OSError as error:
            missing = program if node.folder.is_dir() else f"{program} in {node.folder}"
            raise NodeError(
                f"Cannot run {missing}: {error.strerror}. Check its path and permissions."
            ) from None
        try:
            with never_orphaned(process.pid):
                _, output, last_words = await asyncio.gather(
                    _feed(process, context.input), _read(process), _relay(process, node)
                )
                code = await process.wait()
        except BaseException:
            await _end(process)
            raise
        if code:
            raise NodeError(f"{program} {wording.ending(code)}{last_words}")
        return _parsed(node, program, output)

    return body


async def _feed(process: Process, given: object) -> None:
    assert process.stdin is not None
    with suppress(ConnectionError):  # it need not read its input
        process.stdin.write(jsontext.dumps(given).encode() + b"\n")
        await process.stdin.drain()
    process.stdin.close()


async def _read(process: Process) -> bytearray:
    assert process.stdout is not None
    output = bytearray()
    while chunk := await process.stdout.read(_CHUNK):
        output += chunk
        if len(output) > MAX_MESSAGE_BYTES:
            raise NodeError(f"Its output is over the limit of {wording.size(MAX_MESSAGE_BYTES)}.")
    return output


async def _relay(process: Process, node: Node) -> str:
    """Show its standard error, and return the end of a sentence with the last line of it."""
    assert process.stderr is not None
    last = ""

    def show(line: str) -> None:
        nonlocal last
        if line.strip():
            last = line
        node.log(line)

    lines = Lines(show, node.run.task.scrubber)
    while chunk := await process.stderr.read(_CHUNK):
        lines.write(chunk)
    lines.close()
    return f": {_excerpt(node, last)}" if last else "."


def _parsed(node: Node, program: str, output: bytearray) -> object:
    try:
        text = output.decode("utf-8-sig")
        return jsontext.parse(text) if text.strip() else None
    except (InputError, UnicodeDecodeError) as error:
        problem = error.message if isinstance(error, InputError) else "It is not UTF-8."
        start = _excerpt(node, output.decode(errors="replace"))
        raise NodeError(
            f"The output of {program} is not JSON: {start}",
            f"{problem} Print one JSON value, or nothing, and send other text to stderr.",
        ) from None


def _excerpt(node: Node, text: str) -> str:
    scrubbed = node.run.task.scrubber.text(text).strip()  # first, so that no cut splits a secret
    start = scrubbed[:_SHOWN_CHARACTERS].partition("\n")[0]
    return start if start == scrubbed else f"{start}…"


async def _end(process: Process) -> None:
    """End it, and whatever it has started."""
    if sys.platform == "win32":
        with suppress(OSError):
            process.kill()
        return
    with suppress(OSError):
        os.killpg(process.pid, signal.SIGTERM)
        try:
            await asyncio.wait_for(process.wait(), _SECONDS_BEFORE_KILL)
        finally:
            os.killpg(process.pid, signal.SIGKILL)


class _Turns:
    """A command's `holdover slot` calls wait their turn as any node's do, by asking the run.

    Listens on loopback. A caller needs its activation's token, and learns only when to write.
    """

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
                writer.write(node_environment.GO_AHEAD)
