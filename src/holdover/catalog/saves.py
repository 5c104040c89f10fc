"""What each save replaced, for a rollback. The values are in history, where a purge finds them."""

from typing import NamedTuple

from holdover.db.driver import Transaction
from holdover.model import jsontext
from holdover.template.definition import Definition


class Save(NamedTuple):
    before: Definition
    after: Definition
    source: str | None
    """The file that `before` came from."""
    origins: dict[str, str | None]
    """For each node that it did not simply keep, the id that the node had, if any."""
    lost_datasets: list[str]
    names: int = 0
    """How many names history was given. With fewer, the data cannot be put back."""


def record(tx: Transaction, change_id: int, save: Save) -> None:
    sql = "INSERT INTO saves (change_id, replaced) VALUES (?, ?)"
    tx.run(sql, change_id, jsontext.dumps(save._asdict()))


def find(tx: Transaction, change_id: int) -> Save | None:
    rows = tx.rows("SELECT replaced FROM saves WHERE change_id = ?", change_id)
    return Save(**jsontext.loads(rows[0][0])) if rows else None
