"""Moving messages through a template. All of it happens on one event loop, so it needs no locks."""

import asyncio
from collections.abc import Coroutine, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from holdover.catalog.messages import StoredMessage
from holdover.model import jsontext, wording
from holdover.model.errors import StoreError
from holdover.ops.slots.watched_store import Call
from holdover.runner.context import Interrupted, Output
from holdover.runner.engine import node_runners, payloads
from holdover.runner.engine.backlog import Backlog
from holdover.runner.engine.delivery import Delivery, Turn
from holdover.runner.engine.feeds import Feed
from holdover.runner.engine.joins import Join
from holdover.runner.engine.messages import Flight, Message, next_number
from holdover.runner.engine.node_runners import Station
from holdover.runner.engine.payloads import Payload
from holdover.runner.engine.streams import Sent, Stream
from holdover.runner.nodes import kinds, node_errors
from holdover.runner.nodes.handler_calls import NO_OUTPUT
from holdover.runner.nodes.node import Node, NodeError, Run
from holdover.runner.nodes.services import Service, ServiceActivation
from holdover.runner.process import capture

GRACE_SECONDS = 2
"""How long running activations get to finish, once the task has failed or been stopped."""
_TICK_SECONDS = 0.2
_ANY_WRITE = Call("set", "shared", "taskTemplate", "")


class Scheduler:
    def __init__(self, run: Run, nodes: Iterable[Node]) -> None:
        self._run = run
        self.stations = {node.id: Station(node) for node in nodes}
        self._backlog = Backlog(run)
        self._delivery = Delivery(run, self._backlog)
        self._from_the_store = Flight()
        self._from_the_store.is_series = True
        self._endless: dict[tuple[Station, Payload], Message] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._idle = asyncio.Event()
        self._is_loaded = self._is_cancelling = self._is_broken = False
        node_runners.connect(self.stations)
        self._sources = [station for station in self.stations.values() if station.is_source]
        for station in self.stations.values():
            if len(station.inputs) > 1:
                station.join = Join(station, self._backlog, self._deliver)

    async def run(self, feed: Feed | None) -> None:
        """Give the sources one message, or each of a series, and work until nothing is left."""
        self._delivery.loop = asyncio.get_running_loop()
        self._spawn(self._start(feed))
        halted = asyncio.ensure_future(self._run.halted.wait())
        halted.add_done_callback(lambda _: self._on_halt())
        while not self._run.terminated and (self._tick() or self._tasks):
            if self._tasks:
                self._idle.clear()
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._idle.wait(), _TICK_SECONDS)
        self._run.halt()
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=GRACE_SECONDS)
        self._is_cancelling = True
        self._delivery.close()
        for task in self._tasks:
            task.cancel()
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=GRACE_SECONDS)
        if not self._is_broken:
            self._backlog.conclude()

    def _on_halt(self) -> None:
        self._idle.set()
        for station in self.stations.values():
            while station.queue:
                station.queue.pop().lose()
            station.moved_up.set()
            if hasattr(station, "program") and isinstance(station.program.body, Service):
                station.program.body.terminate()
        self._delivery.review_all()

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.get_running_loop().create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._retire)

    def _retire(self, task: asyncio.Task[None]) -> None:
        self._tasks.remove(task)
        if not task.cancelled() and (error := task.exception()):
            self._run.fail(node_errors.explain(error))
        if not self._tasks:
            self._idle.set()

    async def _start(self, feed: Feed | None) -> None:
        for station in self.stations.values():
            capture.speaker.set(station.printed)
            try:
                station.program = await kinds.load(station.node, is_source=station.is_source)
            except BaseException as error:
                if not self._is_cancelling:
                    self._fail(station, "cannot be loaded", self._counted(station, error))
                return
        self._is_loaded = True
        await self._take_over()
        if isinstance(feed, str):
            self._feed([(Sent(None, feed), Flight())])
        elif feed is not None:
            await self._feed_series(feed)

    async def _take_over(self) -> None:
        """Deliver what earlier runs have left, until it is finished or has reached a join."""
        awaited: set[Flight] = set()
        landed = asyncio.Event()

        def look(flight: Flight) -> None:
            if flight.is_lost or not flight.holds:
                awaited.discard(flight)
                if flight.is_lost or not awaited:
                    landed.set()

        for flight, rows in self._backlog.left_over(self._from_the_store):
            self._replay(flight, rows)
            if flight.holds and not any(row.reason == "endless" for row in rows):
                awaited.add(flight)
                flight.on_change = partial(look, flight)
        if awaited and not self._run.terminated:
            await landed.wait()

    async def _feed_series(self, feed: Iterator[str]) -> None:
        stream = Stream(self._feed)

        def pump() -> None:
            with suppress(Interrupted):
                for payload in feed:
                    if self._run.terminated:
                        return
                    stream.emit(Sent(None, payload))

        capture.speaker.set(None)
        pumping = asyncio.ensure_future(asyncio.to_thread(pump))
        halted: asyncio.Future[Any] = asyncio.ensure_future(self._run.halted.wait())
        try:
            await asyncio.wait([pumping, halted], return_when=asyncio.FIRST_COMPLETED)
            if pumping.done() and pumping.exception():
                await stream.drained()  # the messages before a bad one still count
                await pumping
        finally:
            pumping.cancel()
            halted.cancel()
            stream.close()

    def _feed(self, batch: list[tuple[Sent, Flight]]) -> None:
        for sent, parent in batch:
            for source in self._sources:
                flight = Flight(parent)
                flight.origin = source
                self._deliver(Message(source, sent.payload, flight))

    def _tick(self) -> bool:
        """Take up what `task resume` has asked for, and say whether there was any."""
        self._delivery.review_all()
        due = []
        with suppress(StoreError):  # an outage fails only the nodes that touch the store
            self._backlog.flush()
            due = list(self._backlog.take_due(self._from_the_store)) if self._is_loaded else []
        for flight, rows in due:
            self._replay(flight, rows)
        return bool(due)

    def _replay(self, flight: Flight, rows: list[StoredMessage]) -> None:
        with self._moving([flight]):
            for row in rows:
                station = self.stations[row.node]
                if row.reason == "answered":
                    self._send(station, Sent(None, row.text), flight)
                    continue
                message = Message(station, row.text or None, flight, row.wire)
                if row.reason in ("due", "resumed"):
                    message.resumed = True
                else:
                    self._backlog.attach(message, row)
                if station.join and row.wire:
                    station.join.offer(message, in_line=not row.flight)
                    continue
                self._deliver(message)
                if message.is_endless:
                    self._endless[station, self._backlog.payload(message)] = message

    @contextmanager
    def _moving(self, flights: list[Flight]) -> Iterator[None]:
        """Keep flights from landing while their messages are handed on."""
        for flight in flights:
            flight.hold()
        try:
            yield
            for flight in flights:
                flight.release()
        except Exception as error:
            self._break(error, flights)

    def _break(self, error: Exception, flights: list[Flight]) -> None:
        """A message could not be stored or fetched, so nobody knows what a write would pass."""
        self._is_broken = True
        self._delivery.close()
        for flight in flights:
            flight.lose()
        self._run.fail(node_errors.explain(error))

    def _send_yielded(self, station: Station, batch: list[tuple[Sent, Flight]]) -> None:
        with self._moving([flight for _, flight in batch]):
            for sent, flight in batch:
                self._send(station, sent, flight)
            if station.wires and (owed := [flight for sent, flight in batch if sent.is_owed]):
                self._owe(station, owed)

    def _send(self, station: Station, sent: Sent, flight: Flight) -> None:
        station.node.tally.sent += 1
        if not station.wires:
            station.last_output = sent.payload
        elif sent.output not in station.wires:
            which = "default output" if sent.output is None else f"output {sent.output!r}"
            station.node.note(f"Sent to its {which}, which has no wire.")
        for follower, wire in station.wires.get(sent.output, ()):
            if follower.join:
                follower.join.offer(Message(follower, sent.payload, flight, wire))
            else:
                self._deliver(Message(follower, sent.payload, flight))

    def _owe(self, station: Station, flights: list[Flight]) -> None:
        try:
            self._backlog.owe(flights)
        except StoreError as error:  # delivering it is now the best hope
            station.node.note_store_error(error)

    def _deliver(self, message: Message) -> None:
        station = message.station
        if self._endless and isinstance(message.payload, str):
            twin = self._endless.get((station, message.payload))
            if twin and twin in twin.flight.messages:  # taken over, and being worked on already
                message.leave_flight()
                return
        message.flight.hold()
        if self._run.terminated.is_set():
            message.lose()
        else:
            station.queue.append(message)
            station.load += message.size
            self._add_worker(station)

    def _add_worker(self, station: Station) -> None:
        """One at a time: while activations never wait, one worker does for them all."""
        if not station.is_hiring and station.workers < station.most_at_once:
            station.is_hiring = True
            station.workers += 1
            self._spawn(self._work(station))

    async def _work(self, station: Station) -> None:
        capture.speaker.set(station.printed)
        station.is_hiring = False
        while station.queue:
            if behind := station.held_up_by():
                behind.moved_up.clear()
                await behind.moved_up.wait()
                continue
            message = station.queue.popleft()
            station.moved_up.set()
            if station.queue:
                self._add_worker(station)
            turn = message.turn = Turn(self._delivery, message)
            turn.is_overdue, message.state = message.is_endless, "running"
            station.running.add(message)
            try:
                await self._activate(turn)
            except BaseException as error:
                message.lose()
                if not isinstance(error, Interrupted):
                    self._run.fail(node_errors.explain(error))
            station.running.remove(message)
            station.load -= message.size
            station.moved_up.set()
            message.turn = None
            self._delivery.changed(turn)
        station.workers -= 1

    async def _activate(self, turn: Turn) -> None:
        if self._run.terminated.is_set():
            raise Interrupted
        message, station = turn.message, turn.message.station
        station.node.tally.received += 1
        message.flight.reached |= station.bit
        payload = self._backlog.payload(message)
        body, stream = station.program.body, None
        if isinstance(body, Service):
            stream = Stream(partial(self._send_yielded, station), turn)
            body = ServiceActivation(body, stream)
        sent = report = None
        try:
            context, value = await station.work_on(turn, payload, body)
            output, value = value if isinstance(value, Output) else (None, value)
            if value is not NO_OUTPUT and context.deferred is None:
                sent = Sent(output, payloads.pack(value))
        except BaseException as error:
            if isinstance(error, Interrupted) or self._is_cancelling:
                raise Interrupted from None
            report = self._on_error(message, payload, error)
        finally:
            if stream:
                stream.close()
        if not report and context.may_end_early and self._run.terminated.is_set():
            message.lose()
        if not report and context.deferred is not None:
            await self._defer(turn, context.deferred, value)
        self._hand_on(turn, sent, report)

    def _hand_on(self, turn: Turn, sent: Sent | None, report: str | None) -> None:
        """Put what an activation has made in the place of its message."""
        message = turn.message
        station, flight = message.station, message.flight
        try:
            if message.state != "lost":
                self._backlog.finish(message)
            if station.is_source and not flight.parents[0].is_series:
                flight.number = next_number()  # only now does its output enter the run
            if sent:
                self._send(station, sent, flight)
            elif report and station.on_fail:
                self._deliver(Message(station.on_fail, report, flight))
            has_output = report or (sent and sent.output in station.wires)
            if turn.has_written and (has_output or (turn.has_yielded and message.row)):
                self._owe(station, [flight])
            flight.release()
        except Exception as error:
            self._break(error, [flight])

    async def _defer(self, turn: Turn, reason: str, value: object) -> None:
        message, node = turn.message, turn.message.station.node
        # Once it is resumed it may write any slot, and what it passes is long forgotten by then.
        if not turn.has_written and (waiting := turn.ask(_ANY_WRITE)):
            await waiting
        self._backlog.defer(message, node.storable(reason))
        node.tally.deferred += 1
        if value is not None and value is not NO_OUTPUT:
            node.note("It returned a value after defer(), which was not sent.")

    def _on_error(self, message: Message, payload: Payload, error: BaseException) -> str:
        """What goes to the node's `on_fail`. If nothing can, the task has ended."""
        station = message.station
        with suppress(StoreError):
            if self._run.task.is_over():  # stopped from outside, which its store call ran into
                self._run.stopped = True
                self._run.halt()
                raise Interrupted
        told = self._counted(station, error)
        if station.on_fail is None or self._run.terminated:
            self._fail(station, "failed", told)
            raise Interrupted
        node = station.node
        passed = f"Passed to {station.on_fail.node.id}: {told}"
        node.log(f"{passed}\n{told.trace}".rstrip() if node.tally.errors == 1 else passed)
        node.note(passed)
        message.flight.failed_at |= {node.id}
        # A table may be huge, or be the very file that could not be read.
        spelt = payloads.summary if station.program.takes_opaque else payloads.unpack
        report = {
            "node": node.id,
            "error": node.storable(str(told)),
            "input": spelt(payload),
        }
        return jsontext.dumps(report)

    def _counted(self, station: Station, error: BaseException) -> NodeError:
        station.node.tally.errors += 1
        return node_errors.explain(error)

    def _fail(self, station: Station, how: str, told: NodeError) -> None:
        if self._run.failed:
            station.node.note(str(told))
        self._run.fail(NodeError(f"Node {station.node.id} {how}: {told}", told.trace))

    def leaves_messages(self) -> bool:
        """After a run without a failure: store what has to be kept, and say if there is any."""
        joins = {name: station.join for name, station in self.stations.items() if station.join}
        if self._backlog.must_wait():
            for join in joins.values():
                join.spill()
            return True
        for name, join in joins.items():
            if join.unpaired:
                count = wording.count(join.unpaired, "message")
                self.stations[name].node.note(f"{count} found no partner on its other inputs.")
        return False
