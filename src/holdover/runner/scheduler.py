"""Moving messages through a template. All of it happens on one event loop, so it needs no locks."""

import asyncio
from collections.abc import Coroutine, Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

from holdover.model import jsontext, wording
from holdover.model.errors import StoreError
from holdover.runner import capture, explaining, kinds, payloads, stations
from holdover.runner.backlog import Backlog
from holdover.runner.context import Context, Interrupted, Output
from holdover.runner.feeds import Feed
from holdover.runner.flights import Flight, Message
from holdover.runner.joins import Join
from holdover.runner.node import Node, NodeError, Run
from holdover.runner.payloads import Payload
from holdover.runner.services import NO_OUTPUT, Service, ServiceActivation
from holdover.runner.stations import Station
from holdover.runner.streams import Stream
from holdover.template.definition import sender_of

GRACE_SECONDS = 2
"""How long running activations get to finish, once the task has failed or been stopped."""
_RESUME_POLL_SECONDS = 0.2


class Scheduler:
    def __init__(self, run: Run, nodes: Iterable[Node]) -> None:
        self._run = run
        self.stations = {node.id: Station(node) for node in nodes}
        self.backlog = Backlog(run.task)
        self._tasks: set[asyncio.Task[None]] = set()
        self._idle = asyncio.Event()
        self._is_loaded = self._is_cancelling = False
        stations.connect(self.stations)
        self._sources = [station for station in self.stations.values() if station.is_source]
        for name, station in self.stations.items():
            if len(station.inputs) > 1:
                wires = {w: self.stations[sender_of(w)].upstream for w in station.inputs}
                station.join = Join(name, wires, self.backlog, partial(self._deliver, station))
                self.backlog.joins[name] = station.join

    async def run(self, feed: Feed | None) -> None:
        """Give the sources one message, or each of a series, and work until nothing is left."""
        self._spawn(self._start(feed))
        halted = asyncio.ensure_future(self._run.halted.wait())
        halted.add_done_callback(lambda _: self._on_halt())
        while not self._run.terminated and (self._resume_due() or self._tasks):
            if self._tasks:
                self._idle.clear()
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._idle.wait(), _RESUME_POLL_SECONDS)
        self._run.halt()
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=GRACE_SECONDS)
        self._is_cancelling = True
        for task in self._tasks:
            task.cancel()
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=GRACE_SECONDS)

    def _on_halt(self) -> None:
        self._idle.set()
        for station in self.stations.values():
            while station.queue:
                station.queue.pop().flight.lose()
            station.moved_up.set()
            if hasattr(station, "program") and isinstance(station.program.body, Service):
                station.program.body.terminate()

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.get_running_loop().create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._retire)

    def _retire(self, task: asyncio.Task[None]) -> None:
        self._tasks.remove(task)
        if not task.cancelled() and (error := task.exception()):
            self._run.fail(explaining.explain(error))
        if not self._tasks:
            self._idle.set()

    async def _start(self, feed: Feed | None) -> None:
        kinds_used = {station.node.definition["kind"] for station in self.stations.values()}
        self.backlog.restore(may_have_a_cursor="service" in kinds_used)
        for station in self.stations.values():
            capture.speaker.set(station.printed)
            try:
                station.program = await kinds.load(station.node, is_source=station.is_source)
            except BaseException as error:
                if not self._is_cancelling:
                    self._fail(station, "cannot be loaded", self._counted(station, error))
                return
        self._is_loaded = True
        if isinstance(feed, str):
            self._feed(None, feed, Flight())
        elif feed is not None:
            await self._feed_series(feed)

    async def _feed_series(self, feed: Iterator[str]) -> None:
        stream = Stream(Flight(), self._feed, self.backlog.store_waiting)

        def pump() -> None:
            with suppress(Interrupted):
                for payload in feed:
                    if self._run.terminated:
                        return
                    stream.emit(None, payload)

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

    def _feed(self, _output: str | None, payload: Payload, flight: Flight) -> None:
        for source in self._sources:
            self._deliver(source, Message(payload, flight))

    def _resume_due(self) -> bool:
        """Take up what `task resume` has asked for, and say whether there was any."""
        due = []
        with suppress(StoreError):  # an outage fails only the nodes that touch the store
            due = list(self.backlog.take_due()) if self._is_loaded else []
        for flight, stored in due:
            flight.hold()
            for each in stored:
                station = self.stations[each.node]
                if station.join and each.wire:
                    station.join.offer(each.wire, Message(each.text, flight))
                elif each.reason == "answered":
                    self._send(station, None, each.text, flight)
                else:
                    self._deliver(station, Message(each.text, flight, resumed=True))
            flight.release()
        return bool(due)

    def _send(self, station: Station, output: str | None, payload: Payload, flight: Flight) -> None:
        station.node.tally.sent += 1
        if not station.wires:
            station.last_output = payload
        elif output not in station.wires:
            which = "default output" if output is None else f"output {output!r}"
            station.node.note(f"Sent to its {which}, which has no wire.")
        message = Message(payload, flight)
        flight.hold()
        try:
            for follower, wire in station.wires.get(output, ()):
                if follower.join:
                    follower.join.offer(wire, message)
                else:
                    self._deliver(follower, message)
            flight.release()
        except Exception as error:  # a message could not be stored or fetched
            flight.lose()
            self._run.fail(explaining.explain(error))

    def _deliver(self, station: Station, message: Message) -> None:
        message.flight.hold()
        if self._run.terminated.is_set():
            message.flight.lose()
        else:
            station.queue.append(message)
            self._add_worker(station)

    def _add_worker(self, station: Station) -> None:
        """One at a time: while activations never wait, one worker does for them all."""
        if not station.is_hiring and station.workers < station.program.most_at_once:
            station.is_hiring = True
            station.workers += 1
            self._spawn(self._work(station))

    async def _work(self, station: Station) -> None:
        capture.speaker.set(station.printed)
        station.is_hiring = False
        in_step = [s for s in station.followers if s.is_serial and station.is_serial]
        while station.queue:
            # Running ahead of a node that may move a cursor leaves more to repeat after a failure.
            if behind := next((follower for follower in in_step if follower.queue), None):
                behind.moved_up.clear()
                await behind.moved_up.wait()
                continue
            message = station.queue.popleft()
            station.moved_up.set()
            if station.queue:
                self._add_worker(station)
            try:
                await self._activate(station, message)
                message.flight.release()
            except BaseException as error:
                message.flight.lose()
                if not isinstance(error, Interrupted):
                    self._run.fail(explaining.explain(error))
        station.workers -= 1

    async def _activate(self, station: Station, message: Message) -> None:
        if self._run.terminated.is_set():
            raise Interrupted
        station.node.tally.received += 1
        body, stream = station.program.body, None
        if isinstance(body, Service):
            send = partial(self._send, station)
            stream = Stream(message.flight, send, self.backlog.store_waiting)
            body = ServiceActivation(body, stream, self.backlog)
        try:
            context, value = await station.work_on(message, body)
            output, value = value if isinstance(value, Output) else (None, value)
            is_sent = value is not NO_OUTPUT and context.deferred is None
            payload = payloads.pack(value) if is_sent else None
        except BaseException as error:
            if isinstance(error, Interrupted) or self._is_cancelling:
                raise Interrupted from None
            self._on_error(station, message, error)
            return
        finally:
            if stream:
                stream.close()
        if context.may_end_early and self._run.terminated.is_set():
            message.flight.lose()
        if context.deferred is not None:
            self._defer(station, message, context, value)
        elif payload is not None:
            self._send(station, output, payload, message.flight)

    def _defer(self, station: Station, message: Message, context: Context, value: object) -> None:
        node = station.node
        self.backlog.defer(node.id, message, node.storable(context.deferred or ""))
        node.tally.deferred += 1
        if value is not None and value is not NO_OUTPUT:
            node.note("It returned a value after defer(), which was not sent.")

    def _on_error(self, station: Station, message: Message, error: BaseException) -> None:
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
        message.flight.failed_at |= station.bit
        # A table may be huge, or be the very file that could not be read.
        spelt = payloads.summary if station.program.takes_opaque else payloads.unpack
        report = {
            "node": node.id,
            "error": node.storable(str(told)),
            "input": spelt(message.payload),
        }
        self._deliver(station.on_fail, Message(jsontext.dumps(report), message.flight))

    def _counted(self, station: Station, error: BaseException) -> NodeError:
        station.node.tally.errors += 1
        return explaining.explain(error)

    def _fail(self, station: Station, how: str, told: NodeError) -> None:
        if self._run.failed:
            station.node.note(str(told))
        self._run.fail(NodeError(f"Node {station.node.id} {how}: {told}", told.trace))

    def leaves_messages(self) -> bool:
        """After a run without a failure: store what has to be kept, and say if there is any."""
        backlog = self.backlog
        if backlog.must_be_kept():
            backlog.store_waiting()
            return True
        for name, join in backlog.joins.items():
            if join.waiting:
                count = wording.count(join.waiting, "message")
                self.stations[name].node.note(f"{count} found no partner on its other inputs.")
        return False
