"""Listing what a store holds: its branches, and the boxes and datasets at an address."""

from collections import defaultdict

from holdover.catalog import branches, datasets, nodes, tasks
from holdover.db.driver import Transaction
from holdover.model import addresses
from holdover.model.addresses import SHARED, Address
from holdover.model.errors import InputError
from holdover.model.options import option
from holdover.model.records import Branch
from holdover.ops import config, locating, views
from holdover.ops.secrets import masking
from holdover.ops.session import Session
from holdover.ops.tasks import locking
from holdover.ops.views import BoxView, BranchView, DatasetCard, Listing
from holdover.scrub.scrubber import Scrubber
from holdover.slots import contents
from holdover.template.definition import DATA_STORAGE


def list_branches(session: Session, template: str | None = None) -> list[BranchView]:
    """Every branch of one template, or of all, with how much it holds."""
    with locking.viewing(session) as tx:
        if template is not None:
            template = branches.get(tx, addresses.parse_branch(template)).template
        usage, node_counts = contents.usage(tx, template), nodes.counts(tx)
        failed = tasks.last_failed(tx)
        active = defaultdict(list)
        for task in tasks.active(tx):
            active[task.branch_id].append(task.id)
        shown: list[BranchView] = []
        for branch in branches.every(tx, template):
            held = usage.get(branch.id, contents.Usage())
            shown.append(
                {
                    "address": str(branch.address),
                    "template": branch.template,
                    "branch": branch.name,
                    "parent": branch.parent,
                    "nodes": node_counts.get(branch.id, 0),
                    "names": held.names,
                    "bytes": held.bytes,
                    "updated_at": views.optional_timestamp(held.updated_at),
                    "changed_at": views.optional_timestamp(held.changed_at),
                    "active_tasks": active[branch.id],
                    "failed_task": failed.get(branch.id),
                }
            )
        return shown


def ls(session: Session, address: str | None = None, *, stale: str | None = None) -> Listing:
    """The boxes and datasets at an address or pattern, or in the whole store, scrubbed.

    `stale`, such as "24h", lists only the boxes that hold data and have not changed for that long.
    """
    target = None if address is None else addresses.parse(address, pattern=True)
    if target is None:
        session.say_if_missing()
    listing: Listing = {
        "address": str(target or "*"),
        "boxes": [],
        "datasets": [],
        "active_tasks": [],
    }
    with locking.viewing(session) as tx:
        places = _everywhere(tx) if target is None else locating.every(tx, target)
        if stale is not None:
            return {**listing, "boxes": _stale_among(tx, places, stale), "stale": stale}
        for place in places:
            scrubber = masking.scrubber_for(tx, place.branch)
            listing["boxes"] += box_views(tx, place, scrubber)
            if place.task:
                listing["template_data_at"] = str(place.branch.address)
            else:
                listing["active_tasks"] += [task.id for task in tasks.active(tx, place.branch)]
                listing["datasets"] += dataset_cards(tx, place.branch, scrubber, place.address.node)
    return listing


def _everywhere(tx: Transaction) -> list[locating.Place]:
    return [locating.in_branch(tx, branch, branch.address) for branch in branches.every(tx, None)]


def _stale_among(tx: Transaction, places: list[locating.Place], duration: str) -> list[BoxView]:
    """The longest unchanged first."""
    stale = contents.stale_boxes(tx, config.duration_ms(str(duration)))
    shown: list[BoxView] = []
    for place in places:
        if place.task:
            raise InputError(
                f"{option('stale')} is for the data that a template keeps between runs.",
                f"Ask about {place.branch.address}.",
            )
        if found := [box for box in place.boxes if box.id in stale]:
            scrubber = masking.scrubber_for(tx, place.branch)
            shown += box_views(tx, place._replace(boxes=found), scrubber)
    return sorted(shown, key=lambda box: max(slot["changed_at"] for slot in box["slots"]))


def box_views(tx: Transaction, place: locating.Place, scrubber: Scrubber) -> list[BoxView]:
    known = nodes.of(tx, place.branch)
    position = {name: index for index, name in enumerate(known)}
    in_order = sorted(place.boxes, key=lambda b: (b.node == SHARED, position.get(b.node, -1)))
    # The nodes are as last saved, which need not be the versions that a task ran.
    is_current = place.task is None or place.task.revision == place.branch.revision
    shown: list[BoxView] = []
    for box in in_order:
        slots = contents.read(tx, box)
        node = known.get(box.node)
        is_listed_when_empty = box.scope != "config" and not (node and node.kind == DATA_STORAGE)
        if slots or place.address.node or is_listed_when_empty:
            shown.append(
                {
                    "address": str(place.address.box(box.node, box.scope)),
                    "node": box.node,
                    "scope": box.scope,
                    "kind": node.kind if node else None,
                    "version": scrubber.optional(node.version if node and is_current else None),
                    "label": scrubber.optional(node.label if node else None),
                    "slots": views.of_slots(slots, scrubber),
                }
            )
    return shown


def dataset_cards(
    tx: Transaction, branch: Branch, scrubber: Scrubber, only: str | None = None
) -> list[DatasetCard]:
    defined = branches.definition(tx, branch)["nodes"]
    stored = datasets.totals(tx, branch)
    is_blind = masking.lacks_key(tx, branch)
    return [
        {
            "address": str(branch.address._replace(node=name)),
            "mode": defined.get(name, {}).get("mode", "append"),
            "keys": [
                scrubber.text("…" if is_blind else key)
                for key in defined.get(name, {}).get("keys", [])
            ],
            "rows": (totals := stored.get(name, datasets.Totals())).rows,
            "bytes": totals.bytes,
            "updated_at": views.optional_timestamp(totals.updated_at),
        }
        for name, node in nodes.of(tx, branch).items()
        if node.kind == DATA_STORAGE and Address(node=only).covers_node(name)
    ]
