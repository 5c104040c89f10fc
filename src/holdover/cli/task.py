"""`holdover task`."""

from functools import partial
from typing import Annotated

import typer

from holdover.cli import asking, output
from holdover.cli import options as o
from holdover.cli.invocation import session
from holdover.model import wording
from holdover.model.records import Status
from holdover.ops import retention, tasks

app = typer.Typer(name="task", help="Start, inspect, stop and delete tasks.")


@app.command("start")
def start(
    template: o.Template,
    pending: Annotated[bool, typer.Option("--pending", help="Start it as pending.")] = False,
    as_json: o.AsJson = False,
) -> None:
    """Open a task by hand and print its id. It locks the branch until it is stopped."""
    started = tasks.start_task(session(), template, pending=pending)
    output.json(started if as_json else started["task"])


@app.command("ls")
def ls(
    template: o.AnyTemplate = None,
    status: Annotated[Status | None, typer.Option(help="Only tasks with this status.")] = None,
    limit: o.Limit = 50,
    as_json: o.AsJson = False,
) -> None:
    """List tasks, newest first."""
    found = tasks.list_tasks(session(), template, status=status, limit=limit)
    if as_json:
        output.json({"tasks": found})
    else:
        from holdover.cli import tables, task_tables

        tables.show(task_tables.listing(found))
    asking.mention_limit(len(found), limit)


@app.command("show")
def show(task: o.TaskId, as_json: o.AsJson = False) -> None:
    """Show what a task did, what it changed and what it holds."""
    details = tasks.show_task(session(), task)
    if as_json:
        output.json(details)
    else:
        from holdover.cli import tables, task_tables

        tables.show(task_tables.details(details))


@app.command("stop")
def stop(task: o.TaskId, yes: o.Yes = False, as_json: o.AsJson = False) -> None:
    """Stop a task, and the run of its process. Asks if it has stored messages."""
    view = asking.confirmed(partial(tasks.stop_task, session(), task), yes)
    if as_json:
        output.json(view)
    ending = "is stopped" if view["status"] == "stopped" else f"had ended: {view['status']}"
    output.notice(f"Task {view['task']} {ending}.")


@app.command("rm")
def rm(task: o.TaskId, as_json: o.AsJson = False) -> None:
    """Delete a task that has ended, and its own data."""
    view = tasks.delete_task(session(), task)
    if as_json:
        output.json(view)
    output.notice(f"Deleted task {view['task']}.")


@app.command("prune")
def prune(
    older_than: Annotated[
        str | None, typer.Option(metavar="AGE", help="Such as 7d. By default, the retention.")
    ] = None,
    as_json: o.AsJson = False,
) -> None:
    """Delete old tasks and history now, which also happens by itself."""
    pruned = retention.prune_tasks(session(), older_than=older_than)
    if as_json:
        output.json(pruned)
    dropped = wording.count(pruned["tasks"], "task"), wording.count(pruned["changes"], "change")
    output.notice(f"Deleted {' and '.join(dropped)}.")
