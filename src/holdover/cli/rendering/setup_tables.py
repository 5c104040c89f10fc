"""What a person has set up: settings, a template's definition, its secrets and its tokens."""

import shlex
from typing import Any

from rich.console import RenderableType

from holdover.cli.rendering import tables


def settings(found: list[Any]) -> list[RenderableType]:
    table = tables.table("Key", "Value", "From")
    for setting in found:
        table.add_row(setting["key"], tables.text(setting["value"]), setting["source"])
    return [table]


def template(view: Any) -> list[RenderableType]:
    definition = view["definition"]
    mode = definition.get("mode", "linear")
    facts = tables.fields(
        [
            ("template", view["address"]),
            ("file", view["source"] or "none: made on first use"),
            ("mode", f"{mode}, exclusive" if "exclusive" in definition else mode),
            ("secrets", ", ".join(definition.get("secrets", [])) or None),
        ]
    )
    table = tables.table("Node", "Kind", "Inputs", "Runs", "On fail")
    for name, node in definition["nodes"].items():
        runs = node.get("handler") or node.get("script") or node.get("path")
        table.add_row(
            tables.text(name, "cyan"),
            tables.text(f"{node['kind']} {node.get('version', '')}"),
            tables.text(", ".join(node.get("inputs", []))),
            tables.text(runs or shlex.join(node.get("command", []))),
            tables.text(node.get("on_fail", "")),
        )
    return [facts, "", table]


def secrets(found: list[Any]) -> list[RenderableType]:
    table = tables.table("Secret", tables.figures("Values"), "Newest recorded")
    for secret in found:
        table.add_row(secret["name"], str(secret["values"]), tables.ago(secret["recorded_at"]))
    return [table if found else tables.text("No secrets recorded.", "dim")]


def tokens(found: list[Any]) -> list[RenderableType]:
    table = tables.table(tables.figures("Id"), "Template", "Rights", "Label", "Created")
    for token in found:
        table.add_row(
            str(token["id"]),
            tables.text(token["template"], "cyan"),
            token["rights"],
            tables.text(token["label"] or ""),
            tables.ago(token["created_at"]),
        )
    return [table if found else tables.text("No tokens.", "dim")]
