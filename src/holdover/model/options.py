"""Options that an error or a notice names, in the words of the front end that was called.

A message says which option it means and with what value, as a Python keyword has them. The front
end spells that: `--skip-row 3`, `skip_rows=[3]` or `skip_rows = [3]`.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeAlias

from holdover.model import jsontext

Spelling: TypeAlias = Callable[[str, object], str]

_FLAGS = {"keys": "key", "nulls": "null", "skip_rows": "skip-row", "types": "type"}


class Blank(str):
    """A word that stands for a value, such as `N`."""


def option(name: str, value: object = None) -> str:
    """An option, alone or with a value. Call it as the message is made, and not on import."""
    return _spelling.get()(name, value)


def either(name: str, values: Iterable[str]) -> str:
    """An option with a choice of values."""
    return option(name, tuple(values))


@contextmanager
def spelled(spelling: Spelling) -> Iterator[None]:
    token = _spelling.set(spelling)
    try:
        yield
    finally:
        _spelling.reset(token)


def as_flag(name: str, value: object) -> str:
    import shlex

    flag = f"--{'no-' if value is False else ''}{_FLAGS.get(name, name.replace('_', '-'))}"
    if isinstance(value, dict):
        value = [f"{key}={member}" for key, member in value.items()]
    if value is None or isinstance(value, bool):
        return flag
    if isinstance(value, tuple):
        return f"{flag} {' or '.join(value)}"
    values = value if isinstance(value, list) else [value]
    return " ".join(f"{flag} {shlex.quote(str(each))}" for each in values)


def as_keyword(name: str, value: object) -> str:
    return f"{name}=…" if value is None else f"{name}={_literal(value, str, ': ')}"


def as_key(name: str, value: object) -> str:
    """Of a node in a template."""
    return f"`{name}`" if value is None else f"{name} = {_literal(value, jsontext.dumps, ' = ')}"


def _literal(value: object, plain: Callable[[object], str], colon: str) -> str:
    if isinstance(value, dict):
        pairs = (
            colon.join(_literal(each, plain, colon) for each in pair) for pair in value.items()
        )
        return f"{{{', '.join(pairs)}}}"
    if isinstance(value, list):
        return f"[{', '.join(_literal(each, plain, colon) for each in value)}]"
    if isinstance(value, tuple):
        return " or ".join(_literal(each, plain, colon) for each in value)
    if isinstance(value, str):  # JSON's quoting is the one that masking sees through
        return str(value) if isinstance(value, Blank) else jsontext.dumps(value)
    return plain(value)


_spelling: ContextVar[Spelling] = ContextVar("spelling", default=as_flag)
