"""Python scripts: function bodies, with slots to await."""

import asyncio
import inspect
import linecache
import re
from bisect import bisect_right
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any, Generic, TypeVar

from holdover.model import files
from holdover.model.addresses import Binding
from holdover.model.errors import InputError
from holdover.model.jsontext import JSONValue
from holdover.ops.slot_handles import NodeStore, StoreSlot
from holdover.runner.context import Context
from holdover.runner.handlers import Imports
from holdover.runner.node import Body, Node, NodeError, Run, Script
from holdover.template import scripts

T = TypeVar("T")


def script_of(node: Node, holder: dict[str, Any]) -> Script:
    """The script of a node or computed field. Inline code is placed in the template's file."""
    code, language = holder["code"], holder.get("language", "python")
    if "script" in holder:
        return Script(code, str(node.folder / holder["script"]), 1, language)
    source = node.run.source
    if source and (line := node.run.shared(_TemplateText).line_of(code, node.id)):
        return Script(code, source, line, language)
    return Script(code, f"code of {node.id}", 1, language)


class _TemplateText:
    def __init__(self, run: Run) -> None:
        self._text = ""
        with suppress(InputError):
            self._text = files.read_text(str(run.source), 16 * files.MIB).replace("\r\n", "\n")
        self._line_starts = [0, *(end.end() for end in re.finditer("\n", self._text))]
        headers = re.finditer(r"\[nodes\.([\w-]+)\]", self._text)
        self._node_starts = {header[1]: header.start() for header in reversed(list(headers))}

    def line_of(self, code: str, node_id: str) -> int:
        """Where the file has that code, or 0 if it does not."""
        found = self._text.find(code, self._node_starts.get(node_id, 0))
        return bisect_right(self._line_starts, found)


def compile_script(
    node: Node, script: Script, header: str = "async def script(context)", **names: object
) -> Any:
    """The function with that header, whose body is the script and whose globals hold `names`."""
    node.run.shared(Imports).reach(node.folder)
    if script.filename != node.run.source:
        # Tracebacks have to quote the script as it was saved, whatever its file says by now.
        lines = script.code.splitlines(keepends=True)
        linecache.cache[script.filename] = (0, None, lines, script.filename)
    scope: dict[str, Any] = {"__name__": "__script__", "JSONValue": JSONValue, **names}
    exec(scripts.compile_body(script.code, script.filename, header, script.first_line), scope)
    return scope["script"]


def load_script(node: Node, script: Script) -> Body:
    function = compile_script(node, script, StoreSlot=AwaitableSlot)
    if inspect.isasyncgenfunction(function):
        raise NodeError("A script cannot yield. Return a list, or make the node a service.")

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
