"""The node kinds whose wires carry rows. polars is imported only once there are rows to read."""

from collections.abc import Callable

from holdover.runner.context import Context
from holdover.runner.node import Body, Node
from holdover.runner.tables import endpoints, operation, storage

_KINDS: dict[str, Callable[[Node], Callable[[Context], object]]] = {
    "data_storage": storage.Storage,
    "file_input": endpoints.FileInput,
    "static_data": endpoints.StaticData,
    "operation": operation.Operation,
    "save_file": endpoints.SaveFile,
}


def build(node: Node) -> Body:
    activate = _KINDS[node.definition["kind"]](node)

    async def body(context: Context) -> object:
        return await node.in_thread(activate, context)

    return body
