"""The node kinds whose wires carry rows. polars is imported only once there are rows to read."""

from collections.abc import Callable
from functools import partial

from holdover.model import options
from holdover.runner.context import Context
from holdover.runner.nodes.node import Body, Node
from holdover.runner.nodes.tables import endpoints, operation, storage
from holdover.template.definition import DATA_STORAGE

_BLOCKING: dict[str, Callable[[Node], Callable[[Context], object]]] = {
    "file_input": endpoints.FileInput,
    "static_data": endpoints.StaticData,
    "operation": operation.Operation,
    "save_file": endpoints.SaveFile,
}


def build(node: Node) -> Body:
    """What the node says of an option, it says of its key in the template."""
    body: Body
    with options.spelled(options.as_key):
        if (kind := node.definition["kind"]) == DATA_STORAGE:
            body = storage.Storage(node).activate
        else:
            body = partial(node.in_thread, _BLOCKING[kind](node))

    async def activate(context: Context) -> object:
        with options.spelled(options.as_key):
            return await body(context)

    return activate
