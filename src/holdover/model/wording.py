"""Small pieces of the sentences that people read."""

import re
from collections.abc import Iterable, Sequence

# Control codes, line separators, the marks that reverse the direction of text, and surrogates.
_UNSAFE = "[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
_SHORT_ESCAPES = {"\n": "\\n", "\t": "\\t", "\r": "\\r"}


class Description(str):
    """Stands in for a file's name. It opens most messages, so it is written with a capital."""


def within(label: str) -> str:
    """A label further on in a sentence. A file's name keeps its letters."""
    return label[0].lower() + label[1:] if isinstance(label, Description) else label


def count(number: int, noun: str) -> str:
    """`1 name`, `2,000 names`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(items: Iterable[object], most: int = 8) -> str:
    """`a, b, c and 4 more`."""
    words = [str(item) for item in items]
    rest = f" and {len(words) - most:,} more" if len(words) > most else ""
    return ", ".join(words[:most]) + rest


def active(task_ids: Sequence[int]) -> str:
    """`task 3 is active`, `tasks 3, 4 are active`."""
    noun, verb = ("task", "is") if len(task_ids) == 1 else ("tasks", "are")
    return f"{noun} {listed(task_ids)} {verb} active"


def ending(exit_code: int) -> str:
    """How a process ended: `exited with 1`, `was killed by signal 9`."""
    return f"was killed by signal {-exit_code}" if exit_code < 0 else f"exited with {exit_code}"


def size(byte_count: float) -> str:
    """`512 B`, `1.5 KiB`, `64 MiB`."""
    for unit in ("B", "KiB", "MiB"):
        if byte_count < 1024:
            return f"{round(byte_count, 1):g} {unit}"
        byte_count /= 1024
    return f"{round(byte_count, 1):g} GiB"


def literal(text: str, keep: str = "") -> str:
    """Text that a terminal or a log shows, and does not act on.

    Unsafe characters, except those in `keep`, are spelt out as JSON spells them.
    """
    if text.isprintable():
        return text

    def spelt(match: re.Match[str]) -> str:
        found = match[0]
        return found if found in keep else _SHORT_ESCAPES.get(found, f"\\u{ord(found):04x}")

    return re.sub(_UNSAFE, spelt, text)
