"""`holdover secrets`."""

from holdover.cli import options as o
from holdover.cli import parser, rendering
from holdover.cli.invocation import session
from holdover.cli.terminal import asking, output, reporting
from holdover.model import wording
from holdover.ops.secrets import secrets

app = parser.Commands(name="secrets", help="The secrets that a template's views mask.")


@app.command("ls")
def ls(template: o.Template, as_json: o.AsJson = False) -> None:
    """List the names of the secrets that a template's tasks have used."""
    found = secrets.list_secrets(session(), template)
    reporting.result({"secrets": found}, as_json, lambda: rendering.setup_tables.secrets(found))


@app.command("forget")
def forget(template: o.Template, yes: o.Yes = False, as_json: o.AsJson = False) -> None:
    """Drop a template's recorded secrets: the way out after a lost key."""
    forgotten = asking.confirmed(secrets.forget_secrets, session(), template, yes=yes)
    reporting.result({"forgotten": forgotten}, as_json)
    output.notice(f"Forgot {wording.count(forgotten, 'secret')}.")
