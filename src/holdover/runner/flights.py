"""Knowing when a message, and all that came of it, is finished. Only the event loop comes here."""

from collections.abc import Callable
from typing import NamedTuple

from holdover.runner.payloads import Payload


class Flight:
    """One message from a source, with every activation that it leads to.

    Each of those holds the flight while it is queued or running, and a flight that is held holds
    its parents: the stream that yielded it, or the flights that a join made it from.
    """

    __slots__ = ("before_landing", "holds", "key", "lost", "on_change", "parents", "waits")

    def __init__(self, *parents: "Flight", on_change: Callable[[], None] | None = None) -> None:
        self.parents = parents
        self.holds = 0
        self.lost = False
        self.on_change = on_change
        self.before_landing: list[Callable[[], None]] = []
        self.key: str | None = None
        """What ties its stored messages together."""
        self.waits = False
        """Whether one of its messages is deferred, so that the flight will go on some day."""

    def hold(self) -> None:
        self.holds += 1
        if self.holds == 1:
            for parent in self.parents:
                parent.hold()

    def release(self) -> None:
        if self.lost:
            return
        # Each of these may set off a join, which holds the flight again.
        while self.holds == 1 and self.before_landing:
            self.before_landing.pop()()
        self.holds -= 1
        if self.on_change:
            self.on_change()
        if not self.holds:
            for parent in self.parents:
                parent.release()

    def lose(self) -> None:
        """Part of it will never be finished, so it never lands."""
        if not self.lost:
            self.lost = True
            if self.on_change:
                self.on_change()
            for parent in self.parents:
                parent.lose()


class Message(NamedTuple):
    payload: Payload
    flight: Flight
    resumed: bool = False
