"""The names and values in a box."""

from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple, TypeAlias

from holdover.db.driver import Transaction
from holdover.model import jsontext
from holdover.model.addresses import Scope
from holdover.model.errors import BoxFullError
from holdover.model.records import Box, Branch, Edit, Slot, Task
from holdover.model.values import MAX_NAMES, same

Texts: TypeAlias = dict[tuple[str, Scope], dict[str, str]]
"""By box and name, JSON as it is stored."""

# A running task's two hot paths. Each checks the task in the same statement.
READ_AS_TASK = """
    SELECT (SELECT value FROM slots WHERE box_id = ? AND name = ?)
    FROM tasks WHERE id = ? AND ended_at IS NULL
"""
# A name that this task wrote last already has its place in the budget and its history row.
REWRITE_AS_TASK = """
    UPDATE slots SET value = ?, updated_at = {now},
        changed_at = CASE WHEN value = ? THEN coalesce(changed_at, updated_at) END
    WHERE box_id = ? AND name = ? AND task_id = ? AND EXISTS (
        SELECT 1 FROM tasks WHERE id = slots.task_id AND ended_at IS NULL AND {task_is_held}
        {for_share})
"""

_IN_TEMPLATE = """AND b.branch_id IN (
    SELECT id FROM branches WHERE template_id = (SELECT id FROM templates WHERE name = ?))"""
_CHANGED_AT = "coalesce(changed_at, updated_at)"
_SELECT = f"SELECT name, updated_at, {_CHANGED_AT}, task_id, value FROM slots WHERE box_id = ?"


class Usage(NamedTuple):
    names: int = 0
    bytes: int = 0
    updated_at: int | None = None
    changed_at: int | None = None


def read(tx: Transaction, box: Box) -> list[Slot]:
    rows = tx.rows(_SELECT + " ORDER BY name", box.id)
    return [Slot(name.decode(), *rest) for name, *rest in rows]


def texts(tx: Transaction, box: Box) -> dict[str, str]:
    """Each name's JSON text."""
    return {slot.name: slot.text for slot in read(tx, box)}


def by_box(tx: Transaction, boxes: Iterable[Box]) -> Texts:
    return {(box.node, box.scope): texts(tx, box) for box in boxes}


def find(tx: Transaction, box: Box, name: str, *, lock: bool = False) -> Slot | None:
    sql = _SELECT + " AND name = ?" + (" {for_update}" if lock else "")
    rows = tx.rows(sql, box.id, name.encode())
    return Slot(name, *rows[0][1:]) if rows else None


def names(tx: Transaction, box: Box) -> set[str]:
    return {name.decode() for (name,) in tx.rows("SELECT name FROM slots WHERE box_id = ?", box.id)}


def write(
    tx: Transaction, box: Box, wanted: Mapping[str, str | None], task_id: int | None = None
) -> list[Edit]:
    """Set names to JSON texts, or remove them for None. The caller has locked box or branch."""
    present = names(tx, box)
    kept = {name for name, text in wanted.items() if text is not None}
    check_budget(box.scope == "shared", kept | (present - wanted.keys()))
    old_texts = _texts_of(tx, box, present & wanted.keys())
    edits = []
    for name, text in wanted.items():
        before = old_texts.get(name)
        # A task takes over the name even with an equal value, so that its next write is quick.
        if before != text or (task_id and text):
            edits.append(Edit(box.node, box.scope, name, before, text))
    tx.run_many(
        "DELETE FROM slots WHERE box_id = ? AND name = ?",
        [(box.id, edit.name.encode()) for edit in edits if edit.after is None],
    )
    tx.run_many(
        """
        INSERT INTO slots (box_id, name, updated_at, task_id, value) VALUES (?, ?, {now}, ?, ?)
        ON CONFLICT (box_id, name) DO UPDATE
        SET updated_at = excluded.updated_at, task_id = excluded.task_id, value = excluded.value,
            changed_at = CASE WHEN slots.value = ?
                THEN coalesce(slots.changed_at, slots.updated_at) END
        """,
        [
            (box.id, e.name.encode(), task_id, e.after, text_if_unchanged(e.before, e.after))
            for e in edits
            if e.after is not None
        ],
    )
    return edits


def text_if_unchanged(old: str | None, new: str) -> str:
    """What a slot must hold for `new` to be no change: `old`, if only the order of keys differs."""
    if old is None or old == new or len(old) != len(new) or "{" not in new:
        return new
    if sum(old.encode()) != sum(new.encode()):  # most real changes are spared the parsing
        return new
    return old if same(jsontext.loads(old), jsontext.loads(new)) else new


def _texts_of(tx: Transaction, box: Box, wanted_names: set[str]) -> dict[str, str]:
    """One query, which for one name does not read the values of the rest."""
    if len(wanted_names) > 1:
        return texts(tx, box)
    return {name: slot.text for name in wanted_names if (slot := find(tx, box, name))}


def check_budget(shared: bool, wanted_names: Collection[str]) -> None:
    if len(wanted_names) <= MAX_NAMES:
        return
    problem = f"A box holds at most {MAX_NAMES} names, and this would make {len(wanted_names):,}."
    if shared:
        problem += " All nodes share this box, so the names in it may be other nodes'."
    raise BoxFullError(
        problem, "Delete a name (writing null does not free it), or keep rows in a dataset."
    )


def usage(tx: Transaction, template: str | None) -> dict[int, Usage]:
    """For each branch with data, of one template or all: what it holds."""
    rows = tx.rows(
        f"""
        SELECT b.branch_id, count(*), sum(octet_length(s.value)), max(s.updated_at),
            max({_CHANGED_AT})
        FROM boxes b JOIN slots s ON s.box_id = b.id
        WHERE b.task_id IS NULL AND b.retired IS NULL {_IN_TEMPLATE if template else ""}
        GROUP BY b.branch_id
        """,
        *([template] if template else []),
    )
    return {branch_id: Usage(*rest) for branch_id, *rest in rows}


def stale_boxes(tx: Transaction, age_ms: int) -> set[int]:
    """The ids of the templates' boxes that hold data, none of which has changed for that long."""
    rows = tx.rows(
        f"""
        SELECT b.id FROM boxes b JOIN slots s ON s.box_id = b.id
        WHERE b.task_id IS NULL AND b.retired IS NULL
        GROUP BY b.id HAVING max({_CHANGED_AT}) <= {{now}} - ?
        """,
        age_ms,
    )
    return {box_id for (box_id,) in rows}


def any_written_by(tx: Transaction, task: Task) -> bool:
    """Whether the task is the last writer of any of its template's names."""
    sql = """
        SELECT 1 FROM boxes b JOIN slots s ON s.box_id = b.id
        WHERE b.branch_id = ? AND b.task_id IS NULL AND s.task_id = ? LIMIT 1
    """
    return bool(tx.rows(sql, task.branch_id, task.id))


def counts(tx: Transaction, branch: Branch) -> dict[str, int]:
    """How many names each node with any holds, in both its boxes."""
    rows = tx.rows(
        """
        SELECT b.node, count(*) FROM boxes b JOIN slots s ON s.box_id = b.id
        WHERE b.branch_id = ? AND b.task_id IS NULL AND b.retired IS NULL GROUP BY b.node
        """,
        branch.id,
    )
    return dict(rows)


def differences(before: Texts, after: Texts) -> list[Edit]:
    edits = []
    for box in before | after:
        old, new = before.get(box, {}), after.get(box, {})
        edits += [
            Edit(*box, name, old.get(name), new.get(name))
            for name in sorted(old | new)
            if old.get(name) != new.get(name)
        ]
    return edits


def rewrite(tx: Transaction, box: Box, slot: Slot, text: str) -> bool:
    """Replace a value, if the task that wrote it last is still active."""
    equal = text_if_unchanged(slot.text, text)
    return bool(tx.run(REWRITE_AS_TASK, text, equal, box.id, slot.name.encode(), slot.task_id))
