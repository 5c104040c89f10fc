"""The tables of `task ls` and `task show`."""

from collections.abc import Iterator
from datetime import datetime

from rich.console import RenderableType
from rich.text import Text

from holdover.cli.rendering import change_tables, run_tables, store_tables, tables
from holdover.model.wording import literal
from holdover.ops.views import ListedTask, TaskDetails, TaskView

_MOST_MESSAGES = 50


def listing(found: list[ListedTask]) -> Iterator[RenderableType]:
    if not found:
        yield Text("No tasks.", "dim")
        return
    table = tables.table(
        tables.figures("Task"), "Template", "Status", "Origin", "Started", tables.figures("Took")
    )
    for task in found:
        table.add_row(
            str(task["task"]),
            Text(task["address"], "cyan"),
            tables.status(task["status"]),
            _origin(task),
            tables.ago(task["started_at"]),
            _duration(task) or "",
        )
    yield table


def details(task: TaskDetails) -> Iterator[RenderableType]:
    yield Text.assemble(
        (f"Task {task['task']} of {task['address']}: ", "bold"), tables.status(task["status"])
    )
    yield tables.fields(
        [
            ("origin", _origin(task)),
            ("actor", task["actor"] and literal(task["actor"])),
            ("command", task["command"] and literal(task["command"])),
            ("reason", task["reason"] and literal(task["reason"])),
            ("started", f"{task['started_at'][:19]}Z, {tables.ago(task['started_at'])}"),
            ("took", _duration(task)),
            ("error", task["error"]),
        ]
    )
    if task["cold_starts"]:
        yield from ("", *change_tables.nodes(task["cold_starts"]))
    if task["report"]:
        yield from ("", *run_tables.report(task["report"]))
    if task["edits"] or task["datasets"]:
        yield Text(f"\nChange {task['change']}", "bold")
        yield from change_tables.row_edits(task["datasets"])
        yield from change_tables.edits(task["edits"])
    yield from store_tables.contents(task["boxes"])
    if task["messages"]:
        yield from _messages(task)
    yield store_tables.template_half(task["template_data_at"])


def _messages(task: TaskDetails) -> Iterator[RenderableType]:
    table = tables.table(tables.figures("Id"), "Stored at", "Why", "Message")
    for message in task["messages"][:_MOST_MESSAGES]:
        if message["wire"]:
            why = f"join, from {message['wire']}"
        else:
            why = f"{message['reason']}: {message['note']}".removesuffix(": ")
        table.add_row(
            str(message["id"]),
            Text(message["node"], "cyan"),
            tables.text(why),
            tables.value(message["value"], message["masked"]),
        )
    yield from ("", table)
    if more := task["stored_messages"] - table.row_count:
        yield Text(f"and {more:,} more", "dim")


def _origin(task: TaskView) -> str:
    return f"{task['origin']}, temporary" if task["temporary"] else task["origin"]


def _duration(task: TaskView) -> str | None:
    if task["ended_at"] is None:
        return None
    took = datetime.fromisoformat(task["ended_at"]) - datetime.fromisoformat(task["started_at"])
    seconds = max(0, took.total_seconds())
    return f"{seconds:.2f} s" if seconds < 60 else str(took).partition(".")[0]
