"""JavaScript and TypeScript scripts, run by one Node.js process for the whole run."""

from holdover.runner.nodes.javascript.engine import Engine
from holdover.runner.nodes.node import Body, Node, PlacedScript


async def load(node: Node, script: PlacedScript) -> Body:
    return await node.run.shared(Engine).load(node, script)
