"""`data_storage`: takes its wires' rows, and passes on the whole stored dataset."""

from collections.abc import Iterator
from typing import Any

from holdover.datasets.inputs import Input
from holdover.datasets.modes import Rule
from holdover.ops import dataset_loading, dataset_reading
from holdover.ops.dataset_loading import Loaded, Request
from holdover.runner.context import Context
from holdover.runner.node import Node
from holdover.runner.tables import wires


class _Stored(wires.Table):
    """Its files are opened by whoever takes it, so that a queue of these holds none."""

    def __init__(self, node: Node, loaded: Loaded, *, is_message: bool) -> None:
        super().__init__(
            f"the dataset of {node.id}",
            lambda: dataset_reading.scan(node.run.task.session, loaded["address"]),
            is_message=is_message,
        )
        self._loaded = loaded

    def summary(self) -> Any:
        return self._loaded


class Storage:
    def __init__(self, node: Node) -> None:
        self._node = node
        self._rule = Rule.of(node.definition).overridden(None, ())
        self._total: Loaded | None = None
        node.run.cleanup.callback(self._conclude)

    def __call__(self, context: Context) -> wires.Table:
        node = self._node
        tables = wires.tables_of(node, context).values()
        request = Request([given for table in tables for given in self._inputs(table)], self._rule)
        loaded = dataset_loading.load(node.run.task, node.id, request)
        for notice in loaded["notices"]:
            node.note(notice)
        self._add(loaded)
        return _Stored(node, loaded, is_message=any(table.is_message for table in tables))

    def _inputs(self, table: wires.Table) -> Iterator[Input]:
        """Two messages of one task are two events, however alike. A file is still one file."""
        is_new = self._total is not None or (self._node.run.streaming and table.is_message)
        for given in table.inputs():
            yield given._replace(digest=None) if is_new and not given.is_file else given

    def _add(self, loaded: Loaded) -> None:
        total = loaded.copy()
        if self._total:
            total["inserted"] += self._total["inserted"]
            total["updated"] += self._total["updated"]
            total["repeated"] += self._total["repeated"]
            total["skipped"] &= self._total["skipped"]
        self._total = total

    def _conclude(self) -> None:
        if self._total:
            self._node.note(f"{dataset_loading.describe(self._total).capitalize()}.")
