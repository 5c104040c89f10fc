"""The template as a run sees it: each node with its queue, and the wires between them."""

import asyncio
from collections import defaultdict
from graphlib import TopologicalSorter

from holdover.model import jsontext
from holdover.runner import payloads
from holdover.runner.capture import Lines
from holdover.runner.context import Context, Output, Retry
from holdover.runner.flights import Message
from holdover.runner.joins import Join
from holdover.runner.kinds import Program
from holdover.runner.node import Body, Node
from holdover.runner.payloads import Payload
from holdover.runner.services import Reconnect


class _DeferredEarly(BaseException):
    """A computed field deferred the message."""

    def __init__(self, context: Context) -> None:
        self.context = context


class Station:
    program: Program  # once it is loaded

    def __init__(self, node: Node) -> None:
        self.node = node
        self.inputs: list[str] = node.definition.get("inputs", [])
        self.wires: dict[str | None, list[tuple[Station, str]]] = defaultdict(list)
        """By output: each node that it goes to, and the wire as that node lists it."""
        self.on_fail: Station | None = None
        self.takes_errors = False
        self.bit = self.upstream = 0
        """Sets of nodes, as bits: this one, and this one with all that lead to it."""
        self.join: Join | None = None
        self.queue = node.queue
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
    def is_serial(self) -> bool:
        return self.program.most_at_once == 1

    @property
    def followers(self) -> list["Station"]:
        return [station for wires in self.wires.values() for station, _ in wires]

    async def work_on(self, message: Message, body: Body) -> tuple[Context, object]:
        """One activation, through its retries and reconnects: its last context, and its output."""
        node = self.node
        configuration: str | None = None
        while True:
            try:
                if configuration is None:
                    configuration = await self._configure(message)
                context = self._context(message, configuration)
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

    async def _configure(self, message: Message) -> str:
        if not self.program.computed:
            return self._fixed
        configuration = jsontext.loads(self._fixed)
        for name, compute in self.program.computed.items():
            context = self._context(message, self._fixed)
            context.store = self.node.configuration_store
            value = await compute(context)
            if context.deferred is not None:
                raise _DeferredEarly(context)
            value = value.value if isinstance(value, Output) else value
            configuration[name] = payloads.unpack(payloads.pack(value, f"The field {name}"))
        return jsontext.dumps(configuration)

    def _context(self, message: Message, configuration: str) -> Context:
        given = payloads.unpack(message.payload, keep_opaque=self.program.takes_opaque)
        return self.node.context(given, jsontext.loads(configuration), message.resumed)


def connect(stations: dict[str, Station]) -> None:
    """Lay the wires."""
    senders: dict[Station, list[Station]] = {station: [] for station in stations.values()}
    for station in stations.values():
        for wire in station.inputs:
            name, _, output = wire.partition(".")
            stations[name].wires[output or None].append((station, wire))
            senders[station].append(stations[name])
        if "on_fail" in station.node.definition:
            station.on_fail = stations[station.node.definition["on_fail"]]
            station.on_fail.takes_errors = True
            senders[station.on_fail].append(station)
    for position, station in enumerate(TopologicalSorter(senders).static_order()):
        station.bit = station.upstream = 1 << position
        for sender in senders[station]:
            station.upstream |= sender.upstream


def last_outputs(stations: dict[str, Station]) -> dict[str, object]:
    """Of each final node that has had one."""
    return {
        name: payloads.summary(station.last_output)
        for name, station in stations.items()
        if station.last_output is not None
    }


def ends(stations: dict[str, Station]) -> list[str]:
    """The final nodes, leaving aside those that only errors reach."""
    reached = [station for station in stations.values() if station.is_source]
    seen = set(reached)
    for station in reached:
        new = set(station.followers) - seen
        seen |= new
        reached += new
    return [name for name, station in stations.items() if station in seen and not station.wires]
