"""Keeping a copy masked when its export was made, or is read, with no key.

Without the key, nobody can tell which secrets the values hold. So such an export carries all of
its template's, still sealed, and whoever reads it later opens them or keeps them as they are.
"""

from holdover.catalog import secrets
from holdover.db import schema
from holdover.db.driver import Transaction
from holdover.model.errors import SecretError
from holdover.model.records import Branch
from holdover.ops import config
from holdover.ops.secrets import masking
from holdover.ops.session import Session
from holdover.slots.bundle import Bundle, Sealed


def beyond_reading(tx: Transaction, branch: Branch) -> Sealed | None:
    """The template's secrets, if this user cannot open them."""
    if not masking.lacks_key(tx, branch):
        return None
    public_key = schema.read_meta(tx, masking.PUBLIC_KEY) or ""
    return Sealed(public_key, secrets.of(tx, branch.template_id))


def opened(session: Session, bundle: Bundle) -> Bundle:
    """The bundle with its secrets unsealed, if this user has their key. Errors then mask them."""
    if bundle.sealed:
        from holdover.scrub import keys

        key = keys.find(config.key_file())
        if key and key.public == bundle.sealed.public_key:
            unsealed = map(key.unseal, bundle.sealed.secrets)
            bundle = bundle._replace(secrets=(*bundle.secrets, *unsealed), sealed=None)
    session.secrets_in_use.update(bundle.secrets)
    return bundle


def keep_sealed(tx: Transaction, branch: Branch, sealed: Sealed) -> bool:
    """Record secrets unopened, which serves only in a store with the key that they came from."""
    if schema.read_meta(tx, masking.PUBLIC_KEY, lock=True) != sealed.public_key:
        return False
    secrets.record(tx, branch.template_id, sealed.secrets)
    return True


def cannot_mask(way_out: str = "") -> SecretError:
    return SecretError(
        "The export was made without its store's key, so it may hold secrets that cannot be "
        "masked here.",
        f"Put that key in HOLDOVER_KEY, or export again with it.{way_out}",
    )
