"""`holdover secrets`."""

from functools import partial

import typer

from holdover.cli import options as o
from holdover.cli.invocation import session
from holdover.cli.terminal import asking, output
from holdover.model import wording
from holdover.ops.secrets import secrets

app = typer.Typer(name="secrets", help="The secrets that a template's views mask.")


@app.command("ls")
def ls(template: o.Template, as_json: o.AsJson = False) -> None:
    """List the names of the secrets that a template's tasks have used."""
    found = secrets.list_secrets(session(), template)
    if as_json:
        output.json({"secrets": found})
        return
    from holdover.cli.rendering import tables

    table = tables.table("Secret", tables.figures("Values"), "Newest recorded")
    for secret in found:
        table.add_row(secret["name"], str(secret["values"]), tables.ago(secret["recorded_at"]))
    tables.show([table if found else tables.text("No secrets recorded.", "dim")])


@app.command("forget")
def forget(template: o.Template, yes: o.Yes = False, as_json: o.AsJson = False) -> None:
    """Drop a template's recorded secrets: the way out after a lost key."""
    forgotten = asking.confirmed(partial(secrets.forget_secrets, session(), template), yes)
    if as_json:
        output.json({"forgotten": forgotten})
    output.notice(f"Forgot {wording.count(forgotten, 'secret')}.")
