"""What a person sees of a run: its nodes' lines, its progress, and how it ended."""

import os
import signal
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Self

import typer

from holdover.cli import failures, rendering
from holdover.cli.terminal import output, reporting
from holdover.model import wording
from holdover.ops.runs import launching
from holdover.ops.runs.run_outcomes import RunOutcome
from holdover.ops.runs.run_reports import Tally
from holdover.runner.engine.watcher import Watcher, labelled
from holdover.runner.process.pipes import Outlet
from holdover.scrub.scrubber import SafeText

_ERASE_LINE = "\r\x1b[K"
_FIRST_LINE_SECONDS = 5  # away from a terminal; the gaps then double, so that a log stays short
_LONGEST_GAP_SECONDS = 600


class Display(Watcher):
    owns_the_process = True

    def __init__(self) -> None:
        super().__init__()
        # The run takes over descriptor 2, so this keeps its own way to the terminal.
        self._outlet = Outlet(2, lambda: self.is_stopped())
        self._is_live = os.isatty(2) and os.environ.get("TERM") != "dumb"
        self._progress = ""
        self._began = time.monotonic()
        self._next_line = float(_FIRST_LINE_SECONDS)
        self._signal = signal.SIGTERM

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_error: object) -> None:
        self._draw("", progress="")

    def begin(self, task: int | None, address: str) -> None:
        self._began = time.monotonic()
        if task is not None:
            self._draw(f"Task {task} of {address} is running.\n")

    def show(self, node: str | None, text: SafeText) -> None:
        self._draw(wording.literal(labelled(node, text), keep="\n\t") + "\n")

    def progress(self, tallies: Mapping[str, Tally]) -> None:
        seconds = time.monotonic() - self._began
        if self._is_live:
            self._draw("", progress=_progress(seconds, tallies))
        elif seconds >= self._next_line:
            self._next_line = seconds + min(seconds, _LONGEST_GAP_SECONDS)
            self._draw(_progress(seconds, tallies) + "\n")

    def interrupted(self, number: signal.Signals) -> None:
        self._signal = number

    def _draw(self, lines: str, progress: str | None = None) -> None:
        with self._writing, suppress(OSError):  # nobody reading is no failure
            erase = _ERASE_LINE if self._progress else ""
            if progress is not None:
                width = os.get_terminal_size(self._outlet.descriptor).columns if progress else 0
                self._progress = progress[: (width or 80) - 1]
            self._outlet.write((erase + lines + self._progress).encode(errors="backslashreplace"))

    def conclude(self, outcome: RunOutcome, *, as_json: bool) -> None:
        """Print the summary, and exit as the task ended."""
        if outcome["status"] == "stopped":
            for number, stream in ((1, sys.stdout), (2, sys.stderr)):
                if not Outlet(number, is_stopped=lambda: True).has_room():
                    output.discard(stream)
        reporting.result(outcome, as_json, lambda: rendering.run_tables.summary(outcome))
        task, status, stored = outcome["task"], outcome["status"], outcome["stored_messages"]
        if status == "failed":
            message, _, details = (outcome["error"] or "The task failed.").partition("\n")
            output.error(message, details)
        if stored and status != "running":
            count = wording.count(stored, "stored message")
            output.notice(
                launching.about_stored_messages(task, count, bool(outcome["deferred_messages"]))
                if task
                else f"The sandbox is gone, and with it {count}."
            )
        if status == "failed":
            raise typer.Exit(failures.FAILED)
        if status == "stopped":
            raise typer.Exit(128 + self._signal)


def _progress(seconds: float, tallies: Mapping[str, Tally]) -> str:
    def sent(name: str, tally: Tally) -> str:
        errors = f" ({wording.count(tally.errors, 'error')})" if tally.errors else ""
        return f"{name} {tally.sent:,}{errors}"

    counts = wording.listed(map(sent, tallies, tallies.values()))
    minutes, rest = divmod(int(seconds), 60)
    return f"{minutes}:{rest:02}  sent: {counts}"
