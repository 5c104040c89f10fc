"""Reading one slot from outside."""

from typing import Any

from holdover.catalog import nodes
from holdover.db.driver import Transaction
from holdover.model import addresses, values
from holdover.model.errors import NotFoundError, SecretError
from holdover.model.options import option
from holdover.ops import locating
from holdover.ops.secrets import masking
from holdover.ops.session import Session
from holdover.ops.views import ValueView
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
