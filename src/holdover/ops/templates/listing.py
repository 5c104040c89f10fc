"""Listing templates and branches. Apart from `branching`, so that it loads nothing of a save."""

from collections import defaultdict

from holdover.catalog import branches, nodes, tasks
from holdover.model import addresses
from holdover.ops import views
from holdover.ops.session import Session
from holdover.ops.tasks import locking
from holdover.ops.views import BranchView
from holdover.slots import contents


def list_branches(session: Session, template: str | None = None) -> list[BranchView]:
    """Every branch of one template, or of all, with how much it holds."""
    with locking.viewing(session) as tx:
        if template is not None:
            template = branches.get(tx, addresses.parse_branch(template)).template
        usage, node_counts = contents.usage(tx, template), nodes.counts(tx)
        active = defaultdict(list)
        for task in tasks.active(tx):
            active[task.branch_id].append(task.id)
        shown: list[BranchView] = []
        for branch in branches.every(tx, template):
            names, size, updated_at = usage.get(branch.id, (0, 0, None))
            shown.append(
                {
                    "address": str(branch.address),
                    "template": branch.template,
                    "branch": branch.name,
                    "parent": branch.parent,
                    "nodes": node_counts.get(branch.id, 0),
                    "names": names,
                    "bytes": size,
                    "updated_at": views.optional_timestamp(updated_at),
                    "active_tasks": active[branch.id],
                }
            )
        return shown
