"""Moving messages through a template. All of it happens on one event loop, so it needs no locks."""

import asyncio
from collections.abc import Coroutine, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

from holdover.catalog.messages import StoredMessage
from holdover.model import jsontext, wording
from holdover.model.errors import StoreError
from holdover.ops.slots.watched_store import SlotCall
from holdover.runner.context import Interrupted, Output
from holdover.runner.engine import node_runners, payloads
from holdover.runner.engine.backlog import Backlog
from holdover.runner.engine.delivery import Delivery, Turn
from holdover.runner.engine.feeds import Feed
from holdover.runner.engine.joins import Join
from holdover.runner.engine.messages import Message, MessageGroup, next_number
from holdover.runner.engine.node_runners import NodeRunner
from holdover.runner.engine.payloads import Payload
from holdover.runner.engine.streams import Sent, Stream
from holdover.runner.nodes import kinds, node_errors
from holdover.runner.nodes.handler_calls import NO_OUTPUT
from holdover.runner.nodes.node import LiveRun, Node, NodeError
from holdover.runner.nodes.services import Service, ServiceActivation
from holdover.runner.process import capture

GRACE_SECONDS = 2
"""How long running activations get to finish, once the task has failed or been stopped."""
_TICK_SECONDS = 0.2
_ANY_WRITE = SlotCall("set", "shared", "taskTemplate", "")


class Scheduler:
    def __init__(self, run: LiveRun, nodes: Iterable[Node]) -> None:
        self._run = run
        self.runners = {node.id: NodeRunner(node) for node in nodes}
        self._backlog = Backlog(run)
        self._delivery = Delivery(run, self._backlog)
        self._from_the_store = MessageGroup()
        self._from_the_store.is_series = True
        self._endless: dict[tuple[NodeRunner, Payload], Message] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._idle = asyncio.Event()
        self._is_loaded = self._is_cancelling = self._is_broken = False
        node_runners.connect(self.runners)
        self._sources = [runner for runner in self.runners.values() if runner.is_source]
        for runner in self.runners.values():
            if len(runner.inputs) > 1:
                runner.join = Join(runner, self._backlog, self._deliver)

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
        for runner in self.runners.values():
            while runner.queue:
                runner.queue.pop().lose()
            runner.moved_up.set()
            if hasattr(runner, "program") and isinstance(runner.program.body, Service):
                runner.program.body.terminate()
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
        for runner in self.runners.values():
            capture.speaker.set(runner.printed)
            try:
                runner.program = await kinds.load(runner.node, is_source=runner.is_source)
            except BaseException as error:
                if not self._is_cancelling:
                    self._fail(runner, "cannot be loaded", self._counted(runner, error))
                return
        self._is_loaded = True
        await self._take_over()
        if isinstance(feed, str):
            self._feed([(Sent(None, feed), MessageGroup())])
        elif feed is not None:
            await self._feed_series(feed)

    async def _take_over(self) -> None:
        """Deliver what earlier runs have left, until it is finished or has reached a join."""
        awaited: set[MessageGroup] = set()
        settled = asyncio.Event()

        def look(group: MessageGroup) -> None:
            if group.is_lost or not group.holds:
                awaited.discard(group)
                if group.is_lost or not awaited:
                    settled.set()

        for group, rows in self._backlog.left_over(self._from_the_store):
            self._replay(group, rows)
            if group.holds and not any(row.reason == "endless" for row in rows):
                awaited.add(group)
                group.on_change = partial(look, group)
        if awaited and not self._run.terminated:
            await settled.wait()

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

    def _feed(self, batch: list[tuple[Sent, MessageGroup]]) -> None:
        for sent, parent in batch:
            for source in self._sources:
                group = MessageGroup(parent)
                group.origin = source
                self._deliver(Message(source, sent.payload, group))

    def _tick(self) -> bool:
        """Take up what `task resume` has asked for, and say whether there was any."""
        self._delivery.review_all()
        due = []
        with suppress(StoreError):  # an outage fails only the nodes that touch the store
            self._backlog.flush()
            due = list(self._backlog.take_due(self._from_the_store)) if self._is_loaded else []
        for group, rows in due:
            self._replay(group, rows)
        return bool(due)

    def _replay(self, group: MessageGroup, rows: list[StoredMessage]) -> None:
        with self._moving([group]):
            for row in rows:
                runner = self.runners[row.node]
                if row.reason == "answered":
                    self._send(runner, Sent(None, row.text), group)
                    continue
                message = Message(runner, row.text or None, group, row.wire)
                if row.reason in ("due", "resumed"):
                    message.resumed = True
                else:
                    self._backlog.attach(message, row)
                if runner.join and row.wire:
                    runner.join.offer(message, in_line=not row.group)
                    continue
                self._deliver(message)
                if message.is_endless:
                    self._endless[runner, self._backlog.payload(message)] = message

    @contextmanager
    def _moving(self, groups: list[MessageGroup]) -> Iterator[None]:
        """Keep groups from settling while their messages are handed on."""
        for group in groups:
            group.hold()
        try:
            yield
            for group in groups:
                group.release()
        except Exception as error:
            self._break(error, groups)

    def _break(self, error: Exception, groups: list[MessageGroup]) -> None:
        """A message could not be stored or fetched, so nobody knows what a write would pass."""
        self._is_broken = True
        self._delivery.close()
        for group in groups:
            group.lose()
        self._run.fail(node_errors.explain(error))

    def _send_yielded(self, runner: NodeRunner, batch: list[tuple[Sent, MessageGroup]]) -> None:
        with self._moving([group for _, group in batch]):
            for sent, group in batch:
                self._send(runner, sent, group)
            if runner.wires and (owed := [group for sent, group in batch if sent.is_owed]):
                self._owe(runner, owed)

    def _send(self, runner: NodeRunner, sent: Sent, group: MessageGroup) -> None:
        runner.node.tally.sent += 1
        if not runner.wires:
            runner.last_output = sent.payload
        elif sent.output not in runner.wires:
            which = "default output" if sent.output is None else f"output {sent.output!r}"
            runner.node.note(f"Sent to its {which}, which has no wire.")
        for follower, wire in runner.wires.get(sent.output, ()):
            if follower.join:
                follower.join.offer(Message(follower, sent.payload, group, wire))
            else:
                self._deliver(Message(follower, sent.payload, group))

    def _owe(self, runner: NodeRunner, groups: list[MessageGroup]) -> None:
        try:
            self._backlog.owe(groups)
        except StoreError as error:  # delivering it is now the best hope
            runner.node.note_store_error(error)

    def _deliver(self, message: Message) -> None:
        runner = message.runner
        if self._endless and isinstance(message.payload, str):
            twin = self._endless.get((runner, message.payload))
            if twin and twin in twin.group.messages:  # taken over, and being worked on already
                message.leave_group()
                return
        message.group.hold()
        if self._run.terminated.is_set():
            message.lose()
        else:
            runner.queue.append(message)
            runner.load += message.size
            self._add_worker(runner)

    def _add_worker(self, runner: NodeRunner) -> None:
        """One at a time: while activations never wait, one worker does for them all."""
        if not runner.is_hiring and runner.workers < runner.most_at_once:
            runner.is_hiring = True
            runner.workers += 1
            self._spawn(self._work(runner))

    async def _work(self, runner: NodeRunner) -> None:
        capture.speaker.set(runner.printed)
        runner.is_hiring = False
        while runner.queue:
            if behind := runner.held_up_by():
                behind.moved_up.clear()
                await behind.moved_up.wait()
                continue
            message = runner.queue.popleft()
            runner.moved_up.set()
            if runner.queue:
                self._add_worker(runner)
            turn = message.turn = Turn(self._delivery, message)
            turn.is_overdue, message.state = message.is_endless, "running"
            runner.running.add(message)
            try:
                await self._activate(turn)
            except BaseException as error:
                message.lose()
                if not isinstance(error, Interrupted):
                    self._run.fail(node_errors.explain(error))
            runner.running.remove(message)
            runner.load -= message.size
            runner.moved_up.set()
            message.turn = None
            self._delivery.changed(turn)
        runner.workers -= 1

    async def _activate(self, turn: Turn) -> None:
        if self._run.terminated.is_set():
            raise Interrupted
        message, runner = turn.message, turn.message.runner
        runner.node.tally.received += 1
        message.group.reached |= runner.bit
        payload = self._backlog.payload(message)
        body, stream = runner.program.body, None
        if isinstance(body, Service):
            stream = Stream(partial(self._send_yielded, runner), turn)
            body = ServiceActivation(body, stream)
        sent = report = None
        try:
            context, value = await runner.work_on(turn, payload, body)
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
        runner, group = message.runner, message.group
        try:
            if message.state != "lost":
                self._backlog.finish(message)
            if runner.is_source and not group.parents[0].is_series:
                group.number = next_number()  # only now does its output enter the run
            if sent:
                self._send(runner, sent, group)
            elif report and runner.on_fail:
                self._deliver(Message(runner.on_fail, report, group))
            has_output = report or (sent and sent.output in runner.wires)
            if turn.has_written and (has_output or (turn.has_yielded and message.row)):
                self._owe(runner, [group])
            group.release()
        except Exception as error:
            self._break(error, [group])

    async def _defer(self, turn: Turn, reason: str, value: object) -> None:
        message, node = turn.message, turn.message.runner.node
        # Once it is resumed it may write any slot, and what it passes is long forgotten by then.
        if not turn.has_written and (waiting := turn.ask(_ANY_WRITE)):
            await waiting
        self._backlog.defer(message, node.storable(reason))
        node.tally.deferred += 1
        if value is not None and value is not NO_OUTPUT:
            node.note("It returned a value after defer(), which was not sent.")

    def _on_error(self, message: Message, payload: Payload, error: BaseException) -> str:
        """What goes to the node's `on_fail`. If nothing can, the task has ended."""
        runner = message.runner
        with suppress(StoreError):
            if self._run.task.is_over():  # stopped from outside, which its store call ran into
                self._run.stopped = True
                self._run.halt()
                raise Interrupted
        told = self._counted(runner, error)
        if runner.on_fail is None or self._run.terminated:
            self._fail(runner, "failed", told)
            raise Interrupted
        node = runner.node
        passed = f"Passed to {runner.on_fail.node.id}: {told}"
        node.log(f"{passed}\n{told.trace}".rstrip() if node.tally.errors == 1 else passed)
        node.note(passed)
        message.group.failed_at |= {node.id}
        # A table may be huge, or be the very file that could not be read.
        spelt = payloads.summary if runner.program.takes_opaque else payloads.unpack
        report = {
            "node": node.id,
            "error": node.storable(str(told)),
            "input": spelt(payload),
        }
        return jsontext.dumps(report)

    def _counted(self, runner: NodeRunner, error: BaseException) -> NodeError:
        runner.node.tally.errors += 1
        return node_errors.explain(error)

    def _fail(self, runner: NodeRunner, how: str, told: NodeError) -> None:
        if self._run.failed:
            runner.node.note(str(told))
        self._run.fail(NodeError(f"Node {runner.node.id} {how}: {told}", told.trace))

    def leaves_messages(self) -> bool:
        """After a run without a failure: store what has to be kept, and say if there is any."""
        joins = {name: runner.join for name, runner in self.runners.items() if runner.join}
        if self._backlog.must_wait():
            for join in joins.values():
                join.spill()
            return True
        for name, join in joins.items():
            if join.unpaired:
                count = wording.count(join.unpaired, "message")
                self.runners[name].node.note(f"{count} found no partner on its other inputs.")
        return False
