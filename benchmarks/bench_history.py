"""A year of hourly loads, beside five weeks of them, by when the default retention has filled."""

import random

import holdover
from benchmarks.harness import Result, medians, within

HOUR_MS = 3_600_000
ROWS, PAGE = 10_000, 100
TIMES = {
    "changes": ["made_at"],
    "datasets": ["updated_at"],
    "dataset_history": ["made_at", "old_since"],
    "tasks": ["started_at", "ended_at"],
}


class Mirror:
    """A table of steady size, into which a job upserts a page and moves its cursor."""

    def __init__(self, folder):
        folder.mkdir()
        self.folder, self.chance, self.hour = folder, random.Random(1), 0
        self.hold = holdover.open(folder / "s.db")
        self.hold.dataset("shop/orders").load(self.rows(range(ROWS)), keys="id")

    def rows(self, ids):
        return [{"id": n, "hour": self.hour, "total": self.chance.randrange(10**6)} for n in ids]

    def load(self):
        self.hour += 1
        with holdover.task("shop/sync", store=self.folder / "s.db") as ctx, ctx.transaction():
            ctx.dataset("orders").load(self.rows(self.chance.sample(range(ROWS), PAGE)))
            ctx.store.private("hour", "taskTemplate").set(self.hour)

    def live(self, weeks):
        """Gives the most bytes that it took up in any hour of the last week."""
        sizes = []
        for hours_left in reversed(range(weeks * 168)):
            self.load()
            with self.hold._session.db.write() as tx:
                for table, columns in TIMES.items():
                    earlier = ", ".join(f"{name} = {name} - {HOUR_MS}" for name in columns)
                    tx.run(f"UPDATE {table} SET {earlier}")
            if hours_left < 168:
                sizes.append(sum(path.stat().st_size for path in self.folder.rglob("*")))
        return max(sizes)


def run(scratch, quick):
    weeks = 10 if quick else 52
    young, old = Mirror(scratch / "young"), Mirror(scratch / "old")
    with young.hold, old.hold:
        small, large = young.live(5), old.live(weeks)
        early, late = medians(young.load, old.load, rounds=5, calls=10)
    after = f"after {weeks} weeks of hourly loads"
    yield Result(
        f"Disk use {after}",
        f"{large / 1e6:.1f} MB; after 5 weeks {small / 1e6:.1f} MB",
        f"{large / small:.2f}x its size",
        "at most 1.25x",
        large <= 1.25 * small,
    )
    yield within(f"A load {after}", late, "after 5 weeks", early, 1.25)
