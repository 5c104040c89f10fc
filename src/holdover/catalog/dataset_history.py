"""The rows' half of history: what each change did to a dataset, and the manifest that it replaced.

An entry keeps only the manifest from before it. The one after is the next entry's, or the
dataset's own, so a task's further loads and a compaction write no manifest here. Manifests expire
oldest first: whatever follows an entry that has one has one too.
"""

from collections.abc import Iterable
from typing import NamedTuple, TypeAlias

from holdover.db.driver import Transaction
from holdover.model.addresses import Scope

PartRow: TypeAlias = tuple[str, int, int, int]
"""A file's name, rows, bytes and checksum."""


class Tally(NamedTuple):
    """What a change did to the rows, and where they came from."""

    source: str | None = None
    inserted: int = 0
    updated: int = 0


class Entry(NamedTuple):
    """A change's work on a dataset. A task has another each time that a rival comes between."""

    dataset_id: int
    change_id: int
    node: str
    made_at: int
    source: str | None
    inserted: int
    updated: int
    deleted: int
    row_count: int
    is_undo: int
    """1 if it took a change back, and 0 again if that change was itself an undo."""
    old_manifest: str | None
    """None once it has expired or been purged."""
    old_since: int | None
    """When the old manifest came into force. None before the first load."""
    old_emptied_at: int
    id: int = 0


SEVERAL_SOURCES = "several inputs"

_SELECT = f"SELECT {', '.join(Entry._fields)} FROM dataset_history "
_LAST = "FROM dataset_history WHERE dataset_id = {} ORDER BY id DESC LIMIT 1"


def add(tx: Transaction, entry: Entry, old_parts: Iterable[PartRow]) -> None:
    """Record an entry, which keeps the files of its old manifest."""
    columns = Entry._fields[:-1]
    [(entry_id,)] = tx.rows(
        f"INSERT INTO dataset_history ({', '.join(columns)})"
        f" VALUES ({', '.join('?' * len(columns))}) RETURNING id",
        *entry[:-1],
    )
    tx.run_many(
        """
        INSERT INTO dataset_old_parts (dataset_id, entry_id, name, row_count, byte_count, checksum)
        VALUES (?, ?, ?, ?, ?, ?)
        ON CONFLICT (dataset_id, name) DO UPDATE SET entry_id = excluded.entry_id
        """,
        [(entry.dataset_id, entry_id, *part) for part in old_parts],
    )


def extend(tx: Transaction, entry: Entry, task_id: int) -> bool:
    """Add to the dataset's last entry, if that is the task's."""
    changed = tx.run(
        f"""
        UPDATE dataset_history SET made_at = ?, inserted = inserted + ?, updated = updated + ?,
            deleted = deleted + ?, row_count = ?,
            source = CASE WHEN source = ? THEN source ELSE '{SEVERAL_SOURCES}' END
        WHERE id = (SELECT id {_LAST.format("?")})
            AND change_id = (SELECT id FROM changes WHERE task_id = ?)
        """,
        entry.made_at,
        entry.inserted,
        entry.updated,
        entry.deleted,
        entry.row_count,
        entry.source,
        entry.dataset_id,
        task_id,
    )
    return bool(changed)


def last(tx: Transaction, dataset_id: int) -> Entry | None:
    return _one(tx, "WHERE dataset_id = ? ORDER BY id DESC", dataset_id)


def following(tx: Transaction, entry: Entry) -> Entry | None:
    return _one(tx, "WHERE dataset_id = ? AND id > ? ORDER BY id", entry.dataset_id, entry.id)


def first_after(tx: Transaction, dataset_id: int, time: int, change_id: int) -> Entry | None:
    """Within one millisecond, the ids of changes tell which came first."""
    later = "(made_at > ? OR made_at = ? AND change_id > ?)"
    return _one(
        tx, f"WHERE dataset_id = ? AND {later} ORDER BY id", dataset_id, time, time, change_id
    )


def _one(tx: Transaction, choice: str, *parameters: int) -> Entry | None:
    rows = tx.rows(f"{_SELECT}{choice} LIMIT 1", *parameters)
    return Entry(*rows[0]) if rows else None


def since(tx: Transaction, entry: Entry) -> list[Entry]:
    """The entry, and all of its dataset that follow it."""
    sql = _SELECT + "WHERE dataset_id = ? AND id >= ? ORDER BY id"
    return [Entry(*row) for row in tx.rows(sql, entry.dataset_id, entry.id)]


def of_change(tx: Transaction, change_id: int) -> list[Entry]:
    return [Entry(*row) for row in tx.rows(_SELECT + "WHERE change_id = ? ORDER BY id", change_id)]


def newest_changes(tx: Transaction, dataset_id: int, limit: int) -> list[int]:
    rows = tx.rows(
        "SELECT change_id FROM dataset_history WHERE dataset_id = ?"
        " GROUP BY change_id ORDER BY max(id) DESC LIMIT ?",
        dataset_id,
        limit,
    )
    return [change_id for (change_id,) in rows]


def slots_written_with(tx: Transaction, dataset_id: int) -> list[tuple[str, Scope, str]]:
    """The node, scope and name of each slot that a task set as it loaded the dataset."""
    rows = tx.rows(
        """
        SELECT DISTINCT h.node, h.scope, h.name FROM dataset_history e
        JOIN changes c ON c.id = e.change_id JOIN history h ON h.change_id = c.id
        WHERE e.dataset_id = ? AND c.task_id IS NOT NULL AND h.new_value IS NOT NULL
        """,
        dataset_id,
    )
    return sorted((node, scope, name.decode()) for node, scope, name in rows)


def loaded_by_writers(tx: Transaction, branch_id: int, after: int) -> list[tuple[str, str]]:
    """Each dataset that a later task loaded, with each node whose slots that task wrote."""
    return tx.rows(
        """
        SELECT DISTINCT e.node, h.node FROM changes c
        JOIN dataset_history e ON e.change_id = c.id JOIN history h ON h.change_id = c.id
        WHERE c.branch_id = ? AND c.id > ? AND c.task_id IS NOT NULL
        """,
        branch_id,
        after,
    )


def old_manifests(tx: Transaction, dataset_id: int) -> list[str]:
    sql = "SELECT old_manifest FROM dataset_history WHERE dataset_id = ?"
    return [text for (text,) in tx.rows(sql + " AND old_manifest IS NOT NULL", dataset_id)]


def old_parts(tx: Transaction, dataset_id: int) -> list[PartRow]:
    sql = "SELECT name, row_count, byte_count, checksum FROM dataset_old_parts WHERE dataset_id = ?"
    return tx.rows(sql, dataset_id)


def forget_unreachable_inputs(tx: Transaction, dataset_id: int) -> None:
    """After a clear or replace: forget the files taken whose rows no undo can bring back."""
    tx.run(
        """
        DELETE FROM dataset_inputs WHERE dataset_id = ? AND serial < (
            SELECT min(old_emptied_at) FROM dataset_history
            WHERE dataset_id = ? AND old_manifest IS NOT NULL)
        """,
        dataset_id,
        dataset_id,
    )


def expire(tx: Transaction, age_ms: int, limit: int) -> int:
    """Let go of the manifests replaced that long ago, but for each dataset's last change.

    A dataset that is being written, or whose branch is, waits for the next time.
    """
    due = tx.rows(
        f"""
        SELECT dataset_id, id FROM dataset_history e
        WHERE old_manifest IS NOT NULL AND made_at <= {{now}} - ? AND id < (
            SELECT min(id) FROM dataset_history WHERE dataset_id = e.dataset_id
                AND change_id = (SELECT change_id {_LAST.format("e.dataset_id")}))
        ORDER BY made_at LIMIT ?
        """,
        age_ms,
        limit,
    )
    lock = "SELECT 1 FROM datasets d JOIN branches b ON b.id = d.branch_id WHERE d.id = ? "
    newest: dict[int, int] = dict(sorted(due))
    free = [dataset_id for dataset_id in newest if tx.rows(lock + "{skip_locked}", dataset_id)]
    return sum(_let_go(tx, dataset_id, newest[dataset_id]) for dataset_id in free)


def purge(tx: Transaction, dataset_id: int) -> None:
    """Keep nothing to go back to. The entries stay, so that no undo takes back half a change."""
    if entry := last(tx, dataset_id):
        _let_go(tx, dataset_id, entry.id)
    tx.run("UPDATE dataset_history SET source = NULL WHERE dataset_id = ?", dataset_id)


def _let_go(tx: Transaction, dataset_id: int, up_to: int) -> int:
    tx.run(
        "DELETE FROM dataset_old_parts WHERE dataset_id = ? AND entry_id <= ?", dataset_id, up_to
    )
    return tx.run(
        "UPDATE dataset_history SET old_manifest = NULL"
        " WHERE dataset_id = ? AND id <= ? AND old_manifest IS NOT NULL",
        dataset_id,
        up_to,
    )
