"""`operation`: SQL over a node's inputs, or a Python script on them as polars frames."""

import re
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

from holdover.model.errors import InputError
from holdover.runner.context import Context
from holdover.runner.nodes import python_scripts
from holdover.runner.nodes.node import Node
from holdover.runner.nodes.tables import wires
from holdover.template.definition import DATA_STORAGE

if TYPE_CHECKING:
    import polars as pl

ALL_INPUTS = "data"

_UNCUT: dict[str, Any] = {"fmt_str_lengths": 1_000_000, "tbl_width_chars": -1}


class Operation:
    def __init__(self, node: Node) -> None:
        self._node = node

    def __call__(self, context: Context) -> wires.Table:
        tables = wires.tables_of(self._node, context)
        if "sql" not in self._node.definition:
            return self._table(self._run_script(tables, context), tables)
        table = self._table(self._query(tables), tables)
        table.recipe = self._recipe(tables)
        return table

    def _recipe(self, tables: dict[str, wires.Table]) -> wires.Recipe | None:
        recipes = {name: table.recipe for name, table in tables.items() if table.recipe}

        def make(sources: Mapping[wires.Unread, wires.Table]) -> wires.Table:
            others = {name: recipe.make(sources) for name, recipe in recipes.items()}
            return self._table(self._query(others), others)

        sources = dict.fromkeys(one for recipe in recipes.values() for one in recipe.sources)
        return wires.Recipe(list(sources), make) if len(recipes) == len(tables) else None

    def _table(self, result: Any, tables: dict[str, wires.Table]) -> wires.Table:
        is_message = any(table.is_message for table in tables.values())
        label = wires.output_label(self._node.id)
        if not hasattr(result, "lazy"):
            table = wires.as_table(self._node, result, label, is_message=is_message)
            if wires.taker_kinds(self._node) != {DATA_STORAGE}:
                table.rows()  # so that a fault in them is this node's
            table.recipe = None
            return table
        return wires.Table(label, result.lazy, is_message=is_message)

    def _query(self, tables: dict[str, wires.Table]) -> "pl.DataFrame | None":
        from holdover.datasets import queries

        sql = self._node.definition["sql"]
        frames = {name: table.rows() for name, table in tables.items()}
        is_blank = bool(frames) and not any(rows.collect_schema() for rows in frames.values())
        # Inputs that are only joined need not fit together, so this table is made on demand.
        if ALL_INPUTS not in frames and re.search(rf'(?i:from|join|,)\s*"?{ALL_INPUTS}\b', sql):
            frames[ALL_INPUTS] = wires.consolidated(self._node, list(tables.values()))
        try:
            return queries.run(sql, frames)
        except queries.NoSuchColumnError:
            if is_blank:
                return None  # an empty list has no columns to name, which is not the SQL's fault
            raise

    def _run_script(self, tables: dict[str, wires.Table], context: Context) -> Any:
        import polars as pl

        from holdover.datasets.storage import parts

        frames = {name: table.rows().collect() for name, table in tables.items()}
        context.input = frames if len(frames) > 1 else next(iter(frames.values()), None)
        try:
            # A value that polars cuts or wraps when it prints a frame could not be masked.
            with pl.Config(**_UNCUT if self._node.run.task.scrubber.secrets else {}):
                result = self._script(frames, context)
            if result is None:
                raise InputError(
                    f"The script of {self._node.id} returned nothing.",
                    "End it by returning a polars frame or a list of dicts.",
                )
            return result.collect() if isinstance(result, pl.LazyFrame) else result
        except parts.FAULTS as error:
            error.args = (parts.summary(error),)
            raise

    @cached_property
    def _script(self) -> Callable[..., Any]:
        import polars as pl

        script = python_scripts.script_of(self._node, self._node.definition)
        header = "def script(inputs, context)"
        function: Callable[..., Any] = python_scripts.compile_script(
            self._node, script, header=header, pl=pl
        )
        return function
