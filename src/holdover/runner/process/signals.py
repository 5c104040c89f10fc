"""Taking over signals for a while."""

import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager


@contextmanager
def handled(names: Iterable[str], handler: Callable[[int, object], None]) -> Iterator[set[int]]:
    """Those that this system has and does not ignore, as under nohup. Only the main thread can."""
    is_main = threading.current_thread() is threading.main_thread()
    wanted = [getattr(signal, name) for name in names if is_main and hasattr(signal, name)]
    previous = {
        number: signal.signal(number, handler)
        for number in wanted
        if signal.getsignal(number) not in (signal.SIG_IGN, None)
    }
    try:
        yield set(previous)
    finally:
        for number, earlier in previous.items():
            signal.signal(number, earlier)


def exiting_tidily() -> AbstractContextManager[object]:
    """If told to stop, exit by unwinding, as on Ctrl-C, so that drafts are deleted on the way."""
    return handled(("SIGTERM", "SIGHUP"), lambda number, _: sys.exit(128 + number))
