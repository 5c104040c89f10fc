"""Text that a terminal or a log shows, and does not act on."""

import re

# Control codes, line separators, the marks that reverse the direction of text, and surrogates.
_UNSAFE = "[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
_SHORT_ESCAPES = {"\n": "\\n", "\t": "\\t", "\r": "\\r"}


def literal(text: str, keep: str = "") -> str:
    """Text in which such characters, except those in `keep`, are spelt out as JSON spells them."""
    if text.isprintable():
        return text

    def spelt(match: re.Match[str]) -> str:
        found = match[0]
        return found if found in keep else _SHORT_ESCAPES.get(found, f"\\u{ord(found):04x}")

    return re.sub(_UNSAFE, spelt, text)
