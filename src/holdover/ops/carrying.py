"""Carrying data across a save: which nodes keep theirs, and the user's migration."""

import os
import sys
import traceback
from collections.abc import Callable, Iterable, Mapping
from contextlib import redirect_stderr, redirect_stdout
from io import StringIO
from types import ModuleType
from typing import Any, NamedTuple, TypeAlias

from holdover.model import files, jsontext, values
from holdover.model.errors import InputError, NotFoundError, suggestion
from holdover.model.records import Node
from holdover.scrub.scrubber import Scrubber
from holdover.slots import contents

Migrate: TypeAlias = Callable[[str, Any, Any, dict[str, Any]], Mapping[str, Any]]
"""`migrate(node, old_version, new_version, slots) -> slots`. A version is a str or None."""

_UNCHANGED = "Nothing was saved."


class Carry(NamedTuple):
    nodes: tuple[str, ...] = ()
    """Each `NODE`, or `OLD=NEW` for a rename."""
    migrate: Migrate | None = None

    @classmethod
    def of(cls, nodes: Iterable[str], migrate: Migrate | files.StrPath | None) -> "Carry":
        if isinstance(migrate, (str, os.PathLike)):
            migrate = _load(migrate)
        return cls((nodes,) if isinstance(nodes, str) else tuple(nodes), migrate)

    def origins(self, old: Mapping[str, Node], new: Mapping[str, Node]) -> dict[str, str]:
        """For each node named, the old node whose data it takes."""
        origins: dict[str, str] = {}
        for request in self.nodes:
            source, _, target = request.partition("=")
            target = target or source
            if target not in new:
                raise _no_node(request, target, new, "the template being saved")
            if source not in old:
                # Nothing to carry: an earlier run renamed it, or this is its first save.
                if target in old or source == target or not old:
                    continue
                raise _no_node(request, source, old, "the saved template")
            if source != target and (source in new or target in old):
                raise InputError(
                    f"--carry {request} is not a rename: {source} must go, and {target} be new.",
                    "To copy data between nodes, use `store export` and `store import`.",
                )
            if origins.get(target, source) != source or (
                target not in origins and source in origins.values()
            ):
                raise InputError(f"--carry {request} clashes with another --carry.", "Drop one.")
            origins[target] = source
        return origins


def _no_node(request: str, node: str, known: Iterable[str], where: str) -> NotFoundError:
    return NotFoundError(
        f"--carry {request}: there is no node {node} in {where}.",
        f"{suggestion(node, known)}For a rename, write --carry OLD=NEW.",
    )


def migrated(
    migrate: Migrate, old: Node, new: Node, texts: dict[str, str], scrubber: Scrubber | None
) -> dict[str, str]:
    """A private box after the user's function. With no scrubber, a failure gives no details."""
    slots = {name: jsontext.loads(text) for name, text in texts.items()}
    printed = StringIO()
    try:
        with redirect_stdout(printed), redirect_stderr(printed):
            result = migrate(new.name, old.version, new.version, slots)
    except (Exception, SystemExit) as error:
        what = _describe(error, with_message=scrubber is not None)
        raise InputError(f"The migration of {new.name} raised {what}.", _UNCHANGED) from None
    finally:
        if scrubber:
            sys.stderr.write(scrubber.text(printed.getvalue()))
    if not isinstance(result, Mapping):
        raise InputError(
            f"The migration of {new.name} returned {type(result).__name__}, not a dict of slots.",
            f"End it with `return slots`. {_UNCHANGED}",
        )
    place = f"The migration of {new.name}"
    try:
        contents.check_budget(False, result)
        encoded = {}
        for name, value in result.items():
            place = f"The migration of {new.name}, name {name!r}"
            encoded[values.check_name(name)] = values.encode(value)
        return encoded
    except InputError as error:
        if scrubber is None:
            raise InputError(f"The migration of {new.name} passed a limit.", _UNCHANGED) from None
        raise error.at(place) from None


def _load(path: files.StrPath) -> Migrate:
    source = files.read_text(path, files.MIB)
    # A real module, because dataclasses and the like look their own up by name.
    module = sys.modules["holdover_migration"] = ModuleType("holdover_migration")
    module.__file__ = os.fspath(path)
    try:
        exec(compile(source, module.__file__, "exec", dont_inherit=True), vars(module))
    except (Exception, SystemExit) as error:
        raise InputError(f"Loading {path} raised {_describe(error)}.", _UNCHANGED) from None
    function: Migrate | None = getattr(module, "migrate", None)
    if not callable(function):
        raise InputError(
            f"{path} has no function migrate.",
            "Define migrate(node, old_version, new_version, slots), returning the new slots.",
        )
    return function


def _describe(error: BaseException, *, with_message: bool = True) -> str:
    users_frames = traceback.extract_tb(error.__traceback__)[1:]
    where = f" ({users_frames[0].filename}, line {users_frames[0].lineno})" if users_frames else ""
    return type(error).__name__ + (f": {error}" if with_message and str(error) else "") + where
