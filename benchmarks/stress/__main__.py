"""Mix every kind of change in many processes, kill them at random, and audit the store."""

import argparse
import logging
import multiprocessing
import os
import random
import signal
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import holdover
from benchmarks import harness
from benchmarks.stress.tally import Tally, require
from benchmarks.stress.worker import IDLE, work
from benchmarks.stress.workloads import WORKLOADS

STALL_SECONDS = 120


class Crew:
    def __init__(self, folder, size, seed):
        self.processes = multiprocessing.get_context("forkserver")
        self.workloads = [kind(folder, Tally(self.processes, size)) for kind in WORKLOADS]
        self.doing = self.processes.RawArray("b", [IDLE] * size)
        self.chance = random.Random(seed)
        self.workers = {}

    def start(self, worker):
        self.doing[worker] = IDLE
        arguments = (worker, self.workloads, self.doing, self.chance.random())
        self.workers[worker] = self.processes.Process(target=work, args=arguments, daemon=True)
        self.workers[worker].start()

    def kill(self, worker):
        """Returns what the worker was doing."""
        process = self.workers.pop(worker)
        process.kill()
        process.join()
        require(process.exitcode == -signal.SIGKILL, "no worker fails", process.exitcode)
        return self.doing[worker]

    def confirmed(self):
        return {each.template: sum(each.tally.confirmed) for each in self.workloads}

    def wait_until(self, condition):
        deadline = time.monotonic() + STALL_SECONDS
        while not condition():
            require(all(p.is_alive() for p in self.workers.values()), "no worker fails")
            require(time.monotonic() < deadline, "no lock is stuck", list(self.doing))
            time.sleep(0.002)

    def kill_one_at_work(self):
        """Paced by progress, not by the clock, so that a slow machine gets as much done."""
        goal = sum(self.confirmed().values()) + self.chance.randint(1, 12)
        self.wait_until(lambda: sum(self.confirmed().values()) >= goal)
        time.sleep(self.chance.uniform(0, 0.02))
        while not (busy := [worker for worker, kind in enumerate(self.doing) if kind != IDLE]):
            self.wait_until(lambda: set(self.doing) != {IDLE})
        worker = self.chance.choice(busy)
        kind = self.kill(worker)
        self.start(worker)
        return kind


def stress(folder, size, kills, seed):
    crew = Crew(folder, size, seed)
    with holdover.open() as hold:
        for workload in crew.workloads:
            workload.prepare(hold)
            workload.act(hold, 0, crew.chance)
    # A fresh process each time would spend most of its short life on imports.
    crew.processes.set_forkserver_preload([name for name in sys.modules if "holdover" in name])
    for worker in range(size):
        crew.start(worker)
    hit = Counter(crew.kill_one_at_work() for _ in range(kills))
    hit.update(map(crew.kill, range(size)))

    with holdover.open() as hold:
        for workload in crew.workloads:
            for worker in range(size):
                workload.audit(hold, worker)
            workload.act(hold, 0, crew.chance)
        require(hold.check()["ok"], "check finds no damage", hold.check())
        for workload in crew.workloads:
            hold.clear(workload.template)  # raises if a dead task still holds the lock
    print("| Work | Confirmed | Killed in it |\n|---|---|---|")
    for kind, (name, count) in enumerate(crew.confirmed().items()):
        print(f"| {name} | {count:,} | {hit[kind]:,} |")
    print(f"\nEvery promise held under {hit.total():,} kills.")


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.stress", description=__doc__)
    parser.add_argument("--processes", type=int, default=8)
    parser.add_argument("--kills", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--store", help="an empty store to use; by default a temporary file")
    arguments = parser.parse_args()
    logging.getLogger("holdover").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as folder:
        harness.isolate(Path(folder))
        if arguments.store:
            os.environ["HOLDOVER_STORE"] = arguments.store
        stress(Path(folder), arguments.processes, arguments.kills, arguments.seed)


if __name__ == "__main__":
    main()
