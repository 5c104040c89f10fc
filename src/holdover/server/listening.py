"""Running the application on a socket until a signal ends it."""

import asyncio
import ipaddress
import logging
import signal
import socket
import sys
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import uvicorn
from starlette.types import ASGIApp, Receive, Scope, Send

from holdover.model.errors import InputError

MAX_CONNECTIONS = 1000
IDLE_SECONDS = 10
SHUTDOWN_SECONDS = 5

_WANTED_FILES = 4 * MAX_CONNECTIONS
_BUSY = b"HTTP/1.1 503 Service Unavailable\r\nconnection: close\r\ncontent-length: 0\r\n\r\n"


class _IdleClients:
    """Hangs up on those whose request does not come. uvicorn times only silence after an answer."""

    def __init__(self) -> None:
        self._waiting: dict[object, tuple[socket.socket, asyncio.TimerHandle]] = {}

    def add(self, address: object, client: socket.socket) -> None:
        self._take(address)  # a closed connection may have had it
        timer = asyncio.get_running_loop().call_later(IDLE_SECONDS, self._drop, address)
        self._waiting[address] = client, timer

    def spared_by(self, app: ASGIApp) -> ASGIApp:
        """A client is not idle while the application works for it."""

        async def sparing(scope: Scope, receive: Receive, send: Send) -> None:
            client = self._take(address := scope.get("client"))
            try:
                await app(scope, receive, send)
            finally:
                if client:
                    self.add(address, client)

        return sparing

    def _take(self, address: object) -> socket.socket | None:
        client, timer = self._waiting.pop(address, (None, None))
        if timer:
            timer.cancel()
        return client

    def _drop(self, address: object) -> None:
        if client := self._take(address):
            with suppress(OSError):
                client.shutdown(socket.SHUT_RD)  # uvicorn sends what is left, and closes it


class Listener(socket.socket):
    """Turns clients away before they take the file descriptors that the store needs.

    uvicorn's own limit waits for a request, so it keeps any number of idle clients.
    """

    def __init__(self, plain: socket.socket) -> None:
        super().__init__(fileno=plain.detach())
        self._files = _allow_more_files()
        self._refused: deque[socket.socket] = deque()
        self.idle = _IdleClients()

    def accept(self) -> tuple[socket.socket, Any]:
        client, address = super().accept()
        # A new descriptor is the lowest free one, so its number says how many are in use.
        if client.fileno() < self._files * 3 // 4:
            self.idle.add(address[:2], client)
            return client, address
        with suppress(OSError):
            client.send(_BUSY)
            client.shutdown(socket.SHUT_WR)
        # Closed at once, it would fail a client that is still sending, before that reads why.
        self._refused.append(client)
        if len(self._refused) > self._files // 16:
            self._refused.popleft().close()
        raise BlockingIOError


def _allow_more_files() -> int:
    """Raise the limit on open files as far as is wanted and allowed, and return that."""
    if sys.platform == "win32":
        return sys.maxsize
    import resource

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    files = _WANTED_FILES if hard == resource.RLIM_INFINITY else min(hard, _WANTED_FILES)
    if 0 <= soft < files:
        resource.setrlimit(resource.RLIMIT_NOFILE, (files, hard))
    return files


def listen(host: str, port: int) -> Listener:
    if not host.strip():
        raise InputError("The host is empty.", "Give an address, or leave it out for loopback.")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except (OSError, TypeError) as error:  # a TypeError if it cannot be a host's name
        reason = str(getattr(error, "strerror", error)).partition(" (while")[0]
        raise InputError(
            f"Cannot listen on port {port} of {host}: {reason}.", "Choose another --host or --port."
        ) from None
    # asyncio does this only for sockets of its own. Without it a reused connection waits 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return Listener(listener)


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def is_loopback(listener: socket.socket) -> bool:
    return ipaddress.ip_address(listener.getsockname()[0]).is_loopback


def run(app: ASGIApp, listener: Listener, on_ready: Callable[[], object]) -> None:
    """Serve until Ctrl-C or SIGTERM, then finish the calls in flight."""
    server = uvicorn.Server(
        uvicorn.Config(
            listener.idle.spared_by(app),
            loop="asyncio",  # uvloop would not call the listener's `accept`
            http="h11",  # it bounds the size of headers
            ws="none",
            log_config=None,
            log_level=logging.CRITICAL,  # its lines can quote a request
            access_log=False,
            proxy_headers=False,
            server_header=False,
            limit_concurrency=MAX_CONNECTIONS,
            timeout_graceful_shutdown=SHUTDOWN_SECONDS,
        )
    )
    # uvicorn raises the signal again once it has shut down, which must not kill the process.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: setattr(server, "should_exit", True))
    on_ready()
    server.run([listener])
