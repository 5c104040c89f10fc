"""Moving slots between addresses and files: export, import and diff."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from holdover.catalog import nodes
from holdover.db.driver import Transaction
from holdover.model import addresses, files, jsontext, values, wording
from holdover.model.addresses import Address, Scope
from holdover.model.errors import InputError
from holdover.model.records import Edit
from holdover.ops import (
    editing,
    first_use,
    liveness,
    locating,
    masking,
    outcomes,
    reading,
    secrets,
    views,
)
from holdover.ops.locating import Place
from holdover.ops.session import Session
from holdover.ops.views import EditView, Outcome
from holdover.scrub.scrubber import Scrubber
from holdover.slots import bundle, contents
from holdover.slots.bundle import Bundle, BundledBox

_Texts = dict[tuple[str, Scope], dict[str, str]]


def export_slots(
    session: Session, address: str, *, output: files.StrPath | None = None, reveal: bool = False
) -> dict[str, Any]:
    """The slots at an address as a document that `import_slots` takes, also written to `output`.

    Data that holds a secret raises `SecretError` unless you `reveal` it.
    """
    target = addresses.parse(address)
    with session.db.read() as tx:
        place = locating.locate(tx, target)
        texts = _texts(tx, place)
        if reveal:
            scrubber = masking.scrubber_for_input(tx, place.branch)
            if masking.lacks_key(tx, place.branch):
                session.notify("Without the store's key, the export cannot list all its secrets.")
        else:
            scrubber = masking.scrubber_for(tx, place.branch)
        boxes = _bundled(tx, place, texts)
    versions = [jsontext.dumps(box.node_version) for box in boxes if box.node_version]
    held = scrubber.found_in(_all_json(texts) + versions)
    if held and not reveal:
        raise reading.holds_secret(f"Nothing was exported: the data of {target}")
    document = bundle.document(target, Bundle(boxes, held))
    if output is not None:
        files.write_private(output, jsontext.pretty(document))
    return document


def import_slots(
    session: Session,
    address: str,
    source: files.StrPath | Mapping[str, Any],
    *,
    replace: bool = False,
    create: bool = False,
    dry_run: bool = False,
    yes: bool = True,
    wait: float = 0,
) -> Outcome:
    """Write an export, or plain names and values, all or nothing.

    With `replace`, other names at the address go. With `create`, missing nodes are made.
    """
    target = locating.writable(addresses.parse(address))
    given = (
        bundle.from_document(dict(source)) if isinstance(source, Mapping) else bundle.read(source)
    )
    session.secrets_in_use.update(given.secrets)
    placed = given.placed_at(target)
    texts = _encoded(target, placed)
    wanted_nodes: dict[str, dict[str, str]] = {target.node: {}} if target.node else {}
    for (node, _), box in placed.items():
        version = box.node_version
        wanted_nodes[node] = {"version": values.check_version(version)} if version else {}
    notices: list[str] = []

    def work(tx: Transaction) -> Outcome:
        if create:
            notices[:] = first_use.ensure_nodes(tx, target.owner, wanted_nodes)
        place = _narrowed(editing.locked_place(session, tx, target), given)
        blocked_by = liveness.require_idle(tx, place.branch, dry_run=dry_run)
        edits = _write(tx, place, texts, replace)
        asking = replace and bool(edits) and not (yes or dry_run)
        outcome = outcomes.conclude(
            tx, place.branch, target, edits, action="import",
            dry_run=dry_run, asking=asking, blocked_by=blocked_by, also_secret=given.secrets,
        )  # fmt: skip
        if asking:
            lost = wording.count(outcome["changed"] + outcome["removed"], "name")
            raise outcomes.ask(
                f"Replace the data of {target}, overwriting or removing {lost}?", outcome
            )
        if not dry_run:
            secrets.record(tx, place.branch, given.secrets)
            secrets.record_those_in(tx, place.branch, _all_json(texts))
        return outcome

    outcome = liveness.transact(session, work, wait=wait, dry_run=dry_run, create=create)
    for notice in [] if dry_run else notices:
        session.notify(notice)
    return outcome


def diff(session: Session, address: str, other: files.StrPath) -> list[EditView]:
    """What would change if an address held the data of another address or a file, scrubbed."""
    target = addresses.parse(address)
    given = bundle.read(other) if _is_file(other) else None
    with session.db.read() as tx:
        place = locating.locate(tx, target)
        owners = [place.branch]
        if given is None:
            other_place = locating.locate(tx, addresses.parse(os.fspath(other)))
            owners.append(other_place.branch)
            given = Bundle(_bundled(tx, other_place, _texts(tx, other_place)), [])
        session.secrets_in_use.update(given.secrets)
        scrubber = Scrubber(masking.scrubber_for(tx, *owners).secrets + given.secrets)
        ours = _texts(tx, _narrowed(place, given))
    theirs = _encoded(target, given.placed_at(target), allow_masks=True)
    edits = [
        edit
        for key in {**ours, **theirs}
        for edit in contents.differences(*key, ours.get(key, {}), theirs.get(key, {}))
        if not (edit.before and edit.after and _same(edit.before, edit.after))
    ]
    return views.of_edits(target.owner, edits, scrubber)


def _same(left: str, right: str) -> bool:
    return values.same(jsontext.loads(left), jsontext.loads(right))


def _is_file(other: files.StrPath) -> bool:
    if not isinstance(other, str) or other == files.STDIN:
        return True
    try:
        addresses.parse(other)
    except InputError:
        return True
    return Path(other).exists() and not Path(other).is_dir()


def _narrowed(place: Place, given: Bundle) -> Place:
    """A plain file speaks of one box, not of a node's two."""
    return place._replace(boxes=[place.box] if place.box else []) if given.is_plain else place


def _texts(tx: Transaction, place: Place) -> _Texts:
    return {(box.node, box.scope): contents.texts(tx, box) for box in place.boxes}


def _all_json(texts: _Texts) -> list[str]:
    names = [jsontext.dumps(list(box)) for box in texts.values()]
    return names + [text for box in texts.values() for text in box.values()]


def _bundled(tx: Transaction, place: Place, texts: _Texts) -> list[BundledBox]:
    known = nodes.of(tx, place.branch)
    return [
        BundledBox.model_construct(
            node=node,
            scope=scope,
            node_version=known[node].version if node in known else None,
            slots={name: jsontext.loads(text) for name, text in box.items()},
        )
        for (node, scope), box in texts.items()
        if box or place.address.node
    ]


def _encoded(
    target: Address, placed: Mapping[tuple[str, Scope], BundledBox], *, allow_masks: bool = False
) -> _Texts:
    texts: _Texts = {}
    for key, box in placed.items():
        texts[key] = encoded = {}
        for name, value in box.slots.items():
            try:
                encoded[name] = (
                    values.encode(value) if allow_masks else editing.encode_given(name, value)
                )
            except InputError as error:
                raise error.at(f"{target.box(*key)}, name {name!r}") from None
    return texts


def _write(tx: Transaction, place: Place, texts: _Texts, replace: bool) -> list[Edit]:
    existing = {(box.node, box.scope) for box in place.boxes}
    if unknown := [
        node for (node, scope), box in texts.items() if box and (node, scope) not in existing
    ]:
        raise nodes.missing(tx, place.branch, unknown[0])
    edits = []
    for box in place.boxes:
        dropped = dict.fromkeys(sorted(contents.names(tx, box))) if replace else {}
        try:
            edits += contents.write(tx, box, dropped | texts.get((box.node, box.scope), {}))
        except InputError as error:
            raise error.at(str(place.address.box(box.node, box.scope))) from None
    return edits
