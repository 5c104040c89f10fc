"""One `holdover` process, and the blow that it is dealt."""

import multiprocessing
import os
import pkgutil
import sys
import threading
import time
from multiprocessing.connection import wait

import holdover
from benchmarks.stress.tally import require
from holdover.__main__ import main

HANG_SECONDS = 60

_processes = multiprocessing.get_context("forkserver")
# Starting a process also collects the exit codes of the others.
_bookkeeping = threading.Lock()


def preload():
    """Imports would be most of a run. Polars stays out, since it starts threads before the fork."""
    modules = [each.name for each in pkgutil.walk_packages(holdover.__path__, "holdover.")]
    wanted = ("cli", "runner", "ops", "db", "template")
    needed = [name for name in modules if name.split(".")[1] in wanted]
    _processes.set_forkserver_preload([*needed, "platformdirs", f"{__package__}.cron"])


def _holdover(folder, arguments):
    os.environ["SIMULATION"] = str(folder)
    with (folder / "output").open("a") as output:
        os.dup2(output.fileno(), 1)
        os.dup2(output.fileno(), 2)
    sys.argv = ["holdover", *arguments]
    main()


def run(folder, arguments, strike, delay):
    """Calls `strike(process)` a while after a node has given the cue. Returns the exit code."""
    process = _processes.Process(target=_holdover, args=(folder, arguments))
    with _bookkeeping:
        process.start()
    deadline = time.monotonic() + HANG_SECONDS
    try:
        while not wait([process.sentinel], 0.002 if strike else 1):
            require(time.monotonic() < deadline, "no run hangs")
            if strike and (folder / "cue").exists():
                if not wait([process.sentinel], delay):
                    strike(process)
                (folder / "struck").touch()
                strike = None
    finally:
        if not wait([process.sentinel], 0):
            process.kill()
        with _bookkeeping:
            process.join()
    return process.exitcode
