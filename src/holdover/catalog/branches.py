"""Templates and their branches."""

from collections.abc import Iterable
from contextlib import suppress

from holdover.db.driver import Row, Transaction
from holdover.model import jsontext
from holdover.model.addresses import MAIN, Address
from holdover.model.errors import NotFoundError, suggestion
from holdover.model.records import Branch
from holdover.template.definition import Definition

_SELECT = """
    SELECT b.id, b.template_id, t.name, b.name, b.parent, b.revision, b.source, b.secret_names
    FROM branches b JOIN templates t ON t.id = b.template_id
"""


def _branch(row: Row) -> Branch:
    return Branch._make((*row[:-1], jsontext.loads(row[-1])))


def find(tx: Transaction, address: Address) -> Branch | None:
    rows = tx.rows(_SELECT + "WHERE t.name = ? AND b.name = ?", address.template, address.branch)
    return _branch(rows[0]) if rows else None


def get(tx: Transaction, address: Address) -> Branch:
    if branch := find(tx, address):
        return branch
    if siblings := [str(branch.address) for branch in every(tx, address.template)]:
        raise NotFoundError(
            f"There is no branch {address.owner}.",
            f"{suggestion(str(address.owner), siblings)}"
            f"List them with `holdover branch ls {address.template}`.",
        )
    known = (name for (name,) in tx.rows("SELECT name FROM templates"))
    raise NotFoundError(
        f"There is no template {address.template}.",
        f"{suggestion(address.template, known)}List them with `holdover template ls`.",
    )


def get_or_unsaved(tx: Transaction, address: Address) -> Branch | None:
    """None for a template that a first use would make. Any other branch has to exist."""
    return find(tx, address) if address.branch == MAIN else get(tx, address)


def by_id(tx: Transaction, branch_id: int) -> Branch:
    rows = tx.rows(_SELECT + "WHERE b.id = ?", branch_id)
    if not rows:
        raise NotFoundError("The branch has been deleted.", "See `holdover store ls`.")
    return _branch(rows[0])


def lock(tx: Transaction, branch: Branch) -> Branch:
    """Keep saves, outside changes and task starts apart. Returns the branch as it now stands."""
    while not tx.rows("SELECT 1 FROM branches WHERE id = ? {for_update}", branch.id):
        by_id(tx, branch.id)  # raises, unless a restore has put it back
    locked = by_id(tx, branch.id)
    # Another store's backup may have given the id to another branch.
    return locked if locked.address == branch.address else get_locked(tx, branch.address)


def get_locked(tx: Transaction, address: Address) -> Branch:
    return lock(tx, get(tx, address))


def lock_family(tx: Transaction, template: str) -> list[Branch]:
    """Lock a template and all its branches, in one order for everybody."""
    while not tx.rows("SELECT 1 FROM templates WHERE name = ? {for_update}", template):
        get(tx, Address(template))  # raises, unless it has been made meanwhile
    return [lock(tx, branch) for branch in every(tx, template)]


def get_with_family_locked(tx: Transaction, address: Address) -> Branch:
    lock_family(tx, address.template)
    return get(tx, address)


def lock_or_create(tx: Transaction, address: Address) -> tuple[Branch, bool]:
    """Lock a branch, making its template if it is a missing main. Also says whether it did."""
    sql = """
        SELECT id FROM branches
        WHERE name = ? AND template_id = (SELECT id FROM templates WHERE name = ?) {for_update}
    """
    # Another machine may make or delete the template between any two of these steps.
    while not (rows := tx.rows(sql, address.branch, address.template)):
        if address.branch != MAIN:
            get(tx, address)
        elif create(tx, address):
            return get(tx, address), True
    return by_id(tx, rows[0][0]), False


def every(tx: Transaction, template: str | None = None) -> list[Branch]:
    """The branches of one template or of all, by name, with main first."""
    rows = tx.rows(_SELECT + "WHERE t.name = ?", template) if template else tx.rows(_SELECT)
    return _in_order(map(_branch, rows))


def matching(tx: Transaction, address: Address) -> list[Branch]:
    """The branch at an address, or by name all that a pattern's templates have."""
    if "*" not in address.template:
        return [get(tx, address)]
    sql = _SELECT + "WHERE t.name {matches} AND b.name = ?"
    return _in_order(map(_branch, tx.rows(sql, address.template, address.branch)))


def lock_all(tx: Transaction, wanted: Iterable[Branch]) -> list[Branch]:
    """Lock branches in one order for everybody. One that is deleted meanwhile is left out."""
    locked = []
    for branch in _in_order(wanted):
        with suppress(NotFoundError):
            locked.append(lock(tx, branch))
    return locked


def _in_order(found: Iterable[Branch]) -> list[Branch]:
    return sorted(found, key=lambda b: (b.template, b.name != MAIN, b.name))


def create(tx: Transaction, address: Address, parent: Branch | None = None) -> bool:
    """Add an empty branch, and its template if need be. False if the branch was there."""
    sql = "INSERT INTO templates (name) VALUES (?) ON CONFLICT DO NOTHING"
    if not tx.run(sql, address.template) and find(tx, address):
        return False
    added = tx.run(
        """
        INSERT INTO branches (template_id, name, parent, revision, secret_names, definition, base)
        SELECT id, ?, ?, 0, '[]', ?, ? FROM templates WHERE name = ? {for_update}
        ON CONFLICT DO NOTHING
        """,
        address.branch,
        parent.name if parent else None,
        jsontext.dumps({"nodes": {}}),
        jsontext.dumps(definition(tx, parent)) if parent else None,
        address.template,
    )
    return bool(added)


def definition(tx: Transaction, branch: Branch) -> Definition:
    [(text,)] = tx.rows("SELECT definition FROM branches WHERE id = ?", branch.id)
    stored: Definition = jsontext.loads(text)
    return stored


def base(tx: Transaction, branch: Branch) -> Definition:
    """The definition that a branch started from."""
    [(text,)] = tx.rows("SELECT base FROM branches WHERE id = ?", branch.id)
    stored: Definition = jsontext.loads(text)
    return stored


def save(tx: Transaction, branch: Branch, new: Definition, source: str | None) -> Branch:
    """Store a definition as the branch's next revision."""
    tx.run(
        """
        UPDATE branches SET revision = revision + 1, source = ?, secret_names = ?, definition = ?
        WHERE id = ?
        """,
        source,
        jsontext.dumps(new.get("secrets", [])),
        jsontext.dumps(new),
        branch.id,
    )
    return by_id(tx, branch.id)


def pass_on_base(tx: Transaction, branch: Branch) -> None:
    """Before a discard: the changes that its children got from it become their own."""
    tx.run(
        "UPDATE branches SET base = ? WHERE template_id = ? AND parent = ?",
        jsontext.dumps(base(tx, branch)),
        branch.template_id,
        branch.name,
    )


def delete(tx: Transaction, branch: Branch) -> None:
    """Delete a branch and all that it holds. Its parent takes over its children."""
    tx.run(
        "UPDATE branches SET parent = ? WHERE template_id = ? AND parent = ?",
        branch.parent,
        branch.template_id,
        branch.name,
    )
    tx.run("DELETE FROM branches WHERE id = ?", branch.id)


def delete_template(tx: Transaction, template_id: int) -> None:
    tx.run("DELETE FROM templates WHERE id = ?", template_id)
