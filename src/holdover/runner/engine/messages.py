"""The messages of a run, and which came of which. Only the event loop changes them."""

import itertools
import time
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Literal, TypeAlias

from holdover.runner.engine import payloads
from holdover.runner.engine.payloads import Payload

if TYPE_CHECKING:
    from holdover.runner.engine.delivery import Turn
    from holdover.runner.engine.node_runners import Station

State: TypeAlias = Literal["queued", "running", "at a join", "in line", "lost"]
"""At a join, a message waits for the rest of its flight, or else in line for any partner."""

_KEY_DEPTH = 8

# From the clock, so that stored flights keep their order from one process to the next.
next_number = itertools.count(time.time_ns()).__next__


class Flight:
    """What enters a run as one message, with all that it turns into on its way through the nodes.

    Flights form a tree. A generator's activation makes a *series*, whose children are the flights
    of what it yields, in order. A pair at a join is a child of the flights of both its halves.
    A message that is queued or running holds its flight, and a flight that is held holds its
    parents. A flight that nothing holds has landed.
    """

    is_lost = is_series = is_new = is_replayed = has_yields = False
    is_deferred = False
    """Whether one of its messages is deferred, so that the flight will go on some day."""
    maker: "Message | None" = None
    """Of a series: the message that the generator is working on."""
    origin: "Station | None" = None
    """The source, generator or join at which it began."""
    home: "Flight | None" = None
    """The flight that it carries on, if it is the first thing that a generator made of that."""
    failed_at: frozenset[str] = frozenset()
    """The nodes that have passed one of its messages to their `on_fail`."""
    reached = 0
    """The bits of the nodes that have worked on it."""
    on_change: Callable[[], None] | None = None
    holds = 0
    _key = ""

    def __init__(self, *parents: "Flight", key: str = "") -> None:
        self.parents = parents
        self.number = next_number()
        """When it entered the run."""
        self.messages: list[Message] = []
        """Those that are not finished, but for any that the store has taken off a join."""
        self.children: dict[Flight, None] = {}
        self.before_landing: list[Callable[[], None]] = []
        self.path: tuple[int, ...] = (self.number,)
        """Sorts flights by their source's message, then by each generator's on the way."""
        if len(parents) == 1:
            self.path = parents[0].path + self.path if parents[0].is_series else parents[0].path
            self.is_new = parents[0].is_new
        elif parents:
            self.path = max(parent.path for parent in parents)
            self.is_new = any(parent.is_new for parent in parents)
        if key:
            self._key, self.path = key, tuple(int(part, 16) for part in key.split("."))

    @property
    def key(self) -> str:
        """What ties its stored messages together. Keys sort as paths do."""
        numbers = (*self.path[:_KEY_DEPTH], self.number)
        self._key = self._key or ".".join(f"{number:x}" for number in numbers)
        return self._key

    # These loop, and do not recurse, because a line of joins makes as long a line of parents.
    def hold(self) -> None:
        flights = [self]
        for flight in flights:
            flight.holds += 1
            if flight.holds == 1:
                for parent in flight.parents:
                    parent.children[flight] = None
                    flights.append(parent)

    def release(self) -> None:
        flights = [self]
        for flight in flights:
            if flight.is_lost:
                continue
            # Each of these may set off a join, which holds the flight again.
            while flight.holds == 1 and flight.before_landing:
                flight.before_landing.pop()()
            flight.holds -= 1
            if not flight.holds:
                flight.prune()
                flights += flight.parents
            if flight.on_change:
                flight.on_change()

    def prune(self) -> None:
        """Leave the tree if nothing is left of it."""
        flights = [self]
        for flight in flights:
            if not (flight.holds or flight.messages or flight.children):
                for parent in flight.parents:
                    parent.children.pop(flight, None)
                    if not parent.holds:
                        flights.append(parent)

    def lose(self) -> None:
        """Part of it will never be finished, so it never lands."""
        flights = [self]
        for flight in flights:
            if not flight.is_lost:
                flight.is_lost = True
                if flight.on_change:
                    flight.on_change()
                flights += flight.parents

    def family(self, includes: Callable[["Flight"], bool]) -> Iterator["Flight"]:
        """This flight and those that come of it, the latest first, down to any not included."""
        flights, joined = [self], set()
        while flights:
            flight = flights.pop()
            if flight not in joined and includes(flight):
                yield flight
                flights += flight.children
                if len(flight.parents) > 1:
                    joined.add(flight)


class Message:
    """One input of one node."""

    state: State = "queued"
    turn: "Turn | None" = None
    """From the start of its activation."""
    resumed = False
    row = 0
    """Its id, if it is stored."""
    stored_as: object = None
    """How that row describes it."""
    is_kept = False
    """Whether that row would outlive the task."""
    gathered_in: Flight | None = None
    """At a join: the flight whose other messages it waits for."""
    is_endless = False
    """Whether a generator has worked on it for so long that nothing waits for the end."""

    def __init__(
        self, station: "Station", payload: "Payload | None", flight: Flight, wire: str | None = None
    ) -> None:
        self.station = station
        self.payload = payload
        """None while only the store has it."""
        self.size = 0 if payload is None else payloads.size(payload)
        self.flight = flight
        self.wire = wire
        """The input of a join that it came by."""
        flight.messages.append(self)

    def lose(self) -> None:
        self.state = "lost"
        self.flight.lose()

    def leave_flight(self) -> None:
        self.flight.messages.remove(self)
        self.flight.prune()
