"""Giving out, listing and revoking the tokens that carry rights over HTTP."""

from contextlib import suppress
from typing import TypedDict, get_args

from holdover.catalog import branches, tokens
from holdover.catalog.tokens import Rights, Token
from holdover.db.driver import Transaction
from holdover.model import addresses, jsontext, values
from holdover.model.addresses import MAIN, Address
from holdover.model.errors import InputError, NotFoundError, SecretError
from holdover.model.records import Branch
from holdover.ops import transactions, views
from holdover.ops.secrets import masking, secrets
from holdover.ops.session import Session
from holdover.scrub.scrubber import SafeText

PREFIX = "hold_"
"""Lets a person or a secret scanner recognise a token."""


class TokenView(TypedDict):
    id: int
    template: str
    rights: Rights
    label: SafeText | None
    created_at: str


class NewToken(TokenView):
    token: str


def create_token(
    session: Session, template: str, rights: Rights, *, label: str | None = None
) -> NewToken:
    """Make a token for a template and all its branches. Only this call ever shows it."""
    if rights not in get_args(Rights):
        raise InputError(f"{rights!r} is not a kind of rights.", "Use view or edit.")
    if label is not None:
        values.check_line(label, "label", "Say who holds the token, such as dashboard.")
    text = PREFIX + tokens.new_credential()

    def work(tx: Transaction) -> NewToken:
        main = branches.lock(tx, _main_branch(tx, template))
        secrets.record_those_in(tx, main, [jsontext.dumps(label)] if label else [])
        token = tokens.create(tx, main.template_id, rights, label, text)
        return {**_view(tx, token), "token": text}

    return transactions.write(session, work)


def list_tokens(session: Session, template: str | None = None) -> list[TokenView]:
    """The tokens of one template, or of all, oldest first."""
    with session.db.read() as tx:
        template_id = None if template is None else _main_branch(tx, template).template_id
        return [_view(tx, token) for token in tokens.every(tx, template_id)]


def revoke_token(session: Session, token: int | str) -> TokenView:
    """Revoke a token, given by its id or in full. A running server refuses it from now on."""
    given = str(token).strip()

    def work(tx: Transaction) -> TokenView:
        # Anything but a number may be a live token with a slip in it, so it is not repeated.
        if given.isdecimal():
            found = tokens.by_id(tx, addresses.parse_number(given, "token"))
        else:
            found = tokens.by_text(tx, given)
        if found is None:
            raise NotFoundError(
                "There is no such token. It may have been revoked already.",
                "Give an id that `holdover token ls` lists.",
            )
        tokens.delete(tx, found)
        return _view(tx, found)

    return transactions.write(session, work)


def _main_branch(tx: Transaction, template: str) -> Branch:
    address = addresses.parse_branch(template)
    if address.branch != MAIN:
        raise InputError(
            f"{address} is a branch, and a token covers all the branches of its template.",
            f"Use {address.template}.",
        )
    return branches.get(tx, address)


def _view(tx: Transaction, token: Token) -> TokenView:
    label = None
    if token.label:
        # A lost key hides labels, but must not keep anyone from finding a token to revoke.
        with suppress(SecretError):
            main = branches.get(tx, Address(token.template))
            label = masking.scrubber_for(tx, main).text(token.label)
    return {
        "id": token.id,
        "template": token.template,
        "rights": token.rights,
        "label": label,
        "created_at": views.timestamp(token.created_at),
    }
