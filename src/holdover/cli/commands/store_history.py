"""`holdover store log` and `undo`."""

from functools import partial
from typing import Annotated

import typer

from holdover.cli import options as o
from holdover.cli.invocation import session
from holdover.cli.terminal import asking, output, reporting
from holdover.model import wording
from holdover.ops.history import undoing

app = typer.Typer()

_UNDO_EXAMPLES = """
    holdover store undo 42                  # as `store log` numbers it
    holdover store undo task:17 --dry-run   # back to before that run
"""


@app.command("log")
def log(address: o.Address, limit: o.Limit = 50, as_json: o.AsJson = False) -> None:
    """List the changes at an address, newest first."""
    changes = undoing.log(session(), address, limit=limit)
    if as_json:
        output.json({"changes": changes})
    else:
        from holdover.cli.rendering import change_tables, tables

        tables.show(change_tables.log(changes))
    reporting.mention_limit(len(changes), limit)


@app.command("undo", epilog=_UNDO_EXAMPLES)
def undo(
    change: Annotated[
        str, typer.Argument(metavar="CHANGE", help="A change's id, or task:17 for a whole task.")
    ],
    dry_run: o.DryRun = False,
    yes: o.Yes = False,
    wait: o.Wait = 0,
    as_json: o.AsJson = False,
) -> None:
    """Put back the values from before a change. Asks if one has moved since."""
    outcome = asking.confirmed(
        partial(undoing.undo, session(), change, dry_run=dry_run, wait=wait), yes
    )
    if skipped := outcome.get("skipped"):
        output.notice(f"Left out, because the node is gone: {wording.listed(skipped)}.")
    reporting.report(outcome, as_json=as_json)
