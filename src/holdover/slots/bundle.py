"""The export format, and the plain name-to-value files that an import also takes."""

from collections.abc import Callable
from pathlib import PurePath
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from holdover.model import addresses, files, jsontext, values
from holdover.model.addresses import SHARED, Address, Scope
from holdover.model.errors import InputError, StoreError
from holdover.slots import contents

FORMAT = "holdover-export"
VERSION = 1
MAX_FILE_BYTES = 512 * files.MIB


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True)


class BundledBox(_Strict):
    node: str = Field(pattern=f"^{addresses.ID_PATTERN}$")
    scope: Scope
    node_version: str | None = None
    slots: dict[str, Any]


class BundledSecret(_Strict):
    name: str = Field(pattern=f"^{values.SECRET_NAME_PATTERN}$")
    value: str = Field(min_length=1)


class _Export(_Strict):
    format: Literal["holdover-export"]
    version: Literal[1]
    address: str
    boxes: list[BundledBox]
    secrets: list[BundledSecret] = []


class Bundle(NamedTuple):
    boxes: list[BundledBox]
    secrets: list[tuple[str, str]]
    is_plain: bool = False

    def placed_at(self, target: Address) -> dict[tuple[str, Scope], BundledBox]:
        """Which of the target's boxes each of these goes to."""
        if target.node is None:
            if self.is_plain:
                raise InputError(
                    "A plain file of names and values fills one box.",
                    f"Use {target}/NODE or {target}/shared.",
                )
            return {(box.node, box.scope): box for box in self.boxes}
        filled = [box for box in self.boxes if box.slots]
        takes_both = target.scope == "private"
        if len({box.node for box in filled}) > 1 or (len(filled) > 1 and not takes_both):
            raise InputError(
                f"The data of several boxes cannot go to {target}.",
                "Export one box, or name a template instead.",
            )
        return {
            (target.node, "config" if takes_both and box.scope == "config" else target.scope): box
            for box in filled
        }


def document(address: Address, bundle: Bundle) -> dict[str, Any]:
    return {
        "format": FORMAT,
        "version": VERSION,
        "address": str(address),
        "boxes": [dict(box) for box in bundle.boxes],
        "secrets": [{"name": name, "value": value} for name, value in bundle.secrets],
    }


def read(source: files.StrPath) -> Bundle:
    text = files.read_text(source, MAX_FILE_BYTES)
    try:
        if not text.strip():
            raise InputError("It is empty.", "Check the command that made it.")
        # No TOML starts with a brace, and the files that start with a bracket say what they are.
        is_json = text.lstrip().startswith("{") or PurePath(source).suffix.lower() == ".json"
        parse: Callable[[str], Any] = jsontext.parse if is_json else files.parse_toml
        return from_document(parse(text))
    except InputError as error:
        raise error.at(files.label(source)) from None


def from_document(given: object) -> Bundle:
    if not isinstance(given, dict):
        raise InputError(
            "It is neither an export nor an object of names and values.",
            "To store it as one value, use `holdover store set`.",
        )
    if given.get("format") != FORMAT:
        contents.check_budget(False, given)
        return Bundle([BundledBox.model_construct(node="", scope="private", slots=given)], [], True)
    if isinstance(version := given.get("version"), int) and version > VERSION:
        raise StoreError(
            f"The export has format {version}, and this Holdover reads up to format {VERSION}.",
            "Upgrade Holdover.",
        )
    try:
        export = _Export.model_validate(given)
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        raise InputError(f"{place}: {first['msg']}.", "Export it again.") from None
    seen = set()
    for box in export.boxes:
        if (box.node == SHARED) != (box.scope == "shared") or (box.node, box.scope) in seen:
            raise InputError(
                f"The {box.scope} box of {box.node} is repeated, or cannot exist.",
                "Export it again.",
            )
        seen.add((box.node, box.scope))
    return Bundle(export.boxes, [(secret.name, secret.value) for secret in export.secrets])
