"""The wires between nodes."""

from graphlib import CycleError, TopologicalSorter

from holdover.model.errors import InputError, suggestion
from holdover.template.definition import Definition, sender_of


def check(definition: Definition) -> None:
    """Refuse a wire to nowhere, a doubled wire and a cycle."""
    nodes = definition["nodes"]
    sorter: TopologicalSorter[str] = TopologicalSorter()

    def known(target: str, place: str) -> str:
        if target not in nodes:
            raise InputError(
                f"{place}: there is no node {target!r}.",
                f"{suggestion(target, nodes)}Wire it to a node of this template.",
            )
        return target

    for name, node in nodes.items():
        inputs = node.get("inputs", [])
        if len(set(inputs)) < len(inputs):
            raise InputError(f"nodes.{name}.inputs: a wire is listed twice.", "Remove one.")
        sorter.add(name, *(known(sender_of(wire), f"nodes.{name}.inputs") for wire in inputs))
        if "on_fail" in node:
            sorter.add(known(node["on_fail"], f"nodes.{name}.on_fail"), name)
    try:
        sorter.prepare()
    except CycleError as error:
        cycle = error.args[1]
        raise InputError(
            f"nodes.{cycle[0]}: the wires form a cycle, {' → '.join(cycle)}.", "Remove one of them."
        ) from None
