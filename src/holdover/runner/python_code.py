"""Loading the user's Python: scripts from their captured text, and handlers from their files."""

import asyncio
import importlib
import importlib.machinery
import importlib.util
import linecache
import sys
from collections.abc import Callable, Coroutine
from contextlib import suppress
from functools import reduce
from pathlib import Path
from types import ModuleType
from typing import Any, Generic, TypeVar

from holdover.model import files
from holdover.model.addresses import Binding
from holdover.model.errors import InputError, suggestion
from holdover.model.jsontext import JSONValue
from holdover.ops.slot_handles import NodeStore, StoreSlot
from holdover.runner.context import Context
from holdover.runner.node import Body, Node, NodeError, Run, Script
from holdover.template import scripts

T = TypeVar("T")


def script_of(node: Node, holder: dict[str, Any]) -> Script:
    """The script of a node or computed field. Inline code is placed in the template's file."""
    code, language = holder["code"], holder.get("language", "python")
    if "script" in holder:
        return Script(code, str(node.folder / holder["script"]), 1, language)
    if source := node.run.source:
        text = node.run.shared(_template_text)
        found = text.find(code, max(0, text.find(f"[nodes.{node.id}]")))
        if found >= 0:
            return Script(code, source, text.count("\n", 0, found) + 1, language)
    return Script(code, f"code of {node.id}", 1, language)


def _template_text(run: Run) -> str:
    with suppress(InputError):
        return files.read_text(str(run.source), 16 * files.MIB).replace("\r\n", "\n")
    return ""


def compile_script(
    node: Node, script: Script, header: str = "async def script(context)", **names: object
) -> Any:
    """The function with that header, whose body is the script and whose globals hold `names`."""
    node.run.shared(_Imports).reach(node.folder)
    code = "\n" * (script.first_line - 1) + script.code
    if script.filename != node.run.source:
        # Tracebacks have to quote the script as it was saved, whatever its file says by now.
        linecache.cache[script.filename] = (0, None, code.splitlines(True), script.filename)
    scope: dict[str, Any] = {"__name__": "__script__", "JSONValue": JSONValue, **names}
    exec(scripts.compile_body(code, script.filename, header), scope)
    return scope["script"]


def load_script(node: Node, script: Script) -> Body:
    function = compile_script(node, script, StoreSlot=AwaitableSlot)

    def body(context: Context) -> Any:
        context.store = _AwaitableStore(context.store)  # type: ignore[assignment]
        return function(context)

    return body


class _AwaitableStore:
    def __init__(self, store: NodeStore) -> None:
        self._store = store

    def private(self, name: str, binding: Binding = "task") -> "AwaitableSlot[Any]":
        return AwaitableSlot(self._store.private(name, binding))

    def shared(self, name: str, binding: Binding = "task") -> "AwaitableSlot[Any]":
        return AwaitableSlot(self._store.shared(name, binding))


async def _slot_call(result: T) -> T:
    await asyncio.sleep(0)  # other activations get their turn, as they would over a network
    return result


def _awaitable(method: Callable[..., Any]) -> Callable[..., Coroutine[Any, Any, Any]]:
    """The call is made at once, so that a forgotten `await` loses no write."""
    return lambda self, *args, **kwargs: _slot_call(method(self.slot, *args, **kwargs))


class AwaitableSlot(Generic[T]):
    """`StoreSlot`, as a script has it."""

    def __init__(self, slot: StoreSlot[T]) -> None:
        self.slot = slot

    get = _awaitable(StoreSlot.get)
    set = _awaitable(StoreSlot.set)
    delete = _awaitable(StoreSlot.delete)
    update = _awaitable(StoreSlot.update)
    increment = _awaitable(StoreSlot.increment)
    compare_and_set = _awaitable(StoreSlot.compare_and_set)
    advance = _awaitable(StoreSlot.advance)


def load_handler(node: Node) -> Callable[[Context], object]:
    if "handler" not in node.definition:
        raise NodeError('It has no handler. Give it one, such as handler = "file.py:function".')
    place, _, name = node.definition["handler"].rpartition(":")
    imports = node.run.shared(_Imports)
    imports.reach(node.folder)
    if place.lower().endswith(".py"):
        module = imports.from_file(node.folder / place)
    else:
        module = importlib.import_module(place)
    try:
        handler: Callable[[Context], object] = reduce(getattr, name.split("."), module)  # type: ignore[assignment]
    except AttributeError:
        hint = suggestion(name, vars(module))
        raise NodeError(f"{place} has no function {name}. {hint}".strip()) from None
    if not callable(handler):
        raise NodeError(f"{name} in {place} is not a function.")
    return handler


class _Imports:
    """Lets code import its neighbours, and forgets them afterwards: the next run reads afresh."""

    def __init__(self, run: Run) -> None:
        self._folders: set[Path] = set()
        self._files: dict[Path, ModuleType] = {}
        self._loaded_before = set(sys.modules)
        self._cleanup = run.cleanup
        run.cleanup.callback(self._forget)
        # The template's folder is the user's, so it is left as it was found.
        run.cleanup.callback(setattr, sys, "dont_write_bytecode", sys.dont_write_bytecode)
        sys.dont_write_bytecode = True

    def reach(self, folder: Path) -> None:
        if folder not in self._folders:
            self._folders.add(folder)
            sys.path.append(str(folder))  # last, so that an email.py there hides no library
            sys.path_importer_cache.pop(str(folder), None)
            self._cleanup.callback(_leave_path, str(folder))

    def from_file(self, path: Path) -> ModuleType:
        path = path.resolve()
        if path in self._files:
            return self._files[path]
        if not path.is_file():
            raise NodeError(f"There is no file {path}. A handler's path starts at its template.")
        self.reach(path.parent)
        name = path.stem
        usual = name.isidentifier() and name not in self._loaded_before
        if usual and (found := importlib.util.find_spec(name)) and found.origin == str(path):
            module = importlib.import_module(name)  # one module, however a neighbour gets at it
        else:
            module = _execute(f"_handler_{id(self)}_{len(self._files)}", path)
        self._files[path] = module
        return module

    def _forget(self) -> None:
        for name in set(sys.modules) - self._loaded_before:
            file = Path(getattr(sys.modules.get(name), "__file__", None) or "")
            top = name.partition(".")[0]
            if file in self._files or any(
                file == folder / f"{top}.py" or file.is_relative_to(folder / top)
                for folder in self._folders
            ):
                sys.modules.pop(name, None)


def _leave_path(folder: str) -> None:
    if folder in sys.path:
        del sys.path[-1 - sys.path[::-1].index(folder)]


def _execute(name: str, path: Path) -> ModuleType:
    loader = importlib.machinery.SourceFileLoader(name, str(path))
    spec = importlib.util.spec_from_file_location(name, path, loader=loader)
    assert spec is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    loader.exec_module(module)
    return module
