"""The tables of `store ls`."""

from collections.abc import Iterator

from rich.cells import cell_len
from rich.console import RenderableType
from rich.table import Column, Table
from rich.text import Text

from holdover.cli.rendering import tables
from holdover.model import addresses, wording
from holdover.model.values import MAX_NAMES
from holdover.ops.views import BoxView, BranchView, DatasetCard, Listing

_NAME_COLUMN = 32


def branches(found: list[BranchView]) -> Iterator[RenderableType]:
    if not found:
        yield Text("No templates yet. `holdover template init` writes one to start from.", "dim")
        return
    table = tables.table(
        tables.addresses("Address"),
        *map(tables.figures, ("Nodes", "Names", "Size")),
        "Last write",
        "Active",
    )
    for branch in found:
        table.add_row(
            Text(branch["address"], "cyan"),
            f"{branch['nodes']:,}",
            f"{branch['names']:,}",
            wording.size(branch["bytes"]),
            Text(tables.ago(branch["updated_at"]), "dim"),
            wording.listed((f"task {task}" for task in branch["active_tasks"]), most=2),
        )
    yield table


def listing(found: Listing) -> Iterator[RenderableType]:
    boxes = found["boxes"]
    target = addresses.parse(found["address"], pattern=True)
    is_one_node = bool(target.node) and not target.is_pattern
    if is_one_node:
        boxes = [box for box in boxes if box["slots"]] or boxes[: 0 if found["datasets"] else 1]
    elif target.is_pattern:  # where an empty box is only noise, and a node's id is not enough
        wanted = "config" if target.config else "private"
        boxes = [
            {**box, "node": box["address"].removesuffix(":config")}
            for box in boxes
            if box["slots"] or box["scope"] == wanted
        ]
    yield Text(found["address"], "bold")
    if boxes:
        yield _index(boxes)
    elif not found["datasets"]:
        yield Text("Nothing stored.", "dim")
    yield from contents(boxes, in_full=is_one_node)
    if found["datasets"]:
        yield ""
        yield datasets(found["datasets"])
    if active := found["active_tasks"]:
        yield Text(f"\nLocked while {wording.active(active)}.", "yellow")
    if "template_data_at" in found:
        yield template_half(found["template_data_at"])


def template_half(address: str) -> Text:
    return Text(f"\nData kept between runs is on the template: holdover store ls {address}", "dim")


def _index(boxes: list[BoxView]) -> RenderableType:
    table = tables.table(
        tables.addresses("Node"), "Kind", *map(tables.figures, ("Names", "Size")), "Last write"
    )
    for box in boxes:
        slots = box["slots"]
        if box["scope"] == "shared" and table.row_count:
            table.add_section()
        table.add_row(
            _title(box),
            _kind(box),
            Text(f"{len(slots)}/{MAX_NAMES}", "red" if len(slots) == MAX_NAMES else ""),
            wording.size(sum(slot["bytes"] for slot in slots)) if slots else "",
            _last_write(box),
            style="" if slots else "dim",
        )
    return table


def _title(box: BoxView) -> Text:
    title = Text(box["node"], "cyan")
    if box["scope"] == "config":
        return title.append(" — configuration")
    return title + tables.text(f" ({box['label']})", "dim") if box["label"] else title


def _kind(box: BoxView) -> Text:
    if box["scope"] != "private":
        return Text("all nodes" if box["scope"] == "shared" else "", "dim")
    return tables.text(" ".join(filter(None, (box["kind"], box["version"]))))


def _last_write(box: BoxView) -> str:
    if not box["slots"]:
        return ""
    last = max(box["slots"], key=lambda slot: slot["updated_at"])
    writer = f"by task {last['task']}" if last["task"] else "from outside"
    return f"{tables.ago(last['updated_at'])} {writer}"


def contents(boxes: list[BoxView], *, in_full: bool = False) -> Iterator[RenderableType]:
    """Each box's address, then its names and values: a line each, or `in_full` several."""
    most = min(_NAME_COLUMN, tables.console().width * 2 // 5)
    for box in boxes:
        if not box["slots"]:
            continue
        names = [wording.literal(slot["name"]) for slot in box["slots"]]
        width = max((size for size in map(cell_len, names) if size <= most), default=0)
        yield Text(f"\n{box['address']}", "cyan", overflow="fold")
        for name, slot in zip(names, box["slots"], strict=True):
            if cell_len(name) > width:  # a name is never cut: it may have to be typed
                yield Text(f"  {name}", "bold", overflow="fold")
                name = ""
            head = Text.assemble((f"  {name}{' ' * (width - cell_len(name))}  ", "bold"))
            yield _row(head, tables.value(slot["value"], slot["masked"]), in_full)


def _row(head: Text, value: Text, in_full: bool) -> RenderableType:
    if not in_full:
        return Text.assemble(head, value, no_wrap=True, overflow="ellipsis")
    value.no_wrap, value.overflow = False, "fold"
    grid = Table.grid(Column(width=head.cell_len, no_wrap=True), Column())
    grid.add_row(head, value)
    return grid


def datasets(cards: list[DatasetCard]) -> RenderableType:
    table = tables.table(
        tables.addresses("Dataset"), "Mode", *map(tables.figures, ("Rows", "Size")), "Last load"
    )
    for card in cards:
        table.add_row(
            Text(card["address"], "cyan"),
            tables.text(tables.mode(card)),
            f"{card['rows']:,}",
            wording.size(card["bytes"]),
            tables.ago(card["updated_at"]),
        )
    return table
