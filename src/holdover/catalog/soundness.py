"""What is true of every sound store, and the search for where it is not."""

from collections.abc import Iterator
from typing import NamedTuple

from holdover.db import schema_tables
from holdover.db.driver import Transaction
from holdover.model import jsontext, values
from holdover.model.addresses import MAIN, SHARED, Address
from holdover.model.errors import DamagedError, InputError


class Flaw(NamedTuple):
    address: Address | None
    problem: str
    slot: str | None = None
    """The name at fault, which may hold a secret."""


_CURRENT_BOXES = """(SELECT count(*) FROM boxes x WHERE x.branch_id = b.id AND x.task_id IS NULL
    AND x.retired IS NULL AND x.node = """
_OWNER = "FROM branches b JOIN templates t ON t.id = b.template_id"
_BOX_AND_OWNER = f"""
    SELECT t.name, b.name, x.node, x.scope = 'config', x.task_id {_OWNER}
    JOIN boxes x ON x.branch_id = b.id
"""
# Each query gives the fields of an `Address` for every place that has the problem.
_RULES = {
    "The template has no main branch.": f"""
        SELECT name FROM templates t WHERE NOT EXISTS (
            SELECT 1 FROM branches WHERE template_id = t.id AND name = '{MAIN}')""",
    "The branch's parent is missing.": f"""
        SELECT t.name, b.name {_OWNER} WHERE b.parent IS NOT NULL AND NOT EXISTS (
            SELECT 1 FROM branches WHERE template_id = t.id AND name = b.parent)""",
    "The branch does not have one shared box.": f"""
        SELECT t.name, b.name {_OWNER} WHERE {_CURRENT_BOXES} '{SHARED}') <> 1""",
    "The node does not have its two boxes.": f"""
        SELECT t.name, b.name, n.name {_OWNER} JOIN nodes n ON n.branch_id = b.id
        WHERE {_CURRENT_BOXES} n.name) <> 2""",
    f"The box holds more than {values.MAX_NAMES} names.": f"""{_BOX_AND_OWNER} WHERE x.id IN (
        SELECT box_id FROM slots GROUP BY box_id HAVING count(*) > {values.MAX_NAMES})""",
    "The task's status does not agree with its end.": """
        SELECT '', '', NULL, 0, id FROM tasks
        WHERE (status IN ('pending', 'running')) <> (ended_at IS NULL)""",
}
# Each query gives a text that has to be JSON, and then the fields of its `Address`.
_DOCUMENTS = {
    "The definition": f"SELECT b.definition, t.name, b.name {_OWNER}",
    "The definition that it began with": f"SELECT b.base, t.name, b.name {_OWNER}",
    "The list of secrets": f"SELECT b.secret_names, t.name, b.name {_OWNER}",
    "What a save replaced": f"""SELECT s.replaced, t.name, b.name {_OWNER}
        JOIN changes c ON c.branch_id = b.id JOIN saves s ON s.change_id = c.id""",
    "The task's error": "SELECT error, '', '', NULL, 0, id FROM tasks",
    "The task's report": "SELECT report, '', '', NULL, 0, id FROM tasks",
    "The task's definition": "SELECT definition, '', '', NULL, 0, id FROM tasks",
    "A stored message": "SELECT body, '', '', node, 0, task_id FROM messages",
}


STRAY_SLOTS = Flaw(None, "The database reports: rows of slots refer to missing boxes.")
"""Copies made by 0.1.0 can have this. It loses nothing, and a copy leaves such slots out."""


def in_structure(tx: Transaction) -> Iterator[Flaw]:
    """Nothing else is worth asking of a store that has one of these."""
    for report in tx.damage():
        yield Flaw(None, f"The database reports: {report}.")
    for name in schema_tables.names():
        if not tx.has_table(name):
            yield Flaw(None, f"The table or index {name} is missing.")


def in_tables(tx: Transaction) -> Iterator[Flaw]:
    for table in schema_tables.tables():
        tx.rows(f"{table.select} LIMIT 1")  # fails if a column is missing
        if table.gives_ids and tx.rows(
            f"SELECT 1 FROM {table.name} WHERE id > ? LIMIT 1", tx.last_id(table.name)
        ):
            yield Flaw(None, f"The counter of {table.name} is behind, so it would repeat an id.")
    for problem, sql in _RULES.items():
        yield from (Flaw(Address(*place), problem) for place in tx.scan(sql))
    for what, sql in _DOCUMENTS.items():
        for text, *place in tx.scan(sql):
            if not _is_readable(text):
                yield Flaw(Address(*place), f"{what} cannot be read.")


def in_slots(tx: Transaction) -> Iterator[Flaw]:
    for box_id, name, text in tx.scan("SELECT box_id, name, value FROM slots"):
        if not (_is_name(name) and _is_readable(text)):
            [place] = tx.rows(_BOX_AND_OWNER + "WHERE x.id = ?", box_id)
            readable = name.decode() if _is_name(name) else None
            yield Flaw(Address(*place), "A slot cannot be read.", readable)


def in_history(tx: Transaction) -> Iterator[Flaw]:
    for change_id, name, *texts in tx.scan(
        "SELECT change_id, name, old_value, new_value FROM history"
    ):
        if not (_is_name(name) and all(map(_is_readable, texts))):
            sql = f"SELECT t.name, b.name {_OWNER} JOIN changes c ON c.branch_id = b.id"
            [place] = tx.rows(sql + " WHERE c.id = ?", change_id)
            yield Flaw(Address(*place), f"Change {change_id} of its history cannot be read.")


def _is_name(name: object) -> bool:
    try:
        return isinstance(name, bytes) and bool(values.check_name(name.decode()))
    except (InputError, UnicodeDecodeError):
        return False


def _is_readable(text: object) -> bool:
    if not isinstance(text, str):
        return text is None
    try:
        jsontext.loads(text)
    except DamagedError:
        return False
    return True
