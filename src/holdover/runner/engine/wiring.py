"""Laying a template's wires."""

from graphlib import TopologicalSorter

from holdover.runner.engine.messages import WiredNode
from holdover.template.definition import Definition


def connect(definition: Definition) -> dict[str, WiredNode]:
    defined = definition["nodes"]
    nodes = {name: WiredNode(name, node.get("inputs", [])) for name, node in defined.items()}
    senders: dict[WiredNode, list[WiredNode]] = {node: [] for node in nodes.values()}
    for node in nodes.values():
        for wire in node.inputs:
            name, _, output = wire.partition(".")
            nodes[name].wires[output or None].append((node, wire))
            senders[node].append(nodes[name])
        if "on_fail" in defined[node.id]:
            node.on_fail = nodes[defined[node.id]["on_fail"]]
            senders[node.on_fail].append(node)
    for position, node in enumerate(TopologicalSorter(senders).static_order()):
        node.is_source = not senders[node]
        node.bit = node.upstream = 1 << position
        for sender in senders[node]:
            node.upstream |= sender.upstream
    return nodes


def ends(nodes: dict[str, WiredNode]) -> list[str]:
    """The final nodes, leaving aside those that only errors reach."""
    reached = [node for node in nodes.values() if node.is_source]
    seen = set(reached)
    for node in reached:
        new = set(node.followers) - seen
        seen |= new
        reached += new
    return [name for name, node in nodes.items() if node in seen and not node.wires]
