"""Catching what node code prints, so that it is scrubbed and stays out of standard output."""

import atexit
import io
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple, TextIO

from holdover.model import files
from holdover.scrub.scrubber import Scrubber

_LONGEST_LINE = files.MIB
_OUR_THREADS = ("holdover-", "asyncio-", "waitpid-")
_STREAMS = ("stdout", "stderr")


class Lines:
    """Gathers writes into lines, because a secret may be split across several."""

    def __init__(self, show: Callable[[str], None], scrubber: Scrubber) -> None:
        self._show = show
        self._scrubber = scrubber
        self._unfinished: dict[int, bytearray] = {}  # by thread
        self._is_closed = False

    def write(self, data: bytes) -> None:
        if self._is_closed:
            return
        thread = threading.get_ident()
        rest = self._unfinished.pop(thread, bytearray())
        rest += data
        if b"\n" in data:
            whole, _, rest = rest.rpartition(b"\n")
            self._show(_text(whole))
        if len(rest) > _LONGEST_LINE:
            # The second half stays, since it may end with the start of a secret.
            scrubbed = self._scrubber.text(_text(rest))
            self._show(scrubbed[: len(scrubbed) // 2])
            rest = bytearray(scrubbed[len(scrubbed) // 2 :].encode())
        if rest:
            self._unfinished[thread] = rest

    def close(self) -> None:
        self._is_closed = True
        while self._unfinished:
            self._show(_text(self._unfinished.popitem()[1]))


def _text(data: bytes | bytearray) -> str:
    return data.decode(errors="replace")


speaker: ContextVar[Lines | None] = ContextVar("speaker", default=None)
"""Where the printing of the present thread or asyncio task goes."""


class _Listener(NamedTuple):
    """A run of this process, or one that has left threads behind."""

    scrubber: Scrubber
    bystanders: set[threading.Thread]  # those that were there before it
    is_quiet: Callable[[], bool]


_listeners: list[_Listener] = []
_changing = threading.Lock()


class _Router(io.RawIOBase):
    name = "<holdover>"

    def __init__(self, original: TextIO) -> None:
        self.original = original

    def write(self, data: Any) -> int:
        if lines := speaker.get():
            lines.write(bytes(data))
        elif self.original:  # the program that called `run`, or a thread that a node started
            text = _text(bytes(data))
            for listener in _listeners:
                if threading.current_thread() not in listener.bystanders:
                    text = listener.scrubber.text(text)
            self.original.write(text)
            self.original.flush()
        return len(data)

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self.original.fileno()

    def isatty(self) -> bool:
        return speaker.get() is None and bool(self.original) and self.original.isatty()


def _router(name: str) -> _Router | None:
    buffer = getattr(getattr(sys, name), "buffer", None)
    return buffer if isinstance(buffer, _Router) else None


def _routed(original: TextIO) -> TextIO:
    return io.TextIOWrapper(_Router(original), "utf-8", "backslashreplace", write_through=True)


def exit_hooks(scrubber: Scrubber) -> None:
    """Catch what node code's `atexit` hooks print. Call it after them: the newest runs first."""

    @atexit.register
    def route() -> None:
        _listeners.append(_Listener(scrubber, set(), lambda: False))
        sys.stdout = sys.stderr = _routed(sys.stderr)


@contextmanager
def python_streams(scrubber: Scrubber, has_ended: Callable[[], bool]) -> Iterator[None]:
    """Route `sys.stdout` and `sys.stderr`. That goes on afterwards if node code still runs."""
    before = set(threading.enumerate())

    def is_quiet() -> bool:
        started = set(threading.enumerate()) - before
        return has_ended() and all(thread.name.startswith(_OUR_THREADS) for thread in started)

    with _changing:
        _listeners.append(_Listener(scrubber, before, is_quiet))
        for name in _STREAMS:
            if not _router(name):
                setattr(sys, name, _routed(getattr(sys, name)))
    try:
        yield
    finally:
        with _changing:
            _listeners[:] = [listener for listener in _listeners if not listener.is_quiet()]
            for name in _STREAMS:
                if not _listeners and (ours := _router(name)):
                    setattr(sys, name, ours.original)


@contextmanager
def descriptors(lines: Lines) -> Iterator[None]:
    """Catch what child processes and C libraries write. Only for a process that is all ours."""
    reading, writing = os.pipe()

    def relay() -> None:
        with os.fdopen(reading, "rb", buffering=0) as pipe:
            while chunk := pipe.read(1 << 16):
                lines.write(chunk)

    reader = threading.Thread(target=relay, name="holdover-output", daemon=True)
    reader.start()
    originals = {number: os.dup(number) for number in (1, 2)}
    for number in originals:
        os.dup2(writing, number)
    os.close(writing)
    try:
        yield
    finally:
        for stream in filter(None, (sys.__stdout__, sys.__stderr__)):
            stream.flush()
        for number, original in originals.items():
            os.dup2(original, number)
            os.close(original)
        reader.join(1)  # a child that lives on keeps the pipe open
        lines.close()
