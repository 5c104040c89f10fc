"""Handing messages on: down the wires, into queues and joins, and back out of the store."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from holdover.catalog.messages import StoredMessage
from holdover.model.errors import StoreError
from holdover.runner.engine.backlog import Backlog
from holdover.runner.engine.delivery import Delivery
from holdover.runner.engine.joins import Join
from holdover.runner.engine.messages import (
    Activation,
    Message,
    MessageGroup,
    WiredNode,
    next_number,
)
from holdover.runner.engine.payloads import Payload
from holdover.runner.engine.streams import Sent
from holdover.runner.nodes import node_errors
from holdover.runner.nodes.node import LiveRun, Node


class Router:
    def __init__(
        self, run: LiveRun, nodes: dict[WiredNode, Node], on_queued: Callable[[WiredNode], None]
    ) -> None:
        self._run = run
        self._nodes = nodes
        self._by_id = {node.id: node for node in nodes}
        self._on_queued = on_queued
        self._endless: dict[tuple[WiredNode, Payload], Message] = {}
        self.backlog = Backlog(run)
        self.delivery = Delivery(run, self.backlog)
        self.joins = {
            node: Join(node, self._by_id, self.backlog, self._deliver)
            for node in nodes
            if len(node.inputs) > 1
        }
        self.last_outputs: dict[str, Payload] = {}
        """Of each final node that has had one."""
        self.is_broken = False
        self._sources = [node for node in nodes if node.is_source]

    def feed(self, batch: list[tuple[Sent, MessageGroup]]) -> None:
        for sent, parent in batch:
            for source in self._sources:
                group = MessageGroup(parent)
                group.origin = source
                self._deliver(Message(source, sent.payload, group))

    def replay(self, group: MessageGroup, rows: list[StoredMessage]) -> None:
        with self._moving([group]):
            for row in rows:
                node = self._by_id[row.node]
                if row.reason == "answered":
                    self._send(node, Sent(None, row.text), group)
                    continue
                message = Message(node, row.text or None, group, row.wire)
                message.resumed = row.reason in ("due", "resumed")
                if not row.text:  # the rows of a resumed group stay as they are until it settles
                    self.backlog.attach(message, row)
                if row.wire:
                    self.joins[node].offer(message, in_line=not row.group)
                    continue
                self._deliver(message)
                if message.is_endless:
                    self._endless[node, self.backlog.payload(message)] = message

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
        self.is_broken = True
        self.delivery.close()
        for group in groups:
            group.lose()
        self._run.fail(node_errors.explain(error))

    def send_yielded(self, node: WiredNode, batch: list[tuple[Sent, MessageGroup]]) -> None:
        with self._moving([group for _, group in batch]):
            for sent, group in batch:
                self._send(node, sent, group)
            if node.wires and (owed := [group for sent, group in batch if sent.is_owed]):
                self._owe(node, owed)

    def _send(self, node: WiredNode, sent: Sent, group: MessageGroup) -> None:
        self._nodes[node].tally.sent += 1
        if not node.wires:
            self.last_outputs[node.id] = sent.payload
        elif sent.output not in node.wires:
            which = "default output" if sent.output is None else f"output {sent.output!r}"
            self._nodes[node].note(f"Sent to its {which}, which has no wire.")
        for follower, wire in node.wires.get(sent.output, ()):
            if join := self.joins.get(follower):
                join.offer(Message(follower, sent.payload, group, wire))
            else:
                self._deliver(Message(follower, sent.payload, group))

    def _owe(self, node: WiredNode, groups: list[MessageGroup]) -> None:
        try:
            self.backlog.owe(groups)
        except StoreError as error:  # delivering it is now the best hope
            self._nodes[node].note_store_error(error)

    def _deliver(self, message: Message) -> None:
        node = message.node
        if self._endless and isinstance(message.payload, str):
            twin = self._endless.get((node, message.payload))
            if twin and twin in twin.group.messages:  # taken over, and being worked on already
                message.leave_group()
                return
        message.group.hold()
        if self._run.terminated.is_set():
            message.lose()
        else:
            node.queue.append(message)
            node.load += message.size
            self._on_queued(node)

    def hand_on(self, turn: Activation, sent: Sent | None, report: str | None) -> None:
        """Put what an activation has made in the place of its message."""
        message = turn.message
        node, group = message.node, message.group
        try:
            if message.state != "lost":
                self.backlog.finish(message)
            if node.is_source and not group.parents[0].is_series:
                group.number = next_number()  # only now does its output enter the run
            if sent:
                self._send(node, sent, group)
            elif report and node.on_fail:
                self._deliver(Message(node.on_fail, report, group))
            has_output = report or (sent and sent.output in node.wires)
            if turn.has_written and (has_output or (turn.has_yielded and message.row)):
                self._owe(node, [group])
            group.release()
        except Exception as error:
            self._break(error, [group])
