"""The store's format version, and the migrations that bring an older store up to it."""

import os
from pathlib import Path

from holdover.db.driver import Transaction
from holdover.model.errors import StoreError

FORMAT = 1


def read_meta(tx: Transaction, key: str) -> str | None:
    rows = tx.rows("SELECT value FROM meta WHERE key = ?", key)
    return str(rows[0][0]) if rows else None


def write_meta(tx: Transaction, key: str, value: str | None) -> None:
    tx.run("DELETE FROM meta WHERE key = ?", key)
    if value is not None:
        claim_meta(tx, key, value)


def claim_meta(tx: Transaction, key: str, value: str) -> str:
    """Set a value unless it is set, and return the one that stands."""
    tx.run("INSERT INTO meta (key, value) VALUES (?, ?) ON CONFLICT DO NOTHING", key, value)
    return read_meta(tx, key) or value


def stored_format(tx: Transaction) -> int:
    """The store's format, 0 for an empty database. A newer one is refused."""
    if not tx.has_table("meta"):
        return 0
    found = read_meta(tx, "format") or ""
    if not found.isdecimal():
        raise StoreError("The store does not say what format it has.", "Restore it from a backup.")
    if int(found) > FORMAT:
        raise StoreError(
            f"The store has format {found}, and this Holdover reads up to format {FORMAT}.",
            "Upgrade Holdover.",
        )
    return int(found)


def migrate(tx: Transaction) -> None:
    """Apply the missing migrations. The driver keeps other processes out meanwhile."""
    scripts = sorted(Path(__file__).with_name("migrations").glob("*.sql"))
    for script in scripts[stored_format(tx) : FORMAT]:
        tx.script(script.read_text(encoding="utf-8"))
    write_meta(tx, "format", str(FORMAT))
    claim_meta(tx, "salt", os.urandom(16).hex())
