"""What each worker has tried and has had confirmed, in memory that outlives its process."""

from contextlib import contextmanager


class BrokenPromiseError(Exception):
    pass


def require(condition, promise, *evidence):
    if not condition:
        raise BrokenPromiseError(f"{promise}: {evidence}")


class Tally:
    """One workload's counters. Each has one writer, so no kill can leave a lock held."""

    def __init__(self, processes, workers):
        self.tried = processes.RawArray("q", workers)
        self.confirmed = processes.RawArray("q", workers)
        self.last_confirmed = processes.RawArray("q", workers)

    @contextmanager
    def attempt(self, worker):
        """Gives a stamp that is greater than the worker's earlier ones."""
        self.tried[worker] += 1
        yield self.tried[worker]
        self.last_confirmed[worker] = self.tried[worker]
        self.confirmed[worker] += 1

    def require_stamp(self, worker, stored):
        """The stored stamp is the last confirmed one, or a later one that a kill left in doubt."""
        least, most = self.last_confirmed[worker], self.tried[worker]
        require(least <= (stored or 0) <= most, "a confirmed write is kept", least, stored, most)

    def require_count(self, worker, stored):
        least, most = self.confirmed[worker], self.tried[worker]
        require(least <= (stored or 0) <= most, "each write counts once", least, stored, most)
