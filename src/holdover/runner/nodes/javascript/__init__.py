"""JavaScript and TypeScript scripts, run by one Node.js process for the whole run."""

from holdover.runner.nodes.javascript.engine import Engine
from holdover.runner.nodes.node import Body, Node, Script


async def load(node: Node, script: Script) -> Body:
    return await node.run.shared(Engine).load(node, script)
