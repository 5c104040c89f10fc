"""The nodes of a branch, each with the program that its data belongs to."""

from collections.abc import Iterable

from holdover.db.driver import Transaction
from holdover.model.addresses import SHARED
from holdover.model.errors import NotFoundError, suggestion
from holdover.model.records import Branch, Node


def of(tx: Transaction, branch: Branch) -> dict[str, Node]:
    """By id, in the order of the template."""
    rows = tx.rows(
        "SELECT name, kind, service, version, label FROM nodes WHERE branch_id = ?"
        " ORDER BY position",
        branch.id,
    )
    return {row[0]: Node(*row) for row in rows}


def replace(tx: Transaction, branch: Branch, nodes: Iterable[Node]) -> None:
    tx.run("DELETE FROM nodes WHERE branch_id = ?", branch.id)
    tx.run_many(
        "INSERT INTO nodes (branch_id, name, kind, service, version, label, position)"
        " VALUES (?, ?, ?, ?, ?, ?, ?)",
        [(branch.id, *node, position) for position, node in enumerate(nodes)],
    )


def counts(tx: Transaction) -> dict[int, int]:
    """How many nodes each branch has."""
    return dict(tx.rows("SELECT branch_id, count(*) FROM nodes GROUP BY branch_id"))


def missing(tx: Transaction, branch: Branch, node: str) -> NotFoundError:
    return NotFoundError(
        f"There is no node {node} in {branch.address}.",
        f"{suggestion(node, [*of(tx, branch), SHARED])}"
        f"List them with `holdover store ls {branch.address}`.",
    )
