"""Templates with no file: made, extended and given new versions by their first use."""

from collections.abc import Mapping

from holdover.catalog import branches, nodes
from holdover.db.driver import Transaction
from holdover.model import values, wording
from holdover.model.addresses import SHARED, Address
from holdover.model.errors import InputError
from holdover.model.records import Branch, NodeRecord
from holdover.ops.secrets import masking
from holdover.ops.session import Session
from holdover.ops.templates import saving
from holdover.ops.templates.carrying import NOTHING_CARRIED, Carry
from holdover.ops.views import Plan
from holdover.slots import boxes, contents
from holdover.template.definition import Definition, NodeDefinition, nodes_of


def ensure_nodes(
    tx: Transaction, address: Address, wanted: Mapping[str, NodeDefinition]
) -> list[str]:
    """Make the template, and the nodes that it lacks, as services unless they say otherwise.

    Returns what to tell the user once the transaction has landed.
    """
    branch, is_new = branches.lock_or_create(tx, address)
    known = nodes.of(tx, branch)
    lacking = {name: node for name, node in wanted.items() if name not in known and name != SHARED}
    if not (lacking or is_new):
        return []
    if branch.source:
        error = nodes.missing(tx, branch, next(iter(lacking)))
        raise type(error)(error.message, f"{error.remedy} To add it, edit and save its file.")
    definition = branches.definition(tx, branch)
    definition["nodes"] |= {name: {"kind": "service", **node} for name, node in lacking.items()}
    saving.apply(tx, branch, definition, None)
    made = [f"template {address}"] if is_new else []
    if lacking:
        made.append(f"node {wording.listed(address._replace(node=name) for name in lacking)}")
    return [f"Created {' and '.join(made)}."]


def ensure_version(
    session: Session, tx: Transaction, branch: Branch, name: str, version: str
) -> list[str]:
    """Make a locked branch's node that version, which is a save. Returns notices, as above."""
    node = nodes.of(tx, branch)[name]
    if node.version == version:
        return []
    if not branch.source and nodes.has_left(tx, branch, name, version):
        raise _stale(session, branch, node, version)
    is_unclaimed = node.kind == "service" and node.version is None and not branch.source
    if is_unclaimed and not saving.has_run(tx, branch, name):
        _adopt_version(tx, branch, name, version)
        return []
    plan = change_version(tx, branch, name, version)
    notice = f"{branch.address}/{name} starts cold: version {node.version or 'none'} → {version}."
    if plan["change"]:
        notice += f"\nTo get its data back: {session.undo_command(plan['change'])}"
    return [masking.scrubber_for_input(tx, branch).text(notice)]


def _stale(session: Session, branch: Branch, node: NodeRecord, version: str) -> InputError:
    """One runner that missed an upgrade must not clear what the others keep."""
    import shlex

    address = branch.address._replace(node=node.name)
    bump = f"template bump {address} {shlex.quote(version)}"
    return InputError(
        f"{address} has left version {version} and is at {node.version or 'none'}, "
        "so the task did not start.",
        f"Update this runner. To go back with the data, run `{session.command(f'{bump} --carry')}`;"
        f" to go back and start cold, `{session.command(bump)}`.",
    )


def change_version(
    tx: Transaction,
    branch: Branch,
    name: str,
    version: str,
    carry: Carry = NOTHING_CARRIED,
    dry_run: bool = False,
) -> Plan:
    node = nodes.of(tx, branch).get(name)
    if node is None:
        raise nodes.missing(tx, branch, name)
    if branch.source:
        raise InputError(
            f"{branch.address} was saved from a file, where {name} has version "
            f"{node.version or 'none'}, not {version}.",
            "Change the version in the file and run `holdover template save`.",
        )
    if node.kind != "service":
        raise InputError(f"{name} is a {node.kind} node, which has no version.", "Leave it out.")
    definition = _with_version(tx, branch, name, values.check_version(version))
    return saving.apply(tx, branch, definition, None, action="bump", carry=carry, dry_run=dry_run)


def _with_version(tx: Transaction, branch: Branch, name: str, version: str) -> Definition:
    definition = branches.definition(tx, branch)
    # An editor's run can add a node that the saved definition lacks.
    definition["nodes"].setdefault(name, {"kind": "service"})["version"] = version
    return definition


def _adopt_version(tx: Transaction, branch: Branch, name: str, version: str) -> None:
    """Data put there from outside, before any run, was put there for this program."""
    definition = _with_version(tx, branch, name, version)
    held = {box.scope: contents.texts(tx, box) for box in boxes.current(tx, branch, name)}
    known = nodes.of(tx, branch)
    branch = branches.save(tx, branch, definition, None)
    nodes.replace(tx, branch, (known | nodes_of(definition)).values())
    # New boxes all the same: a task with no version may be running, and must not write to them.
    boxes.retire(tx, branch, [name])
    boxes.open_for(tx, branch, [name])
    boxes.drop_unreachable(tx, branch.id)
    for box in boxes.current(tx, branch, name):
        contents.write(tx, box, held[box.scope])
