"""Credentials, which are kept only as digests. A token gives its bearer rights on one template."""

import hashlib
import os
from typing import Literal, NamedTuple, TypeAlias

from holdover.db.driver import Transaction

Rights: TypeAlias = Literal["view", "edit"]

_SELECT = """
    SELECT k.id, k.template_id, t.name, k.rights, k.label, k.created_at
    FROM tokens k JOIN templates t ON t.id = k.template_id
"""


class Token(NamedTuple):
    id: int
    template_id: int
    template: str
    rights: Rights
    label: str | None
    created_at: int


def new_credential() -> str:
    return os.urandom(32).hex()


def digest(credential: str) -> str:
    """How a signature or token is stored. It is random, so a fast hash is enough."""
    return hashlib.sha256(credential.encode(errors="replace")).hexdigest()


def create(
    tx: Transaction, template_id: int, rights: Rights, label: str | None, text: str
) -> Token:
    [(token_id,)] = tx.rows(
        "INSERT INTO tokens (template_id, rights, label, digest, created_at)"
        " VALUES (?, ?, ?, ?, {now}) RETURNING id",
        template_id,
        rights,
        label,
        digest(text),
    )
    return Token(*tx.rows(_SELECT + "WHERE k.id = ?", token_id)[0])


def by_id(tx: Transaction, token_id: int) -> Token | None:
    rows = tx.rows(_SELECT + "WHERE k.id = ?", token_id)
    return Token(*rows[0]) if rows else None


def by_text(tx: Transaction, text: str) -> Token | None:
    rows = tx.rows(_SELECT + "WHERE k.digest = ?", digest(text))
    return Token(*rows[0]) if rows else None


def every(tx: Transaction, template_id: int | None = None) -> list[Token]:
    """One template's, or with None the whole store's, oldest first."""
    sql = _SELECT + "WHERE k.template_id = ?"
    rows = tx.rows(sql, template_id) if template_id else tx.rows(_SELECT)
    return sorted(Token(*row) for row in rows)


def delete(tx: Transaction, token: Token) -> None:
    tx.run("DELETE FROM tokens WHERE id = ?", token.id)
