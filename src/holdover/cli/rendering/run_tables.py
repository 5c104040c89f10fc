"""The summary of a run, which `task show` also gives."""

from collections.abc import Iterator

from rich.console import RenderableType
from rich.table import Column, Table
from rich.text import Text

from holdover.cli.rendering import change_tables, tables
from holdover.ops.runs.run_outcomes import RunOutcome
from holdover.ops.runs.run_reports import ReportView

_RARE_COUNTS = ("retries", "reconnects", "deferred")


def summary(outcome: RunOutcome) -> Iterator[RenderableType]:
    task, edits = outcome["task"], outcome["edits"]
    title = f"Task {task}" if task else "Sandbox run"
    yield Text.assemble(
        (f"{title} of {outcome['address']}: ", "bold"), tables.status(outcome["status"])
    )
    yield from report(outcome)
    if edits is None:
        return
    yield ""
    if not edits:
        yield Text("No slot changed.", "dim")
    elif task:
        yield Text("Slots changed", "bold")
        yield from change_tables.edits(edits)
    if not task:
        yield from _before_and_after(outcome)


def report(view: ReportView) -> Iterator[RenderableType]:
    """What each node did, and the result."""
    nodes = view["nodes"]
    if not nodes:
        return
    rare = [name for name in _RARE_COUNTS if any(node.get(name) for node in nodes)]
    titles = ("In", "Out", "Errors", *map(str.capitalize, rare))
    table = tables.table("Node", "Kind", *map(tables.figures, titles))
    for node in nodes:
        table.add_row(
            Text(node["node"], "cyan"),
            node["kind"],
            f"{node['received']:,}",
            f"{node['sent']:,}",
            Text(f"{node['errors']:,}", "red" if node["errors"] else "dim"),
            *(f"{node.get(name):,}" for name in rare),
        )
    yield table
    for node in nodes:
        style = "yellow" if node["errors"] or node["store_errors"] else ""
        for note in node["notes"]:
            yield Text.assemble(
                (f"{node['node']}: ", "cyan"),
                tables.text(note["text"], style),
                (f" ({note['count']:,} times)" if note["count"] > 1 else "", "dim"),
            )
    if view["result"] is not None:
        result = tables.value(view["result"], view["masked"])
        result.no_wrap, result.overflow = False, "fold"
        line = Table.grid(Column(style="bold"), Column(), padding=(0, 2))
        line.add_row("Result", result)
        yield from ("", line)


def _before_and_after(outcome: RunOutcome) -> Iterator[RenderableType]:
    table = tables.table("Address", "Name", "Before", "After")
    unset = Text("unset", "dim")
    for edit in outcome["edits"] or []:
        before, after = (
            tables.value(side, edit["masked"]) for side in (edit["before"], edit["after"])
        )
        table.add_row(
            Text(edit["address"], "cyan"),
            tables.text(edit["name"]),
            unset if edit["change"] == "added" else before,
            unset if edit["change"] == "removed" else after,
        )
    for dataset in outcome["datasets"]:
        counts = f"{dataset['before']:,}", f"{dataset['after']:,}"
        table.add_row(Text(dataset["address"], "cyan"), Text("rows", "dim"), *counts)
    if table.row_count:
        yield table
    yield Text("Nothing was kept.", "dim")
