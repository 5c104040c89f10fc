"""Knowing when a message, and all that came of it, is finished. Only the event loop comes here."""

from collections.abc import Callable
from typing import NamedTuple

from holdover.runner.payloads import Payload


class Flight:
    """One message from a source, with every activation that it leads to.

    Each of those holds the flight while it is queued or running, and a flight that is held holds
    its parents: the stream that yielded it, or the flights that a join made it from.
    """

    __slots__ = (
        "before_landing",
        "failed_at",
        "holds",
        "key",
        "lost",
        "on_change",
        "parents",
        "waits",
    )

    def __init__(self, *parents: "Flight", on_change: Callable[[], None] | None = None) -> None:
        self.parents = parents
        self.holds = 0
        self.lost = False
        self.on_change = on_change
        self.before_landing: list[Callable[[], None]] = []
        self.key: str | None = None
        """What ties its stored messages together."""
        self.failed_at = 0
        """The bits of the nodes that have passed one of its messages to their `on_fail`."""
        self.waits = False
        """Whether one of its messages is deferred, so that the flight will go on some day."""

    # These loop, and do not recurse, because a line of joins makes as long a line of parents.
    def hold(self) -> None:
        flights = [self]
        for flight in flights:
            flight.holds += 1
            if flight.holds == 1:
                flights += flight.parents

    def release(self) -> None:
        flights = [self]
        for flight in flights:
            if flight.lost:
                continue
            # Each of these may set off a join, which holds the flight again.
            while flight.holds == 1 and flight.before_landing:
                flight.before_landing.pop()()
            flight.holds -= 1
            if flight.on_change:
                flight.on_change()
            if not flight.holds:
                flights += flight.parents

    def lose(self) -> None:
        """Part of it will never be finished, so it never lands."""
        flights = [self]
        for flight in flights:
            if not flight.lost:
                flight.lost = True
                if flight.on_change:
                    flight.on_change()
                flights += flight.parents


class Message(NamedTuple):
    payload: Payload
    flight: Flight
    resumed: bool = False
