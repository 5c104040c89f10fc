"""How much a whole store holds."""

from typing import TypedDict

from holdover.db.driver import Transaction
from holdover.model import wording


class Inventory(TypedDict):
    templates: int
    slots: int
    tasks: int
    changes: int
    datasets: int


def of(tx: Transaction) -> Inventory:
    def count(table: str) -> int:
        return int(tx.rows(f"SELECT count(*) FROM {table}")[0][0])

    return {
        "templates": count("templates"),
        "slots": count("slots"),
        "tasks": count("tasks"),
        "changes": count("changes"),
        "datasets": count("datasets"),
    }


def described(holds: Inventory) -> str:
    return ", ".join(
        (
            wording.count(holds["templates"], "template"),
            wording.count(holds["slots"], "slot"),
            wording.count(holds["tasks"], "task"),
            wording.count(holds["changes"], "change"),
            wording.count(holds["datasets"], "dataset"),
        )
    )
