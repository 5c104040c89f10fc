"""The template as a run sees it: each node with its queue, and the wires between them."""

import asyncio
from collections import defaultdict
from functools import cached_property
from graphlib import TopologicalSorter
from typing import TYPE_CHECKING

from holdover.model import files, jsontext
from holdover.runner.context import Context, Output, Retry
from holdover.runner.engine import payloads
from holdover.runner.engine.delivery import Turn
from holdover.runner.engine.messages import Message
from holdover.runner.engine.payloads import Payload
from holdover.runner.nodes.kinds import Program
from holdover.runner.nodes.node import Body, Node
from holdover.runner.nodes.services import Reconnect
from holdover.runner.process.capture import Lines

if TYPE_CHECKING:
    from holdover.runner.engine.joins import Join

_MOST_BYTES_AHEAD = 32 * files.MIB


class _DeferredEarly(BaseException):
    """A computed field deferred the message."""

    def __init__(self, context: Context) -> None:
        self.context = context


class NodeRunner:
    program: Program  # once it is loaded

    def __init__(self, node: Node) -> None:
        self.node = node
        self.inputs: list[str] = node.definition.get("inputs", [])
        self.wires: dict[str | None, list[tuple[NodeRunner, str]]] = defaultdict(list)
        """By output: each node that it goes to, and the wire as that node lists it."""
        self.on_fail: NodeRunner | None = None
        self.takes_errors = False
        self.bit = self.upstream = 0
        """Sets of nodes, as bits: this one, and this one with all that lead to it."""
        self.join: Join | None = None
        self.queue = node.queue
        self.running: set[Message] = set()
        self.load = 0
        """The bytes of the messages that are queued or running."""
        self.reads_shared = False
        """Whether it has read a shared slot that outlives the task."""
        self.runners: dict[str, NodeRunner] = {}
        self.workers = 0
        self.is_hiring = False
        """Whether a worker has been asked for and has yet to start."""
        self.moved_up = asyncio.Event()
        self.last_output: Payload | None = None
        self.printed = Lines(node.log, node.run.task.scrubber)
        self._fixed = jsontext.dumps(node.definition.get("config", {}))

    @property
    def is_source(self) -> bool:
        return not (self.inputs or self.takes_errors)

    @property
    def most_at_once(self) -> int:
        return self.program.most_at_once

    @cached_property
    def followers(self) -> list["NodeRunner"]:
        return [runner for wires in self.wires.values() for runner, _ in wires]

    def held_up_by(self) -> "NodeRunner | None":
        """The follower that has to catch up before this node takes another message."""
        for follower in self.followers:
            # Running ahead of a node that may move a cursor leaves more to repeat after a failure.
            is_in_step = follower.queue and follower.most_at_once == self.most_at_once == 1
            if is_in_step or follower.load > _MOST_BYTES_AHEAD:
                return follower
        return None

    def any_reads_shared(self, bits: int) -> bool:
        return any(other.reads_shared for other in self.runners.values() if other.bit & bits)

    async def work_on(self, turn: Turn, payload: Payload, body: Body) -> tuple[Context, object]:
        """One activation, through its retries and reconnects: its last context, and its output."""
        node = self.node
        configuration: str | None = None
        while True:
            try:
                if configuration is None:
                    configuration = await self._configure(turn, payload)
                context = self._context(turn, payload, configuration)
                return context, await body(context)
            except Retry as retry:
                node.tally.retries += 1
                seconds = retry.delay_ms / 1000
            except Reconnect as reconnect:
                node.tally.reconnects += 1
                configuration, seconds = None, reconnect.seconds
            except _DeferredEarly as early:
                return early.context, None
            await node.run.pause(seconds)

    async def _configure(self, turn: Turn, payload: Payload) -> str:
        if not self.program.computed:
            return self._fixed
        configuration = jsontext.loads(self._fixed)
        had_written, turn.has_written, turn.cleared = turn.has_written, False, set()
        try:
            for name, compute in self.program.computed.items():
                context = self._context(turn, payload, self._fixed)
                context.store = self.node.store(turn, configuration=True)
                value = await compute(context)
                if context.deferred is not None:
                    raise _DeferredEarly(context)
                value = value.value if isinstance(value, Output) else value
                configuration[name] = payloads.unpack(payloads.pack(value, f"The field {name}"))
        finally:
            turn.has_written_configuration = turn.has_written
            turn.has_written |= had_written
        return jsontext.dumps(configuration)

    def _context(self, turn: Turn, payload: Payload, configuration: str) -> Context:
        given = payloads.unpack(payload, keep_opaque=self.program.takes_opaque)
        return self.node.context(turn, given, jsontext.loads(configuration))


def connect(runners: dict[str, NodeRunner]) -> None:
    """Lay the wires."""
    senders: dict[NodeRunner, list[NodeRunner]] = {runner: [] for runner in runners.values()}
    for runner in runners.values():
        runner.runners = runners
        for wire in runner.inputs:
            name, _, output = wire.partition(".")
            runners[name].wires[output or None].append((runner, wire))
            senders[runner].append(runners[name])
        if "on_fail" in runner.node.definition:
            runner.on_fail = runners[runner.node.definition["on_fail"]]
            runner.on_fail.takes_errors = True
            senders[runner.on_fail].append(runner)
    for position, runner in enumerate(TopologicalSorter(senders).static_order()):
        runner.bit = runner.upstream = 1 << position
        for sender in senders[runner]:
            runner.upstream |= sender.upstream


def last_outputs(runners: dict[str, NodeRunner]) -> dict[str, object]:
    """Of each final node that has had one."""
    return {
        name: payloads.summary(runner.last_output)
        for name, runner in runners.items()
        if runner.last_output is not None
    }


def ends(runners: dict[str, NodeRunner]) -> list[str]:
    """The final nodes, leaving aside those that only errors reach."""
    reached = [runner for runner in runners.values() if runner.is_source]
    seen = set(reached)
    for runner in reached:
        new = set(runner.followers) - seen
        seen |= new
        reached += new
    return [name for name, runner in runners.items() if runner in seen and not runner.wires]
