"""Reading one slot again and again. Most often it has not changed, and a copy beats a parse."""

import marshal
from collections.abc import Callable
from functools import partial
from typing import Any

from holdover.model import jsontext

WORTH_KEEPING = 256
"""A text of fewer characters is parsed as quickly as its value is copied."""


class Rereader:
    """Every caller gets a value of its own, to change as it likes. Threads can share this."""

    __slots__ = ("_last",)

    def __init__(self) -> None:
        self._last: tuple[str, Callable[[], Any] | None] = ("", None)

    def value_of(self, text: str) -> Any:
        last_text, copy = self._last
        if text != last_text:
            # No copier yet, so that a slot which changes between reads pays nothing for one.
            self._last = text, None
            return jsontext.loads(text)
        if copy is None:
            copy = _copier(jsontext.loads(text))
            self._last = text, copy
        return copy()


def _copier(value: Any) -> Callable[[], Any]:
    if not isinstance(value, (list, dict)):
        return lambda: value
    members = value.values() if isinstance(value, dict) else value
    if {list, dict}.isdisjoint(map(type, members)):
        return value.copy
    return partial(marshal.loads, marshal.dumps(value))
