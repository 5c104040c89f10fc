"""`holdover branch`."""

from typing import Annotated

import typer

from holdover.cli import options as o
from holdover.cli import parser, rendering
from holdover.cli.invocation import session
from holdover.cli.terminal import asking, reporting
from holdover.model.addresses import MAIN
from holdover.ops.listing import list_branches
from holdover.ops.templates import branching

app = parser.Commands(name="branch", help="Try changes to a template on data of their own.")

Branch = Annotated[str, typer.Argument(metavar="TEMPLATE@BRANCH", help="Such as mail@dev.")]


@app.command("create")
def create(
    branch: Branch,
    parent: Annotated[str, typer.Option("--from", metavar="NAME", help="Its parent.")] = MAIN,
    as_json: o.AsJson = False,
) -> None:
    """Start a branch with its parent's definition and no data."""
    reporting.report_creation(
        branching.create_branch(session(), branch, parent=parent), as_json=as_json
    )


@app.command("ls")
def ls(template: o.AnyTemplate = None, as_json: o.AsJson = False) -> None:
    """List a template's branches."""
    found = list_branches(session(), template)
    reporting.result({"branches": found}, as_json, lambda: rendering.store_tables.branches(found))


@app.command("merge", cls=parser.Changing)
def merge(
    branch: Branch,
    carry: o.Carry = None,
    migrate: o.Migrate = None,
    dry_run: o.DryRun = False,
    yes: o.Yes = False,
    wait: o.Wait = 0,
    as_json: o.AsJson = False,
) -> None:
    """Save a branch's changes onto its parent, and delete the branch.

    None of its data is copied. A node that both sides changed is a conflict, and nothing is merged.
    """
    plan = asking.confirmed(
        branching.merge_branch,
        session(),
        branch,
        carry=carry or (),
        migrate=migrate,
        dry_run=dry_run,
        wait=wait,
        yes=yes,
    )
    reporting.report_save(plan, as_json=as_json)


@app.command("discard")
def discard(
    branch: Branch,
    dry_run: o.DryRun = False,
    yes: o.Yes = False,
    wait: o.Wait = 0,
    as_json: o.AsJson = False,
) -> None:
    """Delete a branch with its data, tasks and history."""
    deletion = asking.confirmed(
        branching.discard_branch, session(), branch, dry_run=dry_run, wait=wait, yes=yes
    )
    reporting.report_deletion(deletion, as_json=as_json)
