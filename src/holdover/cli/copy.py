"""`holdover copy`."""

from typing import Annotated

import typer

from holdover.cli import invocation, output
from holdover.cli import options as o
from holdover.cli.check import described

app = typer.Typer()


@app.command("copy")
def copy(
    source: Annotated[
        str, typer.Argument(metavar="SOURCE", help="A store's path or URL. It may be in use.")
    ],
    destination: Annotated[
        str, typer.Argument(metavar="DEST", help="The path or URL of a new or empty store.")
    ],
    dataset_folder: Annotated[
        str | None,
        typer.Option(
            metavar="FOLDER", help="Where DEST keeps datasets. On PostgreSQL, a shared folder."
        ),
    ] = None,
    as_json: o.AsJson = False,
) -> None:
    """Copy a whole store: a backup, or a move between SQLite and PostgreSQL."""
    from holdover.ops import copying

    copying.require_named(source, "source")
    invocation.choose_store(source)
    copied = copying.copy(invocation.session(), destination, dataset_folder=dataset_folder)
    if as_json:
        output.json(copied)
    else:
        output.line(f"Copied to {copied['destination']}.")
        output.line(f"It holds {described(copied['holds'])}.")
