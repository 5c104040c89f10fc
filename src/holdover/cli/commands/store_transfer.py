"""`holdover store export`, `import` and `diff`."""

from functools import partial
from typing import Annotated

import typer

from holdover.cli import options as o
from holdover.cli.commands.store import Create
from holdover.cli.invocation import session
from holdover.cli.terminal import asking, output, reporting, stopping
from holdover.model import files, wording
from holdover.model.terminal_text import literal
from holdover.slots import export_format, import_files

app = typer.Typer()

Format = Annotated[
    import_files.Format,
    typer.Option(help="plain takes a file's names as they are; airflow drops descriptions."),
]

_IMPORT_EXAMPLES = """
    holdover store import mail backup.json --replace
    holdover store export mail | holdover store import mail@dev -
    holdover store import etl/shared variables.json --format airflow --create
"""


@app.command("export")
def export(
    address: o.Address, file: o.Output = None, reveal: o.Reveal = False, as_json: o.AsJson = False
) -> None:
    """Write the slots at an address as JSON that `import` takes back."""
    from holdover.ops.slots import exporting

    file = None if file == files.STDIN else file
    with stopping.tidily():
        document = exporting.export_slots(session(), address, output=file, reveal=reveal)
    if file is None:
        output.data(literal(export_format.text(document), keep="\n"))
        return
    names = sum(len(box["slots"]) for box in document["boxes"])
    if as_json:
        output.json({"address": document["address"], "names": names})
    output.notice(f"Exported {wording.count(names, 'name')} from {document['address']}.")


@app.command("import", epilog=_IMPORT_EXAMPLES)
def import_(
    address: o.Address,
    file: Annotated[
        str,
        typer.Argument(
            metavar="FILE", help="An export, or names and values as JSON or TOML; - reads stdin."
        ),
    ],
    format: Format = "auto",
    replace: Annotated[
        bool, typer.Option("--replace", help="Remove other names from the boxes that it covers.")
    ] = False,
    create: Create = False,
    reveal: Annotated[
        bool, typer.Option("--reveal", help="Take an export whose secrets cannot be masked here.")
    ] = False,
    dry_run: o.DryRun = False,
    yes: o.Yes = False,
    wait: o.Wait = 0,
    as_json: o.AsJson = False,
) -> None:
    """Write the slots in a file, all or nothing."""
    from holdover.ops.slots import importing

    attempt = partial(
        importing.import_slots,
        session(),
        address,
        import_files.read(file, format),  # once, because a pipe has nothing for a second attempt
        replace=replace,
        create=create,
        reveal=reveal,
        dry_run=dry_run,
        wait=wait,
    )
    if file == files.STDIN:
        asking.turn_to_terminal()
    reporting.report(asking.confirmed(attempt, yes), as_json=as_json)


@app.command("diff")
def diff(
    address: o.Address,
    other: Annotated[
        str, typer.Argument(metavar="ADDRESS_OR_FILE", help="What to compare it with.")
    ],
    format: Format = "auto",
    as_json: o.AsJson = False,
) -> None:
    """Show the names that the second has added, removed and changed."""
    from holdover.ops.slots import comparing

    edits = comparing.diff(session(), address, other, format=format)
    if as_json:
        output.json({"edits": edits})
    elif edits:
        from holdover.cli.rendering import change_tables, tables

        tables.show(change_tables.edits(edits))
    else:
        output.notice("No differences.")
