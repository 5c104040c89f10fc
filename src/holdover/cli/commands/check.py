"""`holdover check`."""

import typer

from holdover.catalog.inventory import described
from holdover.cli import failures
from holdover.cli import options as o
from holdover.cli.invocation import session
from holdover.cli.terminal import output
from holdover.model import wording

app = typer.Typer()


@app.command("check")
def check(as_json: o.AsJson = False) -> None:
    """Verify the store and its dataset files. Exits 1 if any of it is damaged."""
    from holdover.ops.admin import checking

    checkup = checking.check(session())
    if as_json:
        output.json(checkup)
    elif checkup["ok"] and checkup["holds"]:
        output.line(f"{checkup['store']} is sound.")
        output.line(f"It holds {described(checkup['holds'])}.")
    else:
        for damage in checkup["damage"]:
            output.line(": ".join(filter(None, (damage["address"], damage["problem"]))))
    if not checkup["ok"]:
        output.error(
            f"Found {wording.count(len(checkup['damage']), 'problem')} in {checkup['store']}.",
            "Nothing was changed. To restore a backup, run `holdover copy BACKUP STORE --replace`.",
        )
        raise typer.Exit(failures.FAILED)
