"""The catalog's row for each dataset. Its files are the business of `holdover.datasets`."""

from collections.abc import Iterable
from typing import NamedTuple

from holdover.db.driver import Transaction
from holdover.model.records import Branch

_SELECT = "SELECT id, branch_id, node, row_count, manifest, previous FROM datasets "


class Record(NamedTuple):
    id: int
    branch_id: int
    node: str
    row_count: int
    manifest: str | None
    previous: str | None


class Totals(NamedTuple):
    rows: int = 0
    bytes: int = 0
    updated_at: int | None = None


def totals(tx: Transaction, branch: Branch) -> dict[str, Totals]:
    """By node."""
    rows = tx.rows(
        "SELECT node, row_count, byte_count, updated_at FROM datasets WHERE branch_id = ?",
        branch.id,
    )
    return {node: Totals(*rest) for node, *rest in rows}


def find(tx: Transaction, branch: Branch, node: str) -> Record | None:
    rows = tx.rows(_SELECT + "WHERE branch_id = ? AND node = ?", branch.id, node)
    return Record(*rows[0]) if rows else None


def by_id(tx: Transaction, dataset_id: int) -> Record | None:
    rows = tx.rows(_SELECT + "WHERE id = ?", dataset_id)
    return Record(*rows[0]) if rows else None


def every(tx: Transaction) -> list[Record]:
    return [Record(*row) for row in tx.rows(_SELECT + "ORDER BY id")]


def ids(tx: Transaction) -> set[int]:
    return {dataset_id for (dataset_id,) in tx.rows("SELECT id FROM datasets")}


def ensure(tx: Transaction, branch: Branch, node: str) -> Record:
    tx.run(
        "INSERT INTO datasets (branch_id, node, row_count, byte_count) VALUES (?, ?, 0, 0)"
        " ON CONFLICT DO NOTHING",
        branch.id,
        node,
    )
    record = find(tx, branch, node)
    assert record is not None
    return record


def swap(
    tx: Transaction, record: Record, manifest: str, previous: str | None, *, rows: int, size: int
) -> bool:
    """Put a manifest in force. False if the dataset has been changed or deleted since `record`."""
    changed = tx.run(
        """
        UPDATE datasets
        SET manifest = ?, previous = ?, row_count = ?, byte_count = ?, updated_at = {now}
        WHERE id = ? AND coalesce(manifest, '') = ?
        """,
        manifest,
        previous,
        rows,
        size,
        record.id,
        record.manifest or "",
    )
    return bool(changed)


def has_taken(tx: Transaction, dataset_id: int, digest: str, first: int, last: int) -> bool:
    """Whether a load with a serial from `first` to `last` took that file."""
    sql = (
        "SELECT 1 FROM dataset_inputs"
        " WHERE dataset_id = ? AND digest = ? AND serial BETWEEN ? AND ?"
    )
    return bool(tx.rows(sql, dataset_id, digest, first, last))


def taken(tx: Transaction, dataset_id: int) -> list[tuple[str, int]]:
    """Each file's digest, with the serial of its load."""
    return tx.rows("SELECT digest, serial FROM dataset_inputs WHERE dataset_id = ?", dataset_id)


def add_taken(tx: Transaction, dataset_id: int, files: Iterable[tuple[str, int]]) -> None:
    tx.run_many(
        "INSERT INTO dataset_inputs (dataset_id, digest, serial) VALUES (?, ?, ?)",
        [(dataset_id, *file) for file in files],
    )


def forget_taken(tx: Transaction, dataset_id: int, first: int, last: int) -> None:
    """Forget the files of the loads with a serial from `first` to `last`."""
    sql = "DELETE FROM dataset_inputs WHERE dataset_id = ? AND serial BETWEEN ? AND ?"
    tx.run(sql, dataset_id, first, last)


def delete(tx: Transaction, branch: Branch, node: str) -> None:
    tx.run("DELETE FROM datasets WHERE branch_id = ? AND node = ?", branch.id, node)


def rename(tx: Transaction, branch: Branch, old: str, new: str) -> None:
    tx.run("UPDATE datasets SET node = ? WHERE branch_id = ? AND node = ?", new, branch.id, old)
