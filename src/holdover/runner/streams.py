"""Messages from a thread into the event loop, and the thread's waits for them to be finished."""

import asyncio
import threading
from collections import deque
from collections.abc import Callable
from queue import SimpleQueue
from typing import NamedTuple, TypeAlias

from holdover.model import files
from holdover.runner.context import Interrupted
from holdover.runner.flights import Flight
from holdover.runner.payloads import Payload

Send: TypeAlias = Callable[[str | None, Payload, Flight], None]

# After each batch, a stream waits until few enough of its messages are unfinished.
_BATCH = 128
_BATCH_BYTES = 8 * files.MIB


class _Wait(NamedTuple):
    most_unfinished: int
    then: Callable[[], None] | None


class Stream:
    """Made on the event loop. `emit` and `confirm` are for other threads."""

    def __init__(self, parent: Flight, send: Send, store_waiting: Callable[[], None]) -> None:
        self._flight = Flight(parent, on_change=self._look)
        self._send = send
        self._store_waiting = store_waiting
        self._loop = asyncio.get_running_loop()
        self._outbox: deque[tuple[str | None, Payload] | _Wait] = deque()
        self._is_announced = self._is_closed = self._is_unconfirmed = False
        self._count = self._bytes = 0
        self._turn = threading.Lock()
        self._wait: _Wait | None = None
        self._answers: SimpleQueue[BaseException | None] = SimpleQueue()
        self._changed: asyncio.Event | None = None

    def emit(self, output: str | None, payload: Payload) -> None:
        with self._turn:
            self._is_unconfirmed = True
            self._post((output, payload))
            self._count += 1
            self._bytes += len(payload) if isinstance(payload, str) else 0
            if self._count == _BATCH or self._bytes > _BATCH_BYTES:
                allowed, self._count, self._bytes = self._count, 0, 0
                self._await(_Wait(allowed, None))

    def confirm(self) -> None:
        """Return once all that was emitted is finished or stored. Raise if it never will be."""
        with self._turn:
            if self._is_unconfirmed:
                self._await(_Wait(0, self._store_waiting))
                self._is_unconfirmed = False

    async def drained(self) -> None:
        """Wait until all that was emitted is finished, or some of it is lost."""
        self._flush()
        self._changed = self._changed or asyncio.Event()
        while self._flight.holds and not self._flight.lost:
            self._changed.clear()
            await self._changed.wait()

    def close(self) -> None:
        """Nothing more gets through, and no thread is left waiting."""
        self._flush()
        self._is_closed = True
        self._answers.put(Interrupted())

    def _post(self, item: tuple[str | None, Payload] | _Wait) -> None:
        if self._is_closed:
            raise Interrupted
        self._outbox.append(item)
        if not self._is_announced:
            self._is_announced = True
            try:
                self._loop.call_soon_threadsafe(self._flush)
            except RuntimeError:  # the run is over
                raise Interrupted from None

    def _await(self, wait: _Wait) -> None:
        self._post(wait)
        if error := self._answers.get():
            raise error

    def _flush(self) -> None:
        self._is_announced = False
        while self._outbox and not self._is_closed:
            item = self._outbox.popleft()
            if isinstance(item, _Wait):
                self._wait = item
                self._look()
            else:
                self._send(*item, Flight(self._flight))

    def _look(self) -> None:
        if self._changed:
            self._changed.set()
        wait, flight = self._wait, self._flight
        if wait is None or (flight.holds > wait.most_unfinished and not flight.lost):
            return
        self._wait = None
        try:
            if flight.lost:
                raise Interrupted
            if wait.then:
                wait.then()
        except (Exception, Interrupted) as error:
            self._answers.put(error)
        else:
            self._answers.put(None)
