"""`holdover token`."""

from typing import Annotated

import typer

from holdover.catalog.tokens import Rights
from holdover.cli import options as o
from holdover.cli import parser, rendering
from holdover.cli.invocation import session
from holdover.cli.terminal import output, reporting
from holdover.ops.access import tokens

app = parser.Commands(name="token", help="Give rights on a template to clients of the server.")


@app.command("create")
def create(
    template: Annotated[str, typer.Argument(metavar="TEMPLATE", help="Such as mail.")],
    rights: Annotated[
        Rights, typer.Option(help="view reads its tasks' data; edit reads and changes all of it.")
    ],
    label: Annotated[str | None, typer.Option(metavar="TEXT", help="Who holds it.")] = None,
    as_json: o.AsJson = False,
) -> None:
    """Print a new token for a template and its branches."""
    made = tokens.create_token(session(), template, rights, label=label)
    reporting.result(made, as_json, lines=[made["token"]])
    output.notice(
        f"Token {made['id']} has {rights} rights on {made['template']}. It is not shown again."
    )


@app.command("ls")
def ls(template: o.AnyTemplate = None, as_json: o.AsJson = False) -> None:
    """List tokens. The store keeps only their hashes."""
    found = tokens.list_tokens(session(), template)
    reporting.result({"tokens": found}, as_json, lambda: rendering.setup_tables.tokens(found))


@app.command("revoke")
def revoke(
    token: Annotated[str, typer.Argument(metavar="ID", help="The token's id, or the token.")],
    as_json: o.AsJson = False,
) -> None:
    """Revoke a token. A running server refuses it at once."""
    revoked = tokens.revoke_token(session(), token)
    reporting.result(revoked, as_json)
    output.notice(f"Revoked token {revoked['id']} of {revoked['template']}.")
