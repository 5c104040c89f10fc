"""What fits in a slot. Every way in comes through here."""

import math
import re
from contextlib import suppress
from typing import Any

from holdover.model import jsontext
from holdover.model.errors import InputError, NotStorableError, TooLargeError

MAX_VALUE_BYTES = 65_536
MAX_NAMES = 64
MAX_NAME_LENGTH = 128
MAX_DEPTH = 128
REFERENCE_KEY = "__REQUENCE_type"
MAX_TEXT_LENGTH = 256  # of a version, a service's name or a label
SECRET_NAME_PATTERN = "[A-Za-z_][A-Za-z0-9_]{0,127}"

_LONG_LIST = 8
_ADVICE = {
    "tuple": "Use a list.",
    "set": "Use a sorted list.",
    "bytes": "Decode it, or keep it in a file and store the path.",
    "coroutine": "Put `await` before the call that gave it.",
    "Decimal": "Store it as a string.",
    **dict.fromkeys(("date", "datetime", "time"), "Store it as a string, such as its ISO form."),
}


def check_name(name: object) -> str:
    """Refuse what cannot be a slot's name."""
    if not isinstance(name, str):
        raise InputError(f"A slot's name is a string, not {type(name).__name__}.", "Make it one.")
    if not 1 <= len(name) <= MAX_NAME_LENGTH:
        raise InputError(
            f"A slot's name has 1 to {MAX_NAME_LENGTH} characters; this one has {len(name):,}.",
            "Choose another name.",
        )
    if not (name.isascii() or is_unicode(name)):
        raise InputError("The slot's name is not valid Unicode.", "Choose another name.")
    return name


def naming(name: object) -> str:
    """A name for a message. A huge one is left out: cutting it could cut a secret in two."""
    if isinstance(name, str) and len(name) <= 4 * MAX_NAME_LENGTH:
        return f"name {jsontext.dumps(name)}"
    return "one name"


def check_version(version: object) -> str:
    return check_line(version, "version", 'Give one such as "1.2.0".')


def check_line(text: object, noun: str, remedy: str) -> str:
    if isinstance(text, str) and text.isprintable() and 0 < len(text) <= MAX_TEXT_LENGTH:
        return text
    raise InputError(f"A {noun} is one line of text, of 1 to {MAX_TEXT_LENGTH} characters.", remedy)


def check_limit(limit: int) -> int:
    """How many entries a listing is asked for."""
    if limit < 1:
        raise InputError("A limit is 1 or more.", "Give one such as 100.")
    return min(limit, 2**31)


def check_secret_name(name: object) -> str:
    if not (isinstance(name, str) and re.fullmatch(SECRET_NAME_PATTERN, name)):
        # The text is not repeated: it may be the secret itself.
        raise InputError(
            "A secret is declared by the name of its environment variable.",
            "Give a name such as API_TOKEN, not the value.",
        )
    return name


def encode(value: object) -> str:
    """A value as it is stored, or a refusal that says which part is at fault."""
    check(value, MAX_VALUE_BYTES)
    text = jsontext.dumps(value)
    if (size := len(text if text.isascii() else text.encode())) > MAX_VALUE_BYTES:
        raise _too_large(f"{size:,} bytes of JSON; the limit is {MAX_VALUE_BYTES:,}")
    return text


def check(value: object, max_bytes: int) -> None:
    """Refuse what JSON would not give back unchanged, and give up early on a huge value."""
    try:
        _spend(value, max_bytes, MAX_DEPTH)
    except OverflowError:
        raise _too_large(f"over the limit of {max_bytes:,} bytes of JSON") from None
    except RecursionError:
        raise NotStorableError(
            f"The value is nested more than {MAX_DEPTH} levels deep, or contains itself.",
            "Flatten it.",
        ) from None
    except _PartError as fault:
        path = "".join(map(_step, reversed(fault.path)))
        raise NotStorableError(f"The value at ${path} {fault.problem}.", fault.remedy) from None


def same(left: Any, right: Any) -> bool:
    """Equality as JSON sees it: `true` is not `1`, and key order does not count."""
    if isinstance(left, dict) and isinstance(right, dict):
        return left.keys() == right.keys() and all(same(v, right[k]) for k, v in left.items())
    if isinstance(left, list) and isinstance(right, list):
        return len(left) == len(right) and all(map(same, left, right))
    return bool(left == right) and isinstance(left, bool) == isinstance(right, bool)


class _PartError(Exception):
    def __init__(self, problem: str, remedy: str) -> None:
        self.problem, self.remedy = problem, remedy
        self.path: list[str | int] = []


def _spend(value: object, budget: int, depth: int) -> int:
    """Check one part, and return the budget less the fewest bytes that the part can take."""
    if isinstance(value, str):
        budget -= len(value) + 2
        if budget >= 0 and not is_unicode(value):
            raise _PartError("is not valid Unicode", "Remove the lone surrogate.")
    elif isinstance(value, int):
        budget -= 1 + value.bit_length() // 4
    elif value is None or (isinstance(value, float) and math.isfinite(value)):
        budget -= 3
    elif isinstance(value, (dict, list)):
        budget = _spend_on_members(value, budget - 2, depth - 1)
    else:
        raise _unfit(value)
    if budget < 0:
        raise OverflowError
    return budget


def _spend_on_members(container: dict[Any, Any] | list[Any], budget: int, depth: int) -> int:
    if depth < 0:
        raise RecursionError
    if len(container) > budget:
        raise OverflowError
    if isinstance(container, list) and (size := _flat_size(container)) is not None:
        return budget - size
    if isinstance(container, dict):
        for key in container:
            if not isinstance(key, str):
                raise _PartError(f"has a key of type {type(key).__name__}", "Use strings as keys.")
            budget = _spend(key, budget, depth)
        if REFERENCE_KEY in container:
            raise _PartError(f"is a reference (it has a {REFERENCE_KEY} key)", "Store its id.")
    for step, member in container.items() if isinstance(container, dict) else enumerate(container):
        try:
            budget = _spend(member, budget, depth)
        except _PartError as fault:
            fault.path.append(step)
            raise
    return budget


def _flat_size(members: list[Any]) -> int | None:
    """A shortcut for long lists of ids: their least size, if they need no closer look."""
    if len(members) < _LONG_LIST:
        return None
    kind = type(members[0])
    if kind not in (int, str) or list(map(type, members)).count(kind) < len(members):
        return None
    if kind is int:
        with suppress(OverflowError):
            sum(members, 0.0)  # the quickest proof that none has hundreds of digits
            return len(members)
    elif all(map(str.isascii, members)):
        return sum(map(len, members))
    return None


def _unfit(value: object) -> _PartError:
    if isinstance(value, jsontext.InexactNumber):
        return _PartError("is a number that would lose digits", "Store it as a string.")
    if isinstance(value, float):
        return _PartError(f"is {value}, which JSON cannot hold", "Store null or a string.")
    kind = type(value).__name__
    remedy = _ADVICE.get(kind, "Use a string, number, boolean, null, list or dict.")
    return _PartError(f"is of type {kind}, which JSON cannot hold", remedy)


def is_unicode(text: str) -> bool:
    try:
        return text.isascii() or bool(text.encode())
    except UnicodeEncodeError:
        return False


def _step(step: str | int) -> str:
    return f".{step}" if isinstance(step, str) and step.isidentifier() else f"[{step!r}]"


def _too_large(how: str) -> TooLargeError:
    return TooLargeError(f"The value is {how}.", "Keep it in a file and store the file's path.")
