"""Changing stored data from outside: set, remove and clear."""

from collections.abc import Iterable, Mapping

from holdover.catalog import branches, tasks
from holdover.db.driver import Transaction
from holdover.model import addresses, jsontext, values, wording
from holdover.model.addresses import Address
from holdover.model.errors import InputError, NotFoundError
from holdover.model.records import Box, Edit
from holdover.ops import locating, transactions
from holdover.ops.history import recording
from holdover.ops.locating import Place
from holdover.ops.secrets import masking, secrets
from holdover.ops.session import Session
from holdover.ops.tasks import locking, retention
from holdover.ops.views import Outcome
from holdover.scrub.scrubber import refuse_mask, refuse_masked_name
from holdover.slots import contents, history


def locked_place(session: Session, tx: Transaction, address: Address) -> Place:
    """Lock the address's branch for a change from outside."""
    branch = branches.get_locked(tx, locating.writable(address))
    retention.sweep(session, tx)
    return locating.in_branch(tx, branch, address)


def encode_given(name: object, value: object) -> str:
    """A value from outside, as it is stored."""
    refuse_mask(values.check_name(name))
    text = values.encode(value)
    refuse_mask(text)
    return text


def write_at(
    tx: Transaction, owner: Address, box: Box, wanted: Mapping[str, str | None]
) -> list[Edit]:
    """Write one box of several, so that a refusal says which."""
    try:
        return contents.write(tx, box, wanted)
    except InputError as error:
        raise error.at(str(owner.box(box.node, box.scope))) from None


def emptied(tx: Transaction, boxes: Iterable[Box]) -> list[Edit]:
    return [
        edit
        for box in boxes
        for edit in contents.write(tx, box, dict.fromkeys(sorted(contents.names(tx, box))))
    ]


def set_slot(
    session: Session,
    address: str,
    name: str,
    value: object,
    *,
    create: bool = False,
    wait: float = 0,
) -> Outcome:
    """Write one slot. With `create`, a missing template and node are made."""
    target = locating.writable(addresses.parse_box(address))
    text = encode_given(name, value)
    notices: list[str] = []

    def work(tx: Transaction) -> Outcome:
        if create:
            from holdover.ops.templates import first_use

            notices[:] = first_use.ensure_nodes(tx, target.owner, {target.node_id: {}})
        place = locked_place(session, tx, target)
        locking.require_idle(tx, place.branch)
        secrets.record_those_in(tx, place.branch, [text, jsontext.dumps(name)])
        edits = contents.write(tx, place.boxes[0], {name: text})
        return recording.conclude(tx, place.branch, recording.counted(target, edits), edits, "set")

    outcome = transactions.write(session, work, wait=wait, create=create)
    for notice in notices:
        session.notify(notice)
    return outcome


def remove_slots(
    session: Session, address: str, *names: str, purge: bool = False, wait: float = 0
) -> Outcome:
    """Give names back. With `purge`, their history goes too, and there is no undo."""
    target = addresses.parse_box(address)
    unwanted = dict.fromkeys(map(values.check_name, names))

    def work(tx: Transaction) -> Outcome:
        place = locked_place(session, tx, target)
        locking.require_idle(tx, place.branch)
        edits = contents.write(tx, place.boxes[0], unwanted)
        if purge:
            history.purge_names(tx, place.branch, place.boxes[0], unwanted)
            tasks.forget_reports(tx, place.branch)
        outcome = recording.counted(target, edits)
        recording.conclude(tx, place.branch, outcome, edits, None if purge else "rm")
        removed = {edit.name for edit in edits}
        outcome["absent"] = []
        if absent := [name for name in unwanted if name not in removed]:
            for name in absent:
                refuse_masked_name(name)
            outcome["absent"] += map(masking.scrubber_for_input(tx, place.branch).text, absent)
        return outcome

    outcome = transactions.write(session, work, wait=wait)
    if purge:
        session.erase_deleted(is_purge=True)
    return outcome


def clear(
    session: Session,
    address: str,
    *,
    purge: bool = False,
    missing_ok: bool = False,
    dry_run: bool = False,
    yes: bool = True,
    wait: float = 0,
) -> Outcome:
    """Empty a node's boxes, the shared box, or all slots of a branch. Datasets stay.

    All that a pattern matches is emptied together or not at all.
    """
    target = addresses.parse(address, pattern=True)

    def work(tx: Transaction) -> Outcome:
        # A removed node still has a past.
        places = locating.every_locked(
            tx, target, lambda b: purge and history.has_past(tx, b, target)
        )
        retention.sweep(session, tx)
        parts = [_clear(tx, place, purge=purge, dry_run=dry_run, yes=yes) for place in places]
        question = None
        if ((names := sum(part["removed"] for part in parts)) or purge) and not yes:
            where = f", in {wording.count(len(parts), 'template')}" if target.is_pattern else ""
            extra = " and erase the history there, for good" if purge else ""
            question = f"Clear {wording.count(names, 'name')} from {target}{where}{extra}?"
        return recording.joined(tx, parts, target, dry_run=dry_run, question=question)

    try:
        outcome = transactions.write(session, work, wait=wait, dry_run=dry_run)
    except NotFoundError:
        if missing_ok:
            session.say_if_missing()
            return recording.counted(target, [], dry_run=dry_run)
        raise
    if purge and not dry_run:
        session.erase_deleted(is_purge=True)
    return outcome


def _clear(tx: Transaction, place: Place, *, purge: bool, dry_run: bool, yes: bool) -> Outcome:
    blocked_by = locking.require_idle(tx, place.branch, dry_run=dry_run)
    edits = emptied(tx, sorted(place.boxes, key=lambda box: box.scope == "shared"))
    if purge:
        history.purge(tx, place.branch, place.address)
        tasks.forget_reports(tx, place.branch)
    outcome = recording.counted(
        place.address, edits, dry_run=dry_run or not yes, blocked_by=blocked_by
    )
    return recording.conclude(tx, place.branch, outcome, edits, None if purge else "clear")
