"""`holdover exec`: any program, run as one node in a task of its own."""

import os
import signal
import subprocess
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from holdover.model import addresses
from holdover.model.errors import InputError, StoreError
from holdover.model.records import Status
from holdover.ops import node_environment, starting
from holdover.ops.active_task import ActiveTask
from holdover.ops.secrets import Declared
from holdover.ops.session import Session

_POLL_SECONDS = 0.2
_GRACE_SECONDS = 10
_STOPPING = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT")
_FORWARDED = (*_STOPPING, "SIGUSR1", "SIGUSR2")
_TYPED_AT_TERMINAL = ("SIGINT", "SIGQUIT")


def exec_program(
    session: Session,
    address: str,
    command: Sequence[str],
    *,
    version: str | None = None,
    secrets: Declared = (),
    exclusive: bool = False,
    wait: float = 0,
) -> int:
    """Run a command as a node in a new task, and return its exit code."""
    target = addresses.parse_node(address)
    if not command or isinstance(command, str):
        raise InputError("There is no command to run.", "Give the program and its arguments.")
    with starting.start(
        session,
        target,
        origin="exec",
        version=version,
        extra_secrets=secrets,
        exclusive=exclusive,
        wait=wait,
    ) as task:
        environment = node_environment.for_child(task, str(target.node))
        try:
            child = subprocess.Popen(command, env=environment, close_fds=False)
        except OSError as error:
            raise InputError(
                f"Cannot run {command[0]}: {error.strerror}.", "Check its path and permissions."
            ) from None
        with _forwarding_signals(child) as received, _ending_on_stop(task, child):
            code = child.wait()
        code = code if code >= 0 else 128 - code  # as a shell reports death by a signal
        stopped = any(name in _STOPPING for name in received)
        status: Status = "stopped" if stopped else "failed" if code else "successful"
        task.finish(status, f"{command[0]} exited with {code}." if status == "failed" else None)
    if task.kept_nothing():
        session.notify(
            "This run wrote only task slots, which will be forgotten with it. "
            "To keep a value for the next run, add --binding taskTemplate."
        )
    return code


@contextmanager
def _forwarding_signals(child: subprocess.Popen[bytes]) -> Iterator[list[str]]:
    received: list[str] = []

    def forward(number: int, _frame: object) -> None:
        received.append(signal.Signals(number).name)
        # The terminal has already sent these to the child, which must not get them twice.
        if not (received[-1] in _TYPED_AT_TERMINAL and _owns_terminal()):
            child.send_signal(number)

    wanted = [getattr(signal, name) for name in _FORWARDED if hasattr(signal, name)]
    if threading.current_thread() is not threading.main_thread():
        wanted = []
    previous = {
        number: signal.signal(number, forward)
        for number in wanted
        if signal.getsignal(number) is not signal.SIG_IGN  # as under nohup
    }
    try:
        yield received
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


def _owns_terminal() -> bool:
    if os.name == "nt":
        return True
    with suppress(OSError), Path("/dev/tty").open("rb", buffering=0) as terminal:
        return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    return False


@contextmanager
def _ending_on_stop(task: ActiveTask, child: subprocess.Popen[bytes]) -> Iterator[None]:
    exited = threading.Event()

    def watch() -> None:
        while not exited.wait(_POLL_SECONDS):
            with suppress(StoreError):
                if task.is_over():
                    child.terminate()
                    if not exited.wait(_GRACE_SECONDS):
                        child.kill()

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        exited.set()
        watcher.join()
