"""The catalog's row for each dataset. Its files are the business of `holdover.datasets`."""

from typing import NamedTuple

from holdover.db.driver import Transaction
from holdover.model.records import Branch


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


def delete(tx: Transaction, branch: Branch, node: str) -> None:
    tx.run("DELETE FROM datasets WHERE branch_id = ? AND node = ?", branch.id, node)


def rename(tx: Transaction, branch: Branch, old: str, new: str) -> None:
    tx.run("UPDATE datasets SET node = ? WHERE branch_id = ? AND node = ?", new, branch.id, old)
