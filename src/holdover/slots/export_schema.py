"""Checking an export that came from outside."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from holdover.model import addresses, values
from holdover.model.addresses import SHARED, Scope
from holdover.model.errors import InputError
from holdover.model.records import SealedSecret
from holdover.slots import export_format
from holdover.slots.bundle import BoxKey, Bundle, BundledBox, Sealed

MAX_SECRETS = 1000  # recording each costs a slow hash

_AGAIN = "Correct it, or export it again."
_Hex = Annotated[str, Field(pattern="^([0-9a-f]{2}){32,}$")]
_SecretName = Annotated[str, Field(pattern=f"^{values.SECRET_NAME_PATTERN}$")]


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, defer_build=True)


class _Box(_Strict):
    node: str = Field(pattern=f"^{addresses.ID_PATTERN}$")
    scope: Scope
    node_version: str | None = None
    slots: dict[Any, Any]
    literal: list[str] = []


class _Secret(_Strict):
    name: _SecretName
    value: str = Field(min_length=1)


class _SealedSecret(_Strict):
    name: _SecretName
    slow_hash: _Hex
    sealed: _Hex


class _Sealed(_Strict):
    public_key: _Hex
    secrets: list[_SealedSecret]


class _Export(_Strict):
    format: str
    version: Literal[1]
    address: str
    boxes: list[_Box] = Field(fail_fast=True)
    secrets: list[_Secret] = Field([], max_length=MAX_SECRETS)
    sealed: _Sealed | None = None


def bundle_of(document: dict[str, Any]) -> Bundle:
    """The bundle in an export. Its names and values are checked when they are encoded."""
    version = document.get("version")
    if isinstance(version, int) and version > export_format.VERSION:
        raise InputError(
            f"The export is of a newer format than {export_format.VERSION}.", "Upgrade Holdover."
        )
    try:
        export = _Export.model_validate(document)
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"{_place(document, first['loc'])}: {first['msg']}.", _AGAIN) from None
    origin = addresses.parse(export.address)
    boxes: dict[BoxKey, BundledBox] = {}
    for box in export.boxes:
        if (box.node, box.scope) in boxes:
            raise InputError(f"The {box.scope} box of {box.node} appears twice.", _AGAIN)
        if (box.node == SHARED) != (box.scope == "shared") or not origin.covers(
            box.node, box.scope
        ):
            raise InputError(f"{origin} cannot have a {box.scope} box of {box.node}.", _AGAIN)
        boxes[box.node, box.scope] = BundledBox(box.slots, box.node_version, tuple(box.literal))
    secrets = tuple((secret.name, secret.value) for secret in export.secrets)
    if export.sealed is None:
        return Bundle(boxes, origin, secrets)
    rows = [
        SealedSecret(secret.name, bytes.fromhex(secret.slow_hash), bytes.fromhex(secret.sealed))
        for secret in export.sealed.secrets
    ]
    return Bundle(boxes, origin, secrets, Sealed(export.sealed.public_key, rows))


def _place(document: dict[str, Any], steps: tuple[int | str, ...]) -> str:
    path = ".".join(map(str, steps))
    if len(steps) > 2 and steps[0] == "boxes":
        node = document["boxes"][steps[1]].get("node")
        return f"{path} (node {node})" if isinstance(node, str) else path
    return path or "One of its keys"
