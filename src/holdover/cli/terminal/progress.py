"""A line on the terminal that says what long work is doing, and goes when it is done."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from holdover.cli.invocation import session

_QUIET_SECONDS = 0.7  # quick work shows nothing, and does not pay for importing Rich
_FRAME_SECONDS = 0.1


@contextmanager
def shown(step: str, *, enabled: bool = True) -> Iterator[Callable[[str], None]]:
    """Gives the function that announces each later step."""
    done = threading.Event()

    def announce(text: str) -> None:
        nonlocal step
        step = text

    drawing = threading.Thread(target=_draw, args=(lambda: step, done), daemon=True)
    notify, held = session().notify, list[str]()
    if enabled and sys.stderr.isatty():
        session().notify = held.append  # a notice would land in the middle of the line
        drawing.start()
    try:
        yield announce
    finally:
        done.set()
        if drawing.is_alive():
            drawing.join()
        session().notify = notify
        for notice in held:
            notify(notice)


def _draw(step: Callable[[], str], done: threading.Event) -> None:
    began = time.monotonic()
    if done.wait(_QUIET_SECONDS):
        return
    from rich.live import Live
    from rich.spinner import Spinner

    from holdover.cli.rendering import tables

    spinner = Spinner("dots")
    with Live(
        spinner,
        console=tables.console(stderr=True),
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    ) as live:
        while not done.wait(_FRAME_SECONDS):
            spinner.update(text=tables.text(f"{step()} ({time.monotonic() - began:.0f} s)"))
            live.refresh()
