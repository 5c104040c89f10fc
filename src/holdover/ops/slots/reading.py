"""Looking at stored data from outside."""

from typing import Any

from holdover.catalog import nodes, tasks
from holdover.db.driver import Transaction
from holdover.model import addresses, values
from holdover.model.addresses import SHARED
from holdover.model.errors import NotFoundError, SecretError
from holdover.model.options import option
from holdover.ops import locating, views
from holdover.ops.secrets import masking
from holdover.ops.session import Session
from holdover.ops.tasks import locking
from holdover.ops.views import BoxView, Listing, ValueView
from holdover.scrub.scrubber import Scrubber, refuse_masked_name
from holdover.slots import contents
from holdover.template.definition import DATA_STORAGE


def peek(
    session: Session,
    address: str,
    name: str,
    *,
    default: object = None,
    reveal: bool = False,
    missing_ok: bool = False,
) -> ValueView:
    """A slot's value with its secrets masked, and whether it had any."""
    target = addresses.parse_box(address)
    values.check_name(name)
    text, scrubber = None, Scrubber()
    with session.db.read() as tx:
        try:
            place = locating.locate(tx, target)
        except NotFoundError:
            if not missing_ok:
                raise
            session.say_if_missing()
        else:
            slot = contents.find(tx, place.box, name) if place.box else None
            if slot is None:
                refuse_masked_name(name)
                _point_to_rows(session, tx, place)
            text = slot.text if slot else None
            scrubber = scrubber if reveal else masking.scrubber_for(tx, place.branch)
    # Unset and null are the same thing.
    value, masked = Scrubber().value(default) if text in (None, "null") else scrubber.stored(text)
    return {"value": value, "masked": masked}


def _point_to_rows(session: Session, tx: Transaction, place: locating.Place) -> None:
    node = nodes.of(tx, place.branch).get(place.address.node_id)
    if node and node.kind == DATA_STORAGE:
        show = session.command(f"dataset show {place.branch.address}/{node.name}")
        session.notify(f"Node {node.name} keeps rows, which are not slots. See `{show}`.")


def get(
    session: Session,
    address: str,
    name: str,
    *,
    default: object = None,
    reveal: bool = False,
    missing_ok: bool = False,
) -> Any:
    """A slot's value. One that holds a secret raises `SecretError` unless you `reveal` it."""
    view = peek(session, address, name, reveal=reveal, missing_ok=missing_ok)
    if view["masked"]:
        raise holds_secret("The value")
    return default if view["value"] is None else view["value"]


def holds_secret(what: str) -> SecretError:
    return SecretError(
        f"{what} holds a secret.", f"Ask for the real one with {option('reveal', True)}."
    )


def ls(session: Session, address: str) -> Listing:
    """The boxes and datasets at an address, scrubbed."""
    from holdover.ops.datasets import cards

    target = addresses.parse(address)
    with locking.viewing(session) as tx:
        place = locating.locate(tx, target)
        scrubber = masking.scrubber_for(tx, place.branch)
        listing: Listing = {
            "address": str(target),
            "boxes": box_views(tx, place, scrubber),
            "datasets": [],
            "active_tasks": [],
        }
        if place.task:
            listing["template_data_at"] = str(place.branch.address)
        else:
            listing["active_tasks"] = [task.id for task in tasks.active(tx, place.branch)]
            listing["datasets"] = cards.of(tx, place.branch, scrubber, target.node)
        return listing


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
