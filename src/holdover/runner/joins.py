"""Joins: a node with several inputs waits for a message on each."""

from collections import Counter, deque
from collections.abc import Callable
from functools import partial, reduce
from operator import and_
from typing import TYPE_CHECKING

from holdover.runner.flights import Flight, Message
from holdover.runner.payloads import Payload
from holdover.template.definition import sender_of

if TYPE_CHECKING:
    from holdover.runner.backlog import Backlog


class Join:
    """Messages of one flight go together, in whatever order parallel nodes finish them.

    The rest go together in order of arrival. They do not hold their flights while they wait, so a
    source is never kept from yielding the very message that they are waiting for.
    """

    def __init__(
        self,
        node: str,
        wires: dict[str, int],  # each with the bits of the nodes that lead to it
        backlog: "Backlog",
        deliver: Callable[[Message], None],
    ) -> None:
        self.node = node
        self._backlog = backlog
        self._deliver = deliver
        self._upstream = wires
        self._shares_a_source = bool(reduce(and_, wires.values()))
        senders = Counter(map(sender_of, wires))
        # An input goes by its node's id, unless that node has several wires here.
        self._keys = {w: sender_of(w) if senders[sender_of(w)] == 1 else w for w in wires}
        self._by_flight: dict[Flight, dict[str, Payload]] = {}
        # On each wire, the stored ones are the older.
        self.stored: dict[str, deque[int]] = {wire: deque() for wire in wires}
        self.unstored: dict[str, deque[Message]] = {wire: deque() for wire in wires}

    @property
    def waiting(self) -> int:
        return sum(map(len, self.stored.values())) + sum(map(len, self.unstored.values()))

    def offer(self, wire: str, message: Message) -> None:
        flight = message.flight
        if not self._shares_a_source or wire in self._by_flight.get(flight, ()):
            self._queue(wire, message)
            return
        if flight not in self._by_flight:
            self._by_flight[flight] = {}
            flight.before_landing.append(partial(self._stop_expecting, flight))
        gathered = self._by_flight[flight]
        gathered[wire] = message.payload
        if len(gathered) == len(self._keys):
            del self._by_flight[flight]
            self._deliver(Message({key: gathered[w] for w, key in self._keys.items()}, flight))

    def _stop_expecting(self, flight: Flight) -> None:
        gathered = self._by_flight.pop(flight, {})
        missing = (nodes for wire, nodes in self._upstream.items() if wire not in gathered)
        if not flight.waits and any(nodes & flight.failed_at for nodes in missing):
            return  # their partner went to an `on_fail`, and no other may take its place
        for wire, payload in gathered.items():
            if flight.waits:
                self._backlog.reserve(self.node, wire, Message(payload, flight))
            else:
                self._queue(wire, Message(payload, flight))

    def _queue(self, wire: str, message: Message) -> None:
        self.unstored[wire].append(message)
        if all(self.stored[w] or self.unstored[w] for w in self._keys):
            parts = {key: self._take(w) for w, key in self._keys.items()}
            flight = Flight(*(part.flight for part in parts.values()))
            self._deliver(Message({key: part.payload for key, part in parts.items()}, flight))
        else:
            self._backlog.spill(self.unstored[wire])

    def _take(self, wire: str) -> Message:
        if self.stored[wire]:
            return self._backlog.fetch(self.stored[wire].popleft())
        return self.unstored[wire].popleft()
