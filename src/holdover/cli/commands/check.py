"""`holdover check`."""

import typer

from holdover.catalog.transfer import described
from holdover.cli import failures, parser
from holdover.cli import options as o
from holdover.cli.invocation import session
from holdover.cli.terminal import output, reporting
from holdover.model import wording

app = parser.Commands()


@app.command("check")
def check(as_json: o.AsJson = False) -> None:
    """Verify the store and its dataset files. Exits 1 if any of it is damaged."""
    from holdover.ops.admin import checking

    checkup = checking.check(session())
    if checkup["ok"] and checkup["holds"]:
        lines = [f"{checkup['store']} is sound.", f"It holds {described(checkup['holds'])}."]
    else:
        lines = [": ".join(filter(None, (d["address"], d["problem"]))) for d in checkup["damage"]]
    reporting.result(checkup, as_json, lines=lines)
    if not checkup["ok"]:
        output.error(
            f"Found {wording.count(len(checkup['damage']), 'problem')} in {checkup['store']}.",
            "Nothing was changed. To restore a backup, run `holdover copy BACKUP STORE --replace`.",
        )
        raise typer.Exit(failures.FAILED)
