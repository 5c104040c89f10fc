"""Running the application on a socket until a signal ends it."""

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
from starlette.types import ASGIApp

from holdover.model.errors import InputError

MAX_CONNECTIONS = 1000
SHUTDOWN_SECONDS = 5

_WANTED_FILES = 4 * MAX_CONNECTIONS
_BUSY = b"HTTP/1.1 503 Service Unavailable\r\nconnection: close\r\ncontent-length: 0\r\n\r\n"


class _Listener(socket.socket):
    """Turns clients away before they take the file descriptors that the store needs.

    uvicorn's own limit waits for a request, so it keeps any number of idle clients.
    """

    def __init__(self, plain: socket.socket) -> None:
        super().__init__(fileno=plain.detach())
        self._files = _allow_more_files()
        self._refused: deque[socket.socket] = deque()

    def accept(self) -> tuple[socket.socket, Any]:
        client, address = super().accept()
        # A new descriptor is the lowest free one, so its number says how many are in use.
        if client.fileno() < self._files * 3 // 4:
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


def listen(host: str, port: int) -> socket.socket:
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
    return _Listener(listener)


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def is_loopback(listener: socket.socket) -> bool:
    return ipaddress.ip_address(listener.getsockname()[0]).is_loopback


def run(app: ASGIApp, listener: socket.socket, on_ready: Callable[[], object]) -> None:
    """Serve until Ctrl-C or SIGTERM, then finish the calls in flight."""
    server = uvicorn.Server(
        uvicorn.Config(
            app,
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
