"""Append takes a file's rows once, also when other nodes stand between the file and the dataset.

SQL can be run again, so the dataset takes what the new rows add to its result. Code cannot, so a
pattern's files hand it their new rows alone, if it serves nothing but that dataset.
"""

from collections.abc import Sequence
from copy import copy
from typing import TYPE_CHECKING, NamedTuple

from holdover.datasets import inputs
from holdover.datasets.columns import RESERVED_PREFIX
from holdover.datasets.inputs import Input
from holdover.datasets.modes import Rule
from holdover.datasets.taken import Taken
from holdover.model.read_options import ReadOptions
from holdover.ops import dataset_loading
from holdover.runner.node import Node, Run
from holdover.runner.tables import wires
from holdover.template.definition import DATA_STORAGE

if TYPE_CHECKING:
    import polars as pl


class Wire(NamedTuple):
    """Into a dataset. Each has its own memory, as two filters may pick rows of the same file."""

    sender: str
    dataset: str


class _News(NamedTuple):
    old_rows: list[int]
    """For each input of a table, how many of its first rows have come down the wire before."""
    files: list[Taken]


def through_code(node: Node) -> Wire | None:
    """The wire by which all of a source's rows reach an Append, if code is on their one way."""
    nodes, sender, has_code = node.run.definition["nodes"], node.id, False
    if node.definition.get("inputs") or node.run.streaming:
        return None
    while len(takers := wires.taker_ids(node.run, sender)) == 1:
        taker = nodes[takers[0]]
        if taker["kind"] == DATA_STORAGE:
            is_wanted = has_code and Rule.of(taker).mode == "append"
            return Wire(sender, takers[0]) if is_wanted else None
        if taker["kind"] not in ("operation", "logic") or len(taker["inputs"]) > 1:
            break
        sender, has_code = takers[0], has_code or "sql" not in taker
    return None


def only_new(node: Node, table: wires.Unread, wire: Wire) -> wires.Table:
    """The rows that have not come down the wire. `new_inputs` credits their files at its end."""
    old_rows, files = _news(node, table, wire)
    node.run.shared(_under_way)[wire] = files
    rows = table.sliced([slice(count, None) for count in old_rows]).rows()
    return wires.Table(table.label, lambda: rows, is_message=False)


def new_inputs(node: Node, table: wires.Table, wire: Wire) -> Sequence[Input] | None:
    """What an Append takes of a table that was made from files. None for any other table."""
    if (files := node.run.shared(_under_way).pop(wire, None)) is not None:
        return _standing_for(table.inputs(), files)
    recipe = table.recipe
    if isinstance(table, wires.Unread) or not (recipe and recipe.has_files):
        return None
    news = {source: _news(node, source, wire) for source in recipe.sources}
    files = [file for each in news.values() for file in each.files]
    if not files:
        return []
    rows = table.rows()
    if any(any(each.old_rows) for each in news.values()):
        old = {one: one.sliced(list(map(slice, each.old_rows))) for one, each in news.items()}
        rows = _without(rows, recipe.make(old).rows())
    return _standing_for([inputs.of(rows, ReadOptions(), table.label)], files)


def _under_way(_run: Run) -> dict[Wire, list[Taken]]:
    return {}


def _standing_for(given: Sequence[Input], files: Sequence[Taken]) -> list[Input]:
    return [one._replace(stands_for=(*files,)) for one in given if files or len(one.data)]


def _news(node: Node, table: wires.Unread, wire: Wire) -> _News:
    found = [copy(each) for each in table.found()]
    for each in found:
        digest = f"{each.source.digest}>{wire.sender}"
        each.source = each.source._replace(digest=digest, is_file=True)
    fresh = dataset_loading.not_yet_taken(node.run.task, wire.dataset, [f.source for f in found])
    pasts = {one.digest: one.past for one in fresh}
    news = _News([], [])
    for each in found:
        if (past := pasts.pop(each.source.digest, None)) is None:
            news.old_rows.append(each.count)
            continue
        overlap = each.overlap(past)
        news.old_rows.append(overlap.rows)
        news.files.append(each.taken())
        if overlap.is_unfinished:
            node.note(
                f"A line of {each.source.label} has grown since {wire.sender} read it, so it is "
                "read again. A row that was made from its first part stays."
            )
    return news


def _without(rows: "pl.LazyFrame", old: "pl.LazyFrame") -> "pl.LazyFrame":
    """Each old row cancels one equal row."""
    import polars as pl

    from holdover.datasets import keys

    names, row, nth = rows.collect_schema().names(), f"{RESERVED_PREFIX}_row", RESERVED_PREFIX
    if not names or old.collect_schema() != rows.collect_schema():
        return rows

    def counted(frame: pl.LazyFrame) -> pl.LazyFrame:
        whole = frame.with_columns(pl.struct(keys.numbered(names)).alias(row))
        return whole.with_columns(pl.int_range(pl.len()).over(row).alias(nth))

    new = counted(rows).join(
        counted(old), on=[row, nth], how="anti", nulls_equal=True, maintain_order="left"
    )
    return new.drop(row, nth)
