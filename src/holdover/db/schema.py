"""The store's format version, and the migrations that bring an older store up to it."""

import os
from pathlib import Path

from holdover.db.driver import Transaction
from holdover.model.errors import DamagedError, StoreError

FORMAT = 2

_UPSERT = "INSERT INTO meta (key, value) VALUES (?, ?) ON CONFLICT (key) DO UPDATE SET value = "


def read_meta(tx: Transaction, key: str, *, lock: bool = False) -> str | None:
    rows = tx.rows("SELECT value FROM meta WHERE key = ?" + (" {for_update}" if lock else ""), key)
    return str(rows[0][0]) if rows else None


def all_meta(tx: Transaction) -> dict[str, str]:
    """What a copy takes along. The format is not among it: each store has its own."""
    return dict(tx.rows("SELECT key, value FROM meta WHERE key <> 'format'"))


def write_meta(tx: Transaction, key: str, value: str | None) -> None:
    if value is None:
        tx.run("DELETE FROM meta WHERE key = ?", key)
    else:
        tx.run(_UPSERT + "excluded.value", key, value)


def claim_meta(tx: Transaction, key: str, value: str) -> str:
    """Set a value unless it is set, and return the one that stands, locked."""
    return str(tx.rows(_UPSERT + "meta.value RETURNING value", key, value)[0][0])


def stored_format(tx: Transaction) -> int:
    """The store's format, 0 for an empty database. A newer one is refused."""
    if not tx.has_table("meta"):
        return 0
    found = read_meta(tx, "format") or ""
    if not found.isdecimal():
        raise DamagedError("The store does not say its format.", "Restore it from a backup.")
    if int(found) > FORMAT:
        raise StoreError(
            f"The store has format {found}, and this Holdover reads up to format {FORMAT}.",
            "Upgrade Holdover.",
        )
    return int(found)


def migrate(tx: Transaction, target: int = FORMAT) -> None:
    """Apply the missing migrations, if any. The driver keeps other processes out meanwhile."""
    if (found := stored_format(tx)) >= target:
        return
    # Not `glob`, which finds nothing when it cannot list the folder.
    for script in sorted(Path(__file__).with_name("migrations").iterdir()):
        if script.suffix == ".sql" and found < int(script.name[:4]) <= target:
            tx.script(script.read_text(encoding="utf-8"))
    write_meta(tx, "format", str(target))
    claim_meta(tx, "salt", os.urandom(16).hex())
