"""`holdover info`."""

from holdover.cli import options as o
from holdover.cli import parser
from holdover.cli.invocation import session
from holdover.cli.terminal import reporting
from holdover.model import wording

app = parser.Commands()


@app.command("info")
def info(as_json: o.AsJson = False) -> None:
    """Show which store is in use, and why."""
    from holdover.ops.admin.info import info

    view = info(session())
    state = f"format {view['format']}, {wording.count(view['templates'], 'template')}"
    facts = {
        "holdover": view["version"],
        "store": view["store"],
        "chosen by": view["source"],
        "state": state if view["exists"] else "not made yet; the first write makes it",
        "config file": view["config_file"],
        "key": f"{view['key']} ({view['key_status']})",
    }
    # Not a table, which would break a long path across lines.
    reporting.result(view, as_json, lines=[f"{label:<13}{fact}" for label, fact in facts.items()])
