"""Slot reads and durable writes on PostgreSQL, beside bare psycopg, on a cluster of its own."""

import itertools
import json
import logging
import multiprocessing
import os
import time
from contextlib import contextmanager

import psycopg

import holdover
from benchmarks.harness import Result, duration, medians, within
from tests.postgres_cluster import Cluster, find_programs

VALUES = {
    "an integer": lambda n: n,
    "a small object": lambda n: {"uid": n, "folder": "INBOX", "seen": [n, n + 1], "at": f"t{n}"},
    "a 60 KB string": lambda n: f"{n:08}" * 7500,
}


@contextmanager
def holdover_calls(url, name, values):
    with holdover.task(f"bench/{name}", store=url) as ctx:
        slot, upcoming = ctx.store.private("cursor", "taskTemplate"), itertools.cycle(values)
        slot.set(values[0])
        yield {"get": lambda: slot.get(), "set": lambda: slot.set(next(upcoming))}


@contextmanager
def bare_calls(url, name, values):
    """The least that psycopg can do: one cursor, prepared statements, and JSON made beforehand."""
    upcoming = itertools.cycle([json.dumps(value, separators=(",", ":")) for value in values])
    with psycopg.connect(url, autocommit=True, prepare_threshold=0) as connection:
        run = connection.cursor().execute
        run("INSERT INTO bare VALUES (%s, %s) ON CONFLICT DO NOTHING", (name, next(upcoming)))
        yield {
            "get": lambda: run("SELECT value FROM bare WHERE name = %s", (name,)).fetchone(),
            "set": lambda: run(
                "UPDATE bare SET value = %s WHERE name = %s", (next(upcoming), name)
            ),
        }


def worker(calls_of, url, number, verb, seconds, barrier, counts):
    logging.disable()
    with calls_of(url, f"process{number}", range(7)) as calls:
        call, count = calls[verb], 0
        barrier.wait(120)
        end = time.perf_counter() + seconds
        while time.perf_counter() < end:
            call()
            count += 1
        counts.put(count)
        barrier.wait(120)  # so that nobody is measured beside another's ending


def throughput(calls_of, url, verb, processes, seconds):
    """Calls a second from all the processes together. Each has its own task and its own name."""
    context = multiprocessing.get_context("spawn")
    barrier, counts = context.Barrier(processes), context.Queue()
    workers = [
        context.Process(target=worker, args=(calls_of, url, n, verb, seconds, barrier, counts))
        for n in range(processes)
    ]
    for process in workers:
        process.start()
    total = sum(counts.get(timeout=180) for _ in workers)
    for process in workers:
        process.join()
    return total / seconds


def single_calls(url, rounds):
    for number, (shape, make) in enumerate(VALUES.items()):
        arguments = url, f"shape{number}", [make(n) for n in range(7)]
        with holdover_calls(*arguments) as ours, bare_calls(*arguments) as theirs:
            for verb, calls in (("get", 200), ("set", 50)):
                mine, bare = medians(ours[verb], theirs[verb], rounds=rounds, calls=calls)
                yield within(f"PostgreSQL `slot.{verb}()`, {shape}", mine, "psycopg", bare, 1.5)


def whole_task(url):
    with holdover.task("bench/whole", store=url) as ctx:
        ctx.store.private("cursor", "taskTemplate").increment()


def run(scratch, quick):
    if not find_programs():
        yield Result("PostgreSQL", "not measured: no server is installed")
        return
    scratch.chmod(0o711)  # under root, the server runs as another user
    with Cluster(scratch) as cluster:  # with PostgreSQL's own durability: fsync is on
        os.environ["PGPASSWORD"], url = cluster.password, cluster.url()
        with cluster.connect("holdover") as connection:
            connection.execute("CREATE TABLE public.bare (name TEXT PRIMARY KEY, value TEXT)")
        yield from single_calls(url, rounds=11 if quick else 51)
        [taken] = medians(lambda: whole_task(url), rounds=5 if quick else 21)
        yield Result("PostgreSQL: connect, start a task, increment and end", duration(taken))
        for verb, processes in itertools.product(("get", "set"), (1, 4, 16)):
            ours, bare = (
                throughput(calls_of, url, verb, processes, seconds=0.5 if quick else 4)
                for calls_of in (holdover_calls, bare_calls)
            )
            yield Result(
                f"PostgreSQL `slot.{verb}()`, {processes} at once",
                f"{ours:,.0f} a second; psycopg {bare:,.0f}",
                f"{ours / bare:.2f}x as many",
            )
