"""Python services: a plain function or a generator, in a thread of its own."""

import asyncio
import inspect
import itertools
import time
from collections.abc import Callable, Generator
from contextlib import closing
from typing import Any

from holdover.model import wording
from holdover.runner import payloads, threads
from holdover.runner.backlog import Backlog
from holdover.runner.context import Abort, Context, Interrupted, Output, Terminated
from holdover.runner.node import Node, NodeError
from holdover.runner.store_calls import Call
from holdover.runner.streams import Stream

NO_OUTPUT: Any = object()

FIRST_BACK_OFF = 0.1
LONGEST_BACK_OFF = 30.0
ATTEMPTS_TO_CONNECT = 8
_STEADY_SECONDS = 10  # a connection that lasted this long worked, even if it yielded nothing
_WIND_DOWN_SECONDS = 2


class Reconnect(BaseException):
    """Compute the configuration afresh and call the handler again, after a while."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds


def discard_if_async(result: object) -> bool:
    """Whether an `async` handler returned this. If so, Python will not warn that it never ran."""
    if inspect.iscoroutine(result):
        result.close()
        return True
    return inspect.isasyncgen(result)


class Service:
    def __init__(self, node: Node, handler: Callable[[Context], object], *, is_source: bool):
        self.node = node
        self.handler = handler
        self.yields = itertools.count(1)
        self.most_yields = node.run.limits.max_messages if is_source else None
        self.is_spent = False
        self.connections: set[_Connection] = set()

    def terminate(self) -> None:
        for connection in self.connections:
            connection.terminated.set()


class ServiceActivation:
    """The service's work on one message, which may take several connections."""

    def __init__(self, service: Service, stream: Stream, backlog: Backlog) -> None:
        self.service, self.stream, self.backlog = service, stream, backlog
        self._failures = 0
        self._has_connected = self.has_yielded = False

    async def __call__(self, context: Context) -> object:
        service = self.service
        if service.is_spent:
            return NO_OUTPUT
        connection = _Connection(self, context)
        service.connections.add(connection)
        try:
            output = await connection.served()
        except (Exception, Abort) as error:
            await self.stream.drained()  # what it yielded before the error still counts
            can_reconnect = connection.is_generator and service.node.run.continuous
            if not (can_reconnect and isinstance(error, ConnectionError)):
                raise
            if service.is_spent:
                return NO_OUTPUT
            raise Reconnect(self._back_off(connection, error)) from None
        finally:
            service.connections.remove(connection)
        if connection.is_dropped and not service.is_spent:
            await self.stream.drained()
            count = wording.count(service.node.run.limits.reconnect_after or 0, "message")
            service.node.log(f"Reconnecting after {count}, as simulated.")
            raise Reconnect(0)
        return output

    def _back_off(self, connection: "_Connection", error: Exception) -> float:
        if connection.has_yielded or time.monotonic() - connection.began > _STEADY_SECONDS:
            self._failures, self._has_connected = 0, True
        self._failures += 1
        # An outage is waited out, however long. A service that never connected is set up wrongly.
        if self._failures >= ATTEMPTS_TO_CONNECT and not self._has_connected:
            error.add_note(f"It did not connect in {ATTEMPTS_TO_CONNECT} attempts.")
            raise error
        seconds = min(FIRST_BACK_OFF * 2.0 ** min(self._failures - 1, 32), LONGEST_BACK_OFF)
        self.service.node.log(f"{type(error).__name__}: {error}. Reconnecting in {seconds:g} s.")
        return seconds


class _Connection:
    """One call of the handler.

    When it has to end, it still runs on to its next yield, so that the write which follows the
    last message lands. That next message is not sent, and no write after it lands.
    """

    def __init__(self, activation: ServiceActivation, context: Context) -> None:
        self._activation = activation
        self._service = activation.service
        self._context = context
        self._loop = asyncio.get_running_loop()
        self._is_cut = False
        self._written_ahead: set[tuple[str, ...]] = set()
        self._patience: asyncio.Task[None] | None = None
        self._job: asyncio.Future[Callable[[], object]] | None = None
        self.began = time.monotonic()
        self.is_generator = self.has_yielded = self.is_dropped = False
        context.terminated = self.terminated = Terminated()
        context.store = self._service.node.watched_store(self._before_store_call)

    async def served(self) -> object:
        self._job = threads.start(self._serve)
        try:
            return (await self._job)()
        except (Interrupted, asyncio.CancelledError):
            if self._service.node.run.terminated or not self.terminated:
                raise
            return NO_OUTPUT  # it was wound down
        finally:
            self._is_cut = self.is_generator
            if self._patience:
                self._patience.cancel()

    def _serve(self) -> object:
        result = self._service.handler(self._context)
        if discard_if_async(result):
            raise NodeError("Its handler is `async`. Make it a plain function or generator.")
        if not isinstance(result, Generator):
            return result
        self.is_generator = True
        with closing(result):
            for value in result:
                try:
                    self._send(value)
                except BaseException:
                    self._is_cut = True  # before its `finally` blocks can move a cursor
                    raise
        return NO_OUTPUT

    def _send(self, value: object) -> None:
        service, number = self._service, next(self._service.yields)
        most = service.most_yields
        if self.terminated.is_set() or (most is not None and number > most):
            self.terminated.set()
            raise Interrupted
        output, value = value if isinstance(value, Output) else (None, value)
        self.has_yielded = self._activation.has_yielded = True
        self._activation.stream.emit(output, payloads.pack(value, "What it yielded"))
        if number == most:
            service.is_spent = True
            for connection in list(service.connections):
                connection.wind_down()
        elif number == service.node.run.limits.reconnect_after:
            self.is_dropped = True
            self.wind_down()

    def wind_down(self) -> None:
        self.terminated.set()
        self._loop.call_soon_threadsafe(self._start_waiting)

    def _start_waiting(self) -> None:
        async def leave_it() -> None:
            await self._activation.stream.drained()
            await asyncio.sleep(_WIND_DOWN_SECONDS)
            assert self._job is not None
            self._job.cancel()  # it is blocked, waiting for a message that is not wanted

        if self._job and not self._job.done():
            self._patience = self._patience or self._loop.create_task(leave_it())

    def _before_store_call(self, call: Call) -> None:
        if call.operation == "get":
            return
        if not self.has_yielded:
            self._written_ahead.add(call[1:])
        elif self.terminated.is_set() and call[1:] in self._written_ahead:
            # This slot was written before the first message, so the write may be for the next.
            self._is_cut = True
        if self._is_cut:
            raise Interrupted
        self._activation.stream.confirm()
        if self._activation.has_yielded and call.binding == "taskTemplate":
            self._activation.backlog.note_cursor()
