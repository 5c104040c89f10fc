"""Templates with no file: made, extended and given new versions by their first use."""

from collections.abc import Mapping

from holdover.catalog import branches, nodes
from holdover.db.driver import Transaction
from holdover.model import values, wording
from holdover.model.addresses import MAIN, SHARED, Address
from holdover.model.errors import InputError
from holdover.model.records import Branch
from holdover.ops import masking, saving
from holdover.ops.carrying import Carry
from holdover.ops.session import Session
from holdover.ops.views import Plan
from holdover.slots import boxes, contents
from holdover.template.definition import NodeDefinition, nodes_of


def ensure_nodes(
    tx: Transaction, address: Address, wanted: Mapping[str, NodeDefinition]
) -> list[str]:
    """Make the template, and the nodes that it lacks, as services unless they say otherwise.

    Returns what to tell the user once the transaction has landed.
    """
    is_new = address.branch == MAIN and not branches.find(tx, address)
    is_new = is_new and branches.create(tx, address)
    branch = branches.lock(tx, branches.get(tx, address))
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
    made = [f"template {address}"] * is_new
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
    if node.version is None and not branch.source and not _has_run(tx, branch, name):
        # Data put there from outside, before any run, was put there for this program.
        definition = branches.definition(tx, branch)
        definition["nodes"][name]["version"] = version
        branches.save(tx, branch, definition, None)
        nodes.replace(tx, branch, nodes_of(definition).values())
        return []
    plan = change_version(tx, branch, name, version)
    notice = f"{branch.address}/{name} starts cold: version {node.version or 'none'} → {version}."
    if plan["change"]:
        notice += f" To get its data back: {session.undo_command(plan['change'])}"
    return [masking.scrubber_for_input(tx, branch).text(notice)]


def change_version(
    tx: Transaction,
    branch: Branch,
    name: str,
    version: str,
    carry: Carry = Carry(),  # noqa: B008 - immutable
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
    definition = branches.definition(tx, branch)
    definition["nodes"][name]["version"] = values.check_version(version)
    return saving.apply(tx, branch, definition, None, action="bump", carry=carry, dry_run=dry_run)


def _has_run(tx: Transaction, branch: Branch, name: str) -> bool:
    held = (slot for box in boxes.current(tx, branch, name) for slot in contents.read(tx, box))
    return any(slot.task_id for slot in held)
