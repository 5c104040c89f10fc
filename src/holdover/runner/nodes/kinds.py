"""What each kind of node runs. A kind or language is imported only if the template has it."""

from typing import Any, NamedTuple

from holdover.runner.nodes import handler_imports, python_scripts
from holdover.runner.nodes.node import Body, Node
from holdover.runner.nodes.services import Service

MOST_SCRIPTS_AT_ONCE = 64  # activations of one node
MOST_THREADS_OR_PROCESSES = 16


class Program(NamedTuple):
    body: Body | Service
    computed: dict[str, Body]
    most_at_once: int
    takes_opaque: bool = False


async def load(node: Node, *, is_source: bool) -> Program:
    definition = node.definition
    body: Body | Service
    most = MOST_THREADS_OR_PROCESSES
    match definition["kind"]:
        case "logic":
            body, most = await _script(node, definition), MOST_SCRIPTS_AT_ONCE
        case "service":
            handler = await node.in_thread(handler_imports.load, node)
            body = Service(node, handler, is_source=is_source)
        case "command":
            from holdover.runner.nodes import commands

            body = await commands.build(node)
        case _:
            from holdover.runner.nodes import tables

            return Program(await node.in_thread(tables.build, node), {}, 1, takes_opaque=True)
    fields = definition.get("computed", {})
    computed = {name: await _script(node, field) for name, field in fields.items()}
    return Program(body, computed, most if definition.get("concurrency", True) else 1)


async def _script(node: Node, holder: dict[str, Any]) -> Body:
    script = python_scripts.script_of(node, holder)
    if script.language == "python":
        return python_scripts.load_script(node, script)
    from holdover.runner.nodes.javascript.engine import Engine

    return await node.run.shared(Engine).load(node, script)
