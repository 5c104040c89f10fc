"""Running the application on a socket until a signal ends it."""

import ipaddress
import logging
import signal
import socket
from collections.abc import Callable

import uvicorn
from starlette.types import ASGIApp

from holdover.model.errors import InputError

MAX_CONNECTIONS = 1000
SHUTDOWN_SECONDS = 5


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
    return listener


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
