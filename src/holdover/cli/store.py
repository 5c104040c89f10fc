"""`holdover store`."""

from functools import partial
from typing import Annotated

import typer

from holdover.cli import asking, failures, output
from holdover.cli import options as o
from holdover.cli.invocation import session
from holdover.model import files, jsontext, wording

app = typer.Typer(name="store", help="See, change and reset what nodes remember.")

MissingOk = Annotated[
    bool, typer.Option("--missing-ok", help="Treat an unknown template or node as empty.")
]
Create = Annotated[bool, typer.Option("--create", help="Make the template and node if need be.")]
Purge = Annotated[bool, typer.Option("--purge", help="Erase the history too. There is no undo.")]


@app.command("ls")
def ls(
    address: Annotated[
        str | None, typer.Argument(metavar="[ADDRESS]", help="By default, every template.")
    ] = None,
    watch: Annotated[bool, typer.Option("--watch", help="Keep it up to date.")] = False,
    as_json: o.AsJson = False,
) -> None:
    """List templates, or what the nodes at an address remember."""
    from holdover.cli import listing

    (listing.watch if watch else listing.show)(address, as_json=as_json)


@app.command("get")
def get(
    address: o.BoxAddress,
    name: o.Name,
    raw: o.Raw = False,
    default: o.Default = None,
    reveal: o.Reveal = False,
    missing_ok: MissingOk = False,
    as_json: o.AsJson = False,
) -> None:
    """Print a value as JSON, or null if it is unset. A masked value exits with 5."""
    from holdover.ops import reading

    fallback = o.given_json(default, "--default")
    view = reading.peek(
        session(), address, name, default=fallback, reveal=reveal, missing_ok=missing_ok
    )
    output.value(view if as_json else view["value"], raw=raw)
    if view["masked"]:
        output.notice("The value holds a secret, so this is not the real one. See --reveal.")
        raise typer.Exit(failures.MASKED)


@app.command("set", context_settings=o.ALLOWS_NEGATIVE_NUMBERS)
def set_(
    address: o.BoxAddress,
    name: o.Name,
    value: o.Value,
    as_string: o.AsString = False,
    create: Create = False,
    wait: o.Wait = 0,
    as_json: o.AsJson = False,
) -> None:
    """Write a value."""
    from holdover.ops import editing

    given = o.given_value(value, as_string=as_string)
    outcome = editing.set_slot(session(), address, name, given, create=create, wait=wait)
    asking.report(outcome, as_json=as_json, quiet=True)


@app.command("rm")
def rm(
    address: o.BoxAddress,
    names: o.Names,
    purge: Purge = False,
    wait: o.Wait = 0,
    as_json: o.AsJson = False,
) -> None:
    """Give names back."""
    from holdover.ops import editing

    outcome = editing.remove_slots(session(), address, *names, purge=purge, wait=wait)
    if absent := outcome.get("absent"):
        output.notice(f"Not there: {output.literal(wording.listed(absent, most=64))}.")
    asking.report(outcome, as_json=as_json)


@app.command("clear")
def clear(
    address: o.Address,
    purge: Purge = False,
    missing_ok: MissingOk = False,
    dry_run: o.DryRun = False,
    yes: o.Yes = False,
    wait: o.Wait = 0,
    as_json: o.AsJson = False,
) -> None:
    """Empty a node, the shared box, or all slots of a branch. Datasets stay."""
    from holdover.ops import editing

    outcome = asking.confirmed(
        partial(
            editing.clear,
            session(),
            address,
            purge=purge,
            missing_ok=missing_ok,
            dry_run=dry_run,
            wait=wait,
        ),
        yes,
    )
    asking.report(outcome, as_json=as_json)


@app.command("export")
def export(
    address: o.Address, file: o.Output = None, reveal: o.Reveal = False, as_json: o.AsJson = False
) -> None:
    """Write the slots at an address as JSON that `import` takes back."""
    from holdover.ops import transfer

    file = None if file == files.STDIN else file
    document = transfer.export_slots(session(), address, output=file, reveal=reveal)
    if file is None:
        output.data(output.literal(jsontext.pretty(document), keep="\n"))
        return
    names = sum(len(box["slots"]) for box in document["boxes"])
    if as_json:
        output.json({"address": document["address"], "names": names})
    output.notice(f"Exported {wording.count(names, 'name')} from {document['address']}.")


@app.command("import")
def import_(
    address: o.Address,
    file: Annotated[
        str,
        typer.Argument(
            metavar="FILE", help="An export, or names and values as JSON or TOML; - reads stdin."
        ),
    ],
    replace: Annotated[bool, typer.Option("--replace", help="Remove all other names.")] = False,
    create: Create = False,
    dry_run: o.DryRun = False,
    yes: o.Yes = False,
    wait: o.Wait = 0,
    as_json: o.AsJson = False,
) -> None:
    """Write the slots in a file, all or nothing."""
    from holdover.ops import transfer

    outcome = asking.confirmed(
        partial(
            transfer.import_slots,
            session(),
            address,
            file,
            replace=replace,
            create=create,
            dry_run=dry_run,
            wait=wait,
        ),
        yes,
    )
    asking.report(outcome, as_json=as_json)


@app.command("diff")
def diff(
    address: o.Address,
    other: Annotated[
        str, typer.Argument(metavar="ADDRESS_OR_FILE", help="What to compare it with.")
    ],
    as_json: o.AsJson = False,
) -> None:
    """Show the names that the second has added, removed and changed."""
    from holdover.ops import transfer

    edits = transfer.diff(session(), address, other)
    if as_json:
        output.json({"edits": edits})
    elif edits:
        from holdover.cli import change_tables, tables

        tables.show(change_tables.edits(edits))
    else:
        output.notice("No differences.")


@app.command("log")
def log(address: o.Address, limit: o.Limit = 50, as_json: o.AsJson = False) -> None:
    """List the changes at an address, newest first."""
    from holdover.ops import undoing

    changes = undoing.log(session(), address, limit=limit)
    if as_json:
        output.json({"changes": changes})
    else:
        from holdover.cli import change_tables, tables

        tables.show(change_tables.log(changes))
    asking.mention_limit(len(changes), limit)


@app.command("undo")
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
    from holdover.ops import undoing

    outcome = asking.confirmed(
        partial(undoing.undo, session(), change, dry_run=dry_run, wait=wait), yes
    )
    if skipped := outcome.get("skipped"):
        output.notice(f"Left out, because the node is gone: {wording.listed(skipped)}.")
    asking.report(outcome, as_json=as_json)
