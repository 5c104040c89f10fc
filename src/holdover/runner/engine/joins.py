"""Joins: a node with several inputs waits for a message on each."""

from collections import Counter, deque
from collections.abc import Callable
from functools import cached_property, partial, reduce
from operator import and_, or_

from holdover.model import files
from holdover.runner.engine.backlog import Backlog
from holdover.runner.engine.messages import Flight, Message
from holdover.runner.engine.node_runners import Station
from holdover.runner.engine.payloads import Payload
from holdover.template.definition import sender_of

_MOST_IN_MEMORY = 1000
_MOST_BYTES_IN_MEMORY = 32 * files.MIB


class Join:
    """Messages of one flight go together, in whatever order parallel nodes finish them.

    The rest wait in line, and go together in order of arrival. No message holds its flight while
    it waits, so a source is never kept from yielding the very message that it is waiting for.
    """

    def __init__(self, station: Station, backlog: Backlog, deliver: Callable[[Message], None]):
        self._station = station
        self._stations = stations = station.stations
        self._backlog = backlog
        self._deliver = deliver
        self._upstream = {wire: stations[sender_of(wire)].upstream for wire in station.inputs}
        self._before_all = reduce(and_, self._upstream.values())
        senders = Counter(map(sender_of, station.inputs))
        # An input goes by its node's id, unless that node has several wires here.
        self._keys = {w: sender_of(w) if senders[sender_of(w)] == 1 else w for w in station.inputs}
        self._by_flight: dict[Flight, dict[str, Message]] = {}
        self._lines: dict[str, deque[Message]] = {wire: deque() for wire in station.inputs}
        self._in_memory: dict[Message, None] = {}
        self._bytes = self._filtered = 0

    @property
    def unpaired(self) -> int:
        return self._filtered + sum(map(len, self._lines.values()))

    def offer(self, message: Message, *, in_line: bool = False) -> None:
        flight, wire = message.flight, str(message.wire)
        while flight.home and flight.origin and not flight.origin.bit & self._before_all:
            flight = flight.home  # past a generator that stands in this branch alone
        message.state = "at a join"
        self._in_memory[message] = None
        self._bytes += message.size
        has_one = wire in self._by_flight.get(flight, ())
        if has_one and flight.is_replayed and flight is not message.flight:
            self._drop(message)  # a generator has yielded it again
        elif in_line or has_one or not self._before_all:
            self._line_up(message)
        else:
            if flight not in self._by_flight:
                self._by_flight[flight] = {}
                flight.before_landing.append(partial(self._stop_expecting, flight))
            self._by_flight[flight][wire], message.gathered_in = message, flight
            if len(self._by_flight[flight]) == len(self._keys):
                self._pair(self._by_flight.pop(flight), flight)
        if len(self._in_memory) >= _MOST_IN_MEMORY or self._bytes > _MOST_BYTES_IN_MEMORY:
            self.spill()

    def spill(self) -> None:
        self._backlog.spill([message for message in self._in_memory if not message.row])
        self._in_memory, self._bytes = {}, 0

    def _stop_expecting(self, flight: Flight) -> None:
        gathered = self._by_flight.pop(flight, {})
        if not gathered:
            return
        missing = reduce(or_, (bits for w, bits in self._upstream.items() if w not in gathered))
        is_whole = all(message.flight is flight for message in gathered.values())
        if is_whole and flight.is_deferred:  # they stay stored beside the deferred one
            self._backlog.keep([flight])
            for message in gathered.values():
                self._forget(message)
                message.leave_flight()
            return
        failed_at = flight.failed_at & self._stations.keys()
        has_failed = any(self._stations[name].bit & missing for name in failed_at)
        # A flight is stored whole, so what a replayed generator brings alone has been paired.
        is_repeat = (
            flight.is_replayed
            and self._is_fanned_out
            and all(message.flight is not flight for message in gathered.values())
        )
        is_filtered = not has_failed and self._is_filtered(flight, gathered, missing)
        self._filtered += len(gathered) if is_filtered else 0
        for message in gathered.values():  # no other may take the place of such a partner
            (self._drop if has_failed or is_repeat or is_filtered else self._line_up)(message)

    def _is_filtered(self, flight: Flight, gathered: dict[str, Message], missing: int) -> bool:
        """Whether they are originals, and a branch that can only pass them on has not."""
        branch = missing & ~self._before_all
        return bool(
            flight.reached & branch and not (flight.has_yields or branch & self._joins)
        ) and all(self._upstream[wire] == self._before_all for wire in gathered)

    @cached_property
    def _joins(self) -> int:
        return sum(station.bit for station in self._stations.values() if station.join)

    @cached_property
    def _is_fanned_out(self) -> bool:
        """Whether the branches part at one output, so that each gets every message."""
        last = 1 << self._before_all.bit_length() - 1
        [fork] = [station for station in self._stations.values() if station.bit == last]
        return any(
            all(
                any(to.bit & nodes or (to, by) == (self._station, wire) for to, by in followers)
                for wire, nodes in self._upstream.items()
            )
            for followers in fork.wires.values()
        )

    def _line_up(self, message: Message) -> None:
        message.state, message.gathered_in = "in line", None
        self._lines[str(message.wire)].append(message)
        if all(self._lines.values()):
            self._pair({wire: line.popleft() for wire, line in self._lines.items()}, None)
        elif message.row:
            self._backlog.spill([message])

    def _pair(self, halves: dict[str, Message], home: Flight | None) -> None:
        # A half that the store has taken out of the line belongs to no flight any more.
        parents = {half.flight: None for half in halves.values() if half in half.flight.messages}
        if home and list(parents) == [home]:
            flight = home
        else:
            flight = Flight(*parents)
            flight.origin, flight.home = self._station, home
            flight.is_new = any(half.flight.is_new for half in halves.values())
        payload: Payload = {key: self._backlog.payload(halves[w]) for w, key in self._keys.items()}
        self._deliver(Message(self._station, payload, flight))
        for half in halves.values():
            self._forget(half)
            self._backlog.finish(half, flight)

    def _drop(self, message: Message) -> None:
        self._forget(message)
        self._backlog.finish(message)

    def _forget(self, message: Message) -> None:
        if message in self._in_memory:
            del self._in_memory[message]
            self._bytes -= message.size
