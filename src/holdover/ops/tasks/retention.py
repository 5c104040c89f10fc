"""Dropping old tasks, history and rows. A little runs with every task and every change."""

from typing import TypedDict

from holdover.catalog import dataset_history, tasks
from holdover.db import schema
from holdover.db.driver import Transaction
from holdover.ops import config, transactions
from holdover.ops.session import Session
from holdover.ops.tasks import locking
from holdover.slots import history

_BATCH = 200  # keeps the write lock short after a long pause


class Pruned(TypedDict):
    tasks: int
    changes: int


def sweep(session: Session, tx: Transaction, task_age_ms: int | None = None) -> Pruned:
    ages = _ages_ms(session, tx)

    def age(kind: str) -> int:
        return ages[f"retention.{kind}"] if task_age_ms is None else task_age_ms

    dataset_history.expire(tx, ages["retention.datasets"], _BATCH)
    return {
        "tasks": tasks.prune(tx, temporary=True, age_ms=age("temporary"), limit=_BATCH)
        + tasks.prune(tx, temporary=False, age_ms=age("tasks"), limit=_BATCH),
        "changes": history.prune(tx, ages["retention.history"], _BATCH),
    }


def _ages_ms(session: Session, tx: Transaction) -> dict[str, int]:
    """The longest that any writer has set is the store's default, for those who set none."""
    recorded, ages = schema.all_meta(tx), {}
    for key, default in config.RETENTION_DEFAULTS.items():
        longest = recorded.get(key, default)
        ages[key] = config.duration_ms(chosen := session.settings.get(key, longest))
        if ages[key] > config.duration_ms(longest):
            schema.write_meta(tx, key, chosen)
    return ages


def prune_tasks(session: Session, *, older_than: str | None = None) -> Pruned:
    """Apply retention now. `older_than`, such as "7d", stands in for the tasks' settings."""
    from holdover.ops.datasets import garbage

    task_age_ms = None if older_than is None else config.duration_ms(older_than)
    locking.notice_deaths(session)

    def expire(tx: Transaction) -> int:
        return dataset_history.expire(tx, _ages_ms(session, tx)["retention.datasets"], _BATCH)

    while transactions.write(session, expire):
        pass
    garbage.tidy_all(session)
    total: Pruned = {"tasks": 0, "changes": 0}
    while True:
        batch = transactions.write(session, lambda tx: sweep(session, tx, task_age_ms))
        if not any(batch.values()):
            return total
        total["tasks"] += batch["tasks"]
        total["changes"] += batch["changes"]
