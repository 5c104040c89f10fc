"""Measuring side by side. Each `bench_*.py` has `run(scratch, quick)`, which yields results."""

import os
import statistics
import subprocess
import sys
import sysconfig
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

HOLDOVER = str(Path(sysconfig.get_path("scripts")) / "holdover")


class Result(NamedTuple):
    work: str
    measured: str
    verdict: str = ""
    target: str = ""
    met: bool | None = None


def duration(seconds: float) -> str:
    for unit, scale in (("s", 1), ("ms", 1e3)):
        if seconds * scale >= 1:
            return f"{seconds * scale:.3g} {unit}"
    return f"{seconds * 1e6:.3g} µs"


def faster(work: str, ours: float, peer: str, theirs: float, target: float | None) -> Result:
    """A target of being `target` times as fast as a peer. With None, it is only reported."""
    ratio = theirs / ours
    measured = f"{duration(ours)}; {peer} {duration(theirs)}"
    if target is None:
        return Result(work, measured, f"{ratio:.2f}x as fast")
    return Result(work, measured, f"{ratio:.2f}x as fast", f"at least {target:g}x", ratio >= target)


def within(work: str, ours: float, baseline: str, theirs: float, target: float) -> Result:
    """A target of taking at most `target` times a baseline's time."""
    ratio = ours / theirs
    measured = f"{duration(ours)}; {baseline} {duration(theirs)}"
    return Result(work, measured, f"{ratio:.2f}x its time", f"at most {target:g}x", ratio <= target)


def medians(*contenders: Callable[[], object], rounds: int, calls: int = 1) -> list[float]:
    """Seconds a call for each. They take turns, so that drift in the machine hits all alike."""
    samples: list[list[float]] = [[] for _ in contenders]
    for _ in range(rounds + 1):
        for contender, taken in zip(contenders, samples, strict=True):
            began = time.perf_counter()
            for _ in range(calls):
                contender()
            taken.append((time.perf_counter() - began) / calls)
    return [statistics.median(taken[1:]) for taken in samples]  # the first round warms up


def process(*command: object, cwd: Path | None = None) -> Callable[[], object]:
    """A whole process, as a contender. It has to succeed."""
    words = list(map(str, command))
    return lambda: subprocess.run(words, cwd=cwd, check=True, capture_output=True)


def peak_megabytes(command: Sequence[object], cwd: Path | None = None) -> float:
    """The most memory that a process held, measured from a small parent that adds little."""
    parent = (
        "import resource, subprocess, sys;"
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    done = process(sys.executable, "-c", parent, *command, cwd=cwd)()
    return int(done.stdout) * (1 if sys.platform == "darwin" else 1024) / 1e6


def isolate(scratch: Path) -> None:
    """Keep the user's own store out of it, and the peers off the network."""
    os.environ.pop("HOLDOVER_KEY", None)
    os.environ.update(
        HOLDOVER_STORE=str(scratch / "store.db"),
        XDG_CONFIG_HOME=str(scratch / "config"),
        XDG_DATA_HOME=str(scratch / "data"),
        DLT_DATA_DIR=str(scratch / "dlt"),
        DO_NOT_TRACK="1",
        MELTANO_SEND_ANONYMOUS_USAGE_STATS="false",
        MELTANO_DISABLE_TRACKING="true",
        MELTANO_CLI_DISABLE_VERSION_CHECK="true",
        PREFECT_SERVER_ANALYTICS_ENABLED="false",
        RUNTIME__DLTHUB_TELEMETRY="false",
    )
