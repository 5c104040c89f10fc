"""The nodes of a branch, each with the program that its data belongs to."""

from collections.abc import Iterable

from holdover.db.driver import Transaction
from holdover.model.addresses import SHARED
from holdover.model.errors import NotFoundError, suggestion
from holdover.model.records import Branch, NodeRecord


def of(tx: Transaction, branch: Branch) -> dict[str, NodeRecord]:
    """By id, in the order of the template."""
    rows = tx.rows(
        "SELECT name, kind, service, version, label FROM nodes WHERE branch_id = ?"
        " ORDER BY position",
        branch.id,
    )
    return {row[0]: NodeRecord(*row) for row in rows}


def replace(tx: Transaction, branch: Branch, nodes: Iterable[NodeRecord]) -> None:
    tx.run("DELETE FROM nodes WHERE branch_id = ?", branch.id)
    tx.run_many(
        "INSERT INTO nodes (branch_id, name, kind, service, version, label, position)"
        " VALUES (?, ?, ?, ?, ?, ?, ?)",
        [(branch.id, *node, position) for position, node in enumerate(nodes)],
    )


def leave_versions(tx: Transaction, branch: Branch, left: Iterable[NodeRecord]) -> None:
    """Remember the versions that these nodes had."""
    tx.run_many(
        "INSERT INTO past_versions (branch_id, node, version) VALUES (?, ?, ?)"
        " ON CONFLICT DO NOTHING",
        [(branch.id, node.name, node.version) for node in left if node.version is not None],
    )


def has_left(tx: Transaction, branch: Branch, node: str, version: str) -> bool:
    sql = "SELECT 1 FROM past_versions WHERE branch_id = ? AND node = ? AND version = ?"
    return bool(tx.rows(sql, branch.id, node, version))


def pass_on_past(tx: Transaction, branch: Branch, heir: Branch) -> None:
    """A branch that takes over another's definition takes over the versions that it has left."""
    tx.run(
        """
        INSERT INTO past_versions (branch_id, node, version)
        SELECT ?, node, version FROM past_versions WHERE branch_id = ? ON CONFLICT DO NOTHING
        """,
        heir.id,
        branch.id,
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
