"""Rows of the store, as the layers hand them to each other. Their text is not scrubbed."""

from typing import Literal, NamedTuple, TypeAlias

from holdover.model.addresses import Address, Scope

Status: TypeAlias = Literal["pending", "running", "successful", "failed", "stopped"]
Action: TypeAlias = Literal[
    "new", "kept", "cold start", "carried", "migrated", "restored", "removed"
]


class Branch(NamedTuple):
    id: int
    template_id: int
    template: str
    name: str
    parent: str | None
    revision: int
    source: str | None
    secret_names: list[str]

    @property
    def address(self) -> Address:
        return Address(self.template, self.name)


class NodeRecord(NamedTuple):
    name: str
    kind: str
    service: str | None
    version: str | None
    label: str | None


class Task(NamedTuple):
    id: int
    branch_id: int
    revision: int
    status: Status
    origin: str
    is_temporary: int
    is_exclusive: int
    has_process: int
    started_at: int
    ended_at: int | None
    signature_digest: str
    actor: str | None
    command: str | None
    reason: str | None


class Box(NamedTuple):
    id: int
    node: str
    scope: Scope


class Slot(NamedTuple):
    name: str
    updated_at: int
    changed_at: int
    task_id: int | None
    text: str


class Edit(NamedTuple):
    """One name's JSON text before and after a change; None where it is unset."""

    node: str
    scope: Scope
    name: str
    before: str | None
    after: str | None


class Change(NamedTuple):
    id: int
    branch_id: int
    task_id: int | None
    made_at: int
    action: str
    actor: str | None
    command: str | None
    reason: str | None
    part_of: int | None

    @property
    def number(self) -> int:
        """The id that people know it by, which the parts of one change share."""
        return self.part_of or self.id


class NodeChange(NamedTuple):
    """What a save did to a node, or why a task started it cold."""

    node: str
    action: Action
    old_version: str | None
    new_version: str | None
    why: str | None
    cause: int | None = None


class SealedSecret(NamedTuple):
    name: str
    slow_hash: bytes
    sealed: bytes
