"""A bundle: slots on their way between addresses and files."""

from typing import Any, NamedTuple, TypeAlias

from holdover.model.addresses import SHARED, Address, Scope
from holdover.model.errors import InputError
from holdover.model.records import SealedSecret
from holdover.slots import boxes

BoxKey: TypeAlias = tuple[str, Scope]


class BundledBox(NamedTuple):
    slots: dict[str, Any]
    node_version: str | None = None
    literal: tuple[str, ...] = ()
    """Names whose stored text only looks like a mask."""


class Sealed(NamedTuple):
    """A template's secrets as its store keeps them, from an export that was made with no key."""

    public_key: str
    secrets: list[SealedSecret]


class Bundle(NamedTuple):
    boxes: dict[BoxKey, BundledBox]
    origin: Address | None = None
    """Where it was exported from. Plain names and values come from nowhere."""
    secrets: tuple[tuple[str, str], ...] = ()
    sealed: Sealed | None = None
    remark: str | None = None
    """How a file was read, if that may be news."""

    @property
    def is_whole(self) -> bool:
        """Whether it is all of a branch or task, so that a box that it lacks was empty."""
        return self.origin is not None and self.origin.node is None

    def placed_at(self, target: Address) -> dict[BoxKey, BundledBox]:
        """The boxes of the target that this speaks for, and what each is to hold."""
        if self.origin is None and target.node is None:
            raise InputError(
                "A plain file of names and values fills one box.",
                f"Use {target}/NODE or {target}/shared.",
            )
        if target.node is None:
            return self.boxes
        if self.is_whole:
            return self._own_part(target, target.node)
        if target.scope == "private":
            return {
                (target.node, "config" if scope == "config" else "private"): box
                for (_, scope), box in self.boxes.items()
            }
        filled = {scope: box for (_, scope), box in self.boxes.items() if box.slots}
        if len(filled) > 1 and target.scope not in filled:
            raise InputError(
                f"{self.origin} has names in both its boxes, and {target} is one box.",
                "Write the names that you want in a plain file.",
            )
        only = next(iter(filled.values()), BundledBox({}))
        return {(target.node, target.scope): filled.get(target.scope, only)}

    def _own_part(self, target: Address, node: str) -> dict[BoxKey, BundledBox]:
        if node != SHARED and all(node != held for held, _ in self.boxes):
            raise InputError(
                f"The data of {self.origin} has nothing for the node {node}.",
                f"To use another node's, export that alone, as {self.origin}/NODE.",
            )
        keys = [(node, scope) for scope in boxes.scopes(node) if target.covers(node, scope)]
        return {key: self.boxes.get(key, BundledBox({})) for key in keys}
