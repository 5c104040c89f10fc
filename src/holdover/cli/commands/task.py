"""`holdover task`."""

from typing import Annotated

import typer

from holdover.cli import options as o
from holdover.cli import parser, rendering
from holdover.cli.invocation import session
from holdover.cli.terminal import asking, output, reporting
from holdover.model import wording
from holdover.model.records import Status
from holdover.ops.tasks import retention, tasks

app = parser.Commands(name="task", help="Start, inspect, resume, stop and delete tasks.")

OneMessage = Annotated[
    int | None, typer.Option(metavar="ID", help="Only this one of its stored messages.")
]


@app.command("start", cls=parser.Changing)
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
    reporting.result({"tasks": found}, as_json, lambda: rendering.task_tables.listing(found))
    reporting.mention_limit(len(found), limit)


@app.command("show")
def show(task: o.TaskId, as_json: o.AsJson = False) -> None:
    """Show what a task did, what it changed and what it holds."""
    details = tasks.show_task(session(), task)
    reporting.result(details, as_json, lambda: rendering.task_tables.details(details))


@app.command("resume")
def resume(
    task: o.TaskId,
    given: Annotated[
        str | None,
        typer.Option("--input", metavar="JSON", help="The node's input, in place of the message."),
    ] = None,
    answer: Annotated[
        str | None,
        typer.Option("--output", metavar="JSON", help="Send this on; do not run the node again."),
    ] = None,
    message: OneMessage = None,
    as_json: o.AsJson = False,
) -> None:
    """Give a task's deferred messages to their nodes again, and run on from there."""
    from holdover.cli.terminal.run_display import Display
    from holdover.runner import running

    with Display() as display:
        outcome = running.resume_task(
            session(),
            task,
            input=running.UNSET if given is None else o.given_json(given, "--input"),
            output=running.UNSET if answer is None else o.given_json(answer, "--output"),
            message=message,
            watcher=display,
        )
    display.conclude(outcome, as_json=as_json)


@app.command("stop")
def stop(task: o.TaskId, yes: o.Yes = False, as_json: o.AsJson = False) -> None:
    """Stop a task, and the run of its process. Asks if it has deferred messages."""
    view = asking.confirmed(tasks.stop_task, session(), task, yes=yes)
    reporting.result(view, as_json)
    ending = "is stopped" if view["status"] == "stopped" else f"had ended: {view['status']}"
    output.notice(f"Task {view['task']} {ending}.")


@app.command("drop")
def drop(
    task: o.TaskId, message: OneMessage = None, yes: o.Yes = False, as_json: o.AsJson = False
) -> None:
    """Give up a task's stored messages, so that no run delivers them. Asks first."""
    view = asking.confirmed(tasks.drop_messages, session(), task, message=message, yes=yes)
    reporting.result(view, as_json)
    dropped = wording.count(view["dropped"], "stored message")
    output.notice(f"Dropped {dropped} of task {view['task']}.")


@app.command("rm")
def rm(task: o.TaskId, yes: o.Yes = False, as_json: o.AsJson = False) -> None:
    """Delete a task that has ended, and its own data. Asks if it has stored messages."""
    view = asking.confirmed(tasks.delete_task, session(), task, yes=yes)
    reporting.result(view, as_json)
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
    reporting.result(pruned, as_json)
    dropped = wording.count(pruned["tasks"], "task"), wording.count(pruned["changes"], "change")
    output.notice(f"Deleted {' and '.join(dropped)}.")
