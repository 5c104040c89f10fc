"""Finding out which secrets a view has to mask."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from holdover.catalog import branches, secrets
from holdover.db import location, schema
from holdover.db.driver import Transaction
from holdover.model import shortages
from holdover.model.errors import HoldoverError, SecretError, StoreError
from holdover.model.records import Branch, SealedSecret
from holdover.ops import config
from holdover.ops.session import Session
from holdover.scrub.scrubber import SafeText, Scrubber

if TYPE_CHECKING:
    from holdover.scrub.keys import Key

PUBLIC_KEY = "public_key"


def scrubber_for(tx: Transaction, *owners: Branch) -> Scrubber:
    """Masks every secret of those branches' templates, or raises `SecretError`."""
    pairs: list[tuple[str, str]] = []
    for branch in owners:
        recorded = secrets.of(tx, branch.template_id)
        if recorded:
            pairs += map(_required_key(tx, branch).unseal, recorded)
        pairs += in_environment(tx, branch, recorded)
    return Scrubber(pairs)


def scrubber_for_input(tx: Transaction, branch: Branch | None) -> Scrubber:
    """For repeating what the caller gave, which needs no key. Never for stored values."""
    recorded = secrets.of(tx, branch.template_id if branch else None)
    return Scrubber([*in_environment(tx, branch, recorded), *readable(tx, recorded)])


def readable(tx: Transaction, recorded: list[SealedSecret]) -> list[tuple[str, str]]:
    """Those that this user can unseal: none without the key, and no damaged one."""
    pairs = []
    if recorded and (key := matching_key(tx)):
        for secret in recorded:
            with suppress(SecretError):
                pairs.append(key.unseal(secret))
    return pairs


def in_environment(
    tx: Transaction, branch: Branch | None, recorded: Iterable[SealedSecret]
) -> list[tuple[str, str]]:
    """The present values of the variables that the template, or any, calls secrets."""
    family = branches.every(tx, branch.template if branch else None)
    names = {name for member in family for name in member.secret_names}
    names.update(secret.name for secret in recorded)
    return [(name, os.environ[name]) for name in names if os.environ.get(name)]


def matching_key(tx: Transaction) -> "Key | None":
    """The store's key, if this user has it."""
    from holdover.scrub import keys

    key = keys.find(config.key_file())
    return key if key and key.public == schema.read_meta(tx, PUBLIC_KEY) else None


def lacks_key(tx: Transaction, branch: Branch) -> bool:
    """Whether the template's stored data is beyond scrubbing for this user."""
    return bool(secrets.of(tx, branch.template_id)) and matching_key(tx) is None


def _required_key(tx: Transaction, branch: Branch) -> "Key":
    if key := matching_key(tx):
        return key
    raise SecretError(
        f"{branch.template} has used secrets, and the store's key is missing or wrong, "
        "so its data cannot be scrubbed and is not shown.",
        f"Put the key in HOLDOVER_KEY or {config.key_file()}. If it is lost, run "
        f"`holdover secrets forget {branch.template}`.",
    )


def scrubber_for_error(session: Session, error: Exception) -> Scrubber:
    """Errors repeat what they were given, so this masks every secret that it can find."""
    pairs = list(session.secrets_in_use)
    # Asking a store that has just failed would only fail again, perhaps slowly.
    if not isinstance(error, StoreError):
        with suppress(HoldoverError), session.db.read() as tx:
            pairs += scrubber_for_input(tx, None).secrets
    return Scrubber(pairs)


def mask_error(error: HoldoverError, scrubber: Scrubber) -> None:
    error.args = tuple(mask_message(part, scrubber) for part in error.args)


def mask_message(text: str, scrubber: Scrubber) -> SafeText:
    return SafeText(location.without_password(scrubber.text(text)))


@contextmanager
def masked_errors(session: Session) -> Iterator[None]:
    """Every front end calls operations inside this."""
    try:
        with shortages.named():
            yield
    except HoldoverError as error:
        mask_error(error, scrubber_for_error(session, error))
        raise
