"""The node kinds whose wires carry rows. polars is imported only once there are rows to read."""

from collections.abc import Callable
from functools import partial

from holdover.runner.context import Context
from holdover.runner.node import Body, Node
from holdover.runner.tables import endpoints, operation, storage
from holdover.template.definition import DATA_STORAGE

_BLOCKING: dict[str, Callable[[Node], Callable[[Context], object]]] = {
    "file_input": endpoints.FileInput,
    "static_data": endpoints.StaticData,
    "operation": operation.Operation,
    "save_file": endpoints.SaveFile,
}


def build(node: Node) -> Body:
    kind = node.definition["kind"]
    if kind == DATA_STORAGE:
        return storage.Storage(node).activate
    return partial(node.in_thread, _BLOCKING[kind](node))
