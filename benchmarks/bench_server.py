"""The server on loopback, through Requence's SDK, which needs Python 3.12."""

import itertools
import json
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from multiprocessing import get_context
from statistics import quantiles

import holdover
from benchmarks.harness import HOLDOVER, Result, duration, medians, within

CLIENTS = 32
PROCESSES = 4
VALUES = {"an integer": 41, "a 60 KB string": "x" * 60_000}


def serve_an_empty_route():
    """The same libraries and settings, with routes that read and check nothing: each has its
    answer ready."""
    from starlette.applications import Starlette
    from starlette.responses import Response
    from starlette.routing import Route

    from holdover.server import listening

    def route(index, value):
        answer = json.dumps({"value": value}).encode()

        async def empty(_request):
            return Response(answer, media_type="application/json")

        return Route(f"/{index}/node/get", empty, methods=["POST"])

    app = Starlette(routes=[route(*numbered) for numbered in enumerate(VALUES.values())])
    listener = listening.listen("127.0.0.1", 0)
    ready = partial(print, json.dumps({"url": listening.url_of(listener)}), flush=True)
    listening.run(app, listener, ready)


@contextmanager
def started(*command):
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        try:
            yield json.loads(server.stdout.readline())["url"]
        finally:
            server.kill()  # with no time to tidy up, so only confirmed writes can be counted on


def slot_of(url, task, name):
    from requence.store import Store

    return Store(url, task["signature"], str(task["task"]), "node").private(name, "taskTemplate")


def count_up(url, task, seconds, client):
    """Write a counter and read it back. Returns its last confirmed value, faults and timings."""
    from requence.store import StoreException

    slot, confirmed, errors, stale, timings = slot_of(url, task, f"client {client}"), 0, 0, 0, []
    end = time.monotonic() + seconds
    while (began := time.monotonic()) < end:
        try:
            slot.set(confirmed + 1)
            confirmed += 1
            stale += slot.get() != confirmed
        except StoreException:
            errors += 1
        timings.append(time.monotonic() - began)
    return confirmed, errors, stale, timings


def share_of_clients(url, task, seconds, process):
    with ThreadPoolExecutor(CLIENTS // PROCESSES) as threads:
        clients = range(process, CLIENTS, PROCESSES)
        results = threads.map(partial(count_up, url, task, seconds), clients)
        return list(zip(clients, results, strict=True))


def under_load(hold, task, seconds):
    with (
        started(HOLDOVER, "serve", "--port", "0", "--json") as url,
        ProcessPoolExecutor(PROCESSES, get_context("spawn")) as processes,
    ):
        shares = processes.map(partial(share_of_clients, url, task, seconds), range(PROCESSES))
        results = dict(itertools.chain(*shares))
    confirmed, errors, stale, timings = zip(*results.values(), strict=True)
    lost = sum(stale) + sum(
        hold.get("bench/node", f"client {client}") != last for client, (last, *_) in results.items()
    )
    slowest = quantiles(itertools.chain(*timings), n=100)[-1]
    return Result(
        f"{CLIENTS} SDK clients writing and reading for {seconds} s, then SIGKILL",
        f"{sum(confirmed):,} writes and as many reads; 99% of pairs within {duration(slowest)}",
        f"{sum(errors)} errors, {lost} lost",
        "0 errors, 0 lost",
        min(confirmed) > 0 and sum(errors) == lost == 0,
    )


def reads(task, rounds):
    with (
        started(HOLDOVER, "serve", "--port", "0", "--json") as url,
        started(sys.executable, "-m", __name__) as empty_url,
    ):
        for index, (shape, value) in enumerate(VALUES.items()):
            slot, ready = slot_of(url, task, shape), slot_of(f"{empty_url}/{index}", task, shape)
            slot.set(value)
            assert slot.get() == ready.get() == value
            ours, empty = medians(slot.get, ready.get, rounds=rounds, calls=20)
            baseline = "an empty route with that answer ready"
            yield within(f"A read through the SDK, {shape}", ours, baseline, empty, 1.25)


def run(scratch, quick):
    if sys.version_info < (3, 12):
        yield Result("The server", "not run: Requence's SDK needs Python 3.12")
        return
    with holdover.open() as hold:
        hold.set("bench/node", "first", 0, create=True)
        task = hold.start_task("bench")
        yield from reads(task, 21 if quick else 151)
        yield under_load(hold, task, 3 if quick else 30)


if __name__ == "__main__":
    serve_an_empty_route()
