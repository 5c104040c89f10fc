"""The messages that a run is not working on: deferred, or waiting at a join.

A stored message stays in the store until all that comes of it is finished or stored in its turn.
"""

import os
from collections import deque
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from holdover.catalog.messages import Reason, StoredMessage
from holdover.model import jsontext
from holdover.ops import messages
from holdover.ops.active_task import ActiveTask
from holdover.runner import payloads
from holdover.runner.flights import Flight, Message

if TYPE_CHECKING:
    from holdover.runner.joins import Join

_MOST_IN_MEMORY = 1000  # on one wire of one join
_MOST_RESUMED_AT_ONCE = 256


class Backlog:
    def __init__(self, task: ActiveTask) -> None:
        self._task = task
        self._flying: set[str] = set()
        self.joins: dict[str, Join] = {}
        self.has_deferred = False
        self._is_behind_a_cursor = False

    @property
    def waiting(self) -> int:
        return sum(join.waiting for join in self.joins.values())

    def restore(self, *, may_have_a_cursor: bool) -> None:
        """Pick up what an earlier process left."""
        self.has_deferred = messages.any_deferred(self._task)
        for message_id, node, wire in messages.unpaired(self._task):
            self.joins[node].stored[wire].append(message_id)
            self._is_behind_a_cursor = may_have_a_cursor

    def note_cursor(self) -> None:
        """A write that outlives the task counts on what waits now being kept. For any thread."""
        if self.waiting:
            self._is_behind_a_cursor = True

    def must_be_kept(self) -> bool:
        """Whether ending the task now would lose a message."""
        if self.has_deferred and messages.any_deferred(self._task):
            return True
        return self._is_behind_a_cursor and self.waiting > 0

    def store_waiting(self, done: list[int] | None = None) -> None:
        """Store every message that waits at a join, and drop the stored ones that are `done`."""
        places = [
            (join, wire, message)
            for join in self.joins.values()
            for wire, queue in join.unstored.items()
            for message in queue
        ]
        if places or done:
            new = [_stored(join.node, "join", message, wire) for join, wire, message in places]
            ids = messages.exchange(self._task, new, done or [])
            for (join, wire, _), message_id in zip(places, ids, strict=True):
                join.unstored[wire].popleft()
                join.stored[wire].append(message_id)

    def spill(self, queue: deque[Message]) -> None:
        if len(queue) >= _MOST_IN_MEMORY:
            self.store_waiting()

    def fetch(self, message_id: int) -> Message:
        """Take up a message that was stored at a join."""
        flight = Flight()
        flight.before_landing.append(partial(self.store_waiting, [message_id]))
        return Message(messages.text_of(self._task, message_id), flight)

    def defer(self, node: str, message: Message, note: str) -> None:
        flight = message.flight
        flight.key = flight.key or os.urandom(8).hex()
        if flight.key not in self._flying:
            self._fly(flight.key, flight)
        flight.waits = self.has_deferred = True
        stored = _stored(node, "deferred", message)._replace(flight=flight.key, note=note)
        messages.exchange(self._task, [stored], [])

    def reserve(self, node: str, wire: str, message: Message) -> None:
        """Keep a message at a join for the deferred one that belongs with it."""
        stored = _stored(node, "join", message, wire)._replace(flight=message.flight.key)
        messages.exchange(self._task, [stored], [])

    def take_due(self) -> Iterator[tuple[Flight, list[StoredMessage]]]:
        """The flights that `task resume` has asked for, with their messages that can go on."""
        if not self.has_deferred or len(self._flying) > _MOST_RESUMED_AT_ONCE // 2:
            return
        for key, stored in messages.take_due(
            self._task, self._flying, _MOST_RESUMED_AT_ONCE
        ).items():
            going = [message for message in stored if message.reason != "deferred"]
            flight = Flight()
            flight.key, flight.waits = key, len(going) < len(stored)
            self._fly(key, flight)
            flight.before_landing.append(partial(self.store_waiting, [m.id for m in going]))
            yield flight, going

    def _fly(self, key: str, flight: Flight) -> None:
        """Until it lands, part of the flight is in memory, so it cannot be resumed."""
        self._flying.add(key)
        flight.before_landing.insert(0, partial(self._flying.discard, key))


def _stored(node: str, reason: Reason, message: Message, wire: str | None = None) -> StoredMessage:
    payload = message.payload
    text = payload if isinstance(payload, str) else jsontext.dumps(payloads.unpack(payload))
    return StoredMessage(node, reason, text, wire)
