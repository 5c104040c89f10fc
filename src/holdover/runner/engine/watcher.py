"""Who hears about a run while it lasts."""

import signal
import sys
import threading
from collections.abc import Callable, Mapping

from holdover.ops.runs.run_reports import Tally
from holdover.scrub.scrubber import SafeText


class Watcher:
    """By default, what nodes print goes to standard error. Any thread may call `show`."""

    owns_the_process = False
    """Whether the run is all that the process does, so that whatever is written is the run's."""

    def __init__(self) -> None:
        self._stream = sys.stderr
        self._writing = threading.Lock()
        self.is_stopped: Callable[[], bool] = lambda: False
        """Once so, output that nobody reads is not to hold the run up."""

    def begin(self, task: int | None, address: str) -> None:
        """The task has started. In a sandbox it has no id."""

    def show(self, node: str | None, text: SafeText) -> None:
        """One or more lines from a node, or from none that is known."""
        with self._writing:
            print(labelled(node, text), file=self._stream, flush=True)

    def progress(self, tallies: Mapping[str, Tally]) -> None:
        """Called several times a second."""

    def interrupted(self, number: signal.Signals) -> None:
        """A signal has stopped the task, which is now closed. It goes on to the program."""
        signal.raise_signal(number)


def labelled(node: str | None, text: str) -> str:
    label = f"{node} | " if node else ""
    return "\n".join(label + line.removesuffix("\r") for line in text.split("\n"))
