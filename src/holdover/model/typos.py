"""The slips that make JSON or TOML unreadable, several of which cannot be seen in an editor."""

import re

_CAUSES = {
    r"^\s*```": "is a Markdown fence",
    r"^\s*(//|/\*)": "is a // comment",
    r"\r.": "has old Mac line ends (CR)",
    "[\xa0\u202f\u200b]": "has a no-break or invisible space",
    "[\u201c\u201d\u2018\u2019]": "has curly quotes",
}


def cause(text: str, line_number: int) -> str:
    """A sentence on what is likely wrong at that line, or nothing. It never quotes the text."""
    *before, line = text.split("\n", line_number)[:line_number]
    if re.match(r"\s*[\]}]", line) and before and before[-1].rstrip().endswith(","):
        return " A comma comes before the closing bracket."
    found = (what for pattern, what in _CAUSES.items() if re.search(pattern, line))
    return next((f" That line {what}." for what in found), "")
