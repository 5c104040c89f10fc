"""Candidates as each shell's script reads them. A word must reach the command line as text."""

import re
import shlex
from contextlib import suppress

from holdover.cli.completion import candidates
from holdover.cli.completion.candidates import Candidates, Words

_UNFINISHED = ("/", "@")  # no space follows these


def reply(shell: str, typed: list[str]) -> list[str]:
    """zsh and fish give their words, unquoted; bash its line and the part that it replaces."""
    if shell == "bash":
        return _for_bash(typed[0], typed[-1])
    found = _candidates(typed[:-1], typed[-1])
    return [_kind(found), *(for_zsh if shell == "zsh" else for_fish)(found.words)]


def for_zsh(words: Words) -> list[str]:
    """As `_describe` takes them."""
    return [
        re.sub(r"[\\:]", r"\\\g<0>", word) + (about and f":{about}")
        for word, about in words.items()
    ]


def for_fish(words: Words) -> list[str]:
    return [word + (about and f"\t{about}") for word, about in words.items()]


def _for_bash(line: str, replaced: str) -> list[str]:
    # bash starts a new word at a quote and at each of `:=@`, and quotes nothing that it inserts.
    (_, *before, current), _ = _split(line)
    (*_, kept), quote = _split(line.removesuffix(replaced))
    found = _candidates(before, current)
    return [_kind(found)] + [
        _quoted(word[len(kept) :], quote) + ("" if quote or word.endswith(_UNFINISHED) else " ")
        for word in found.words
        if word.startswith(current)
    ]


def _split(line: str) -> tuple[list[str], str]:
    """The words of an unfinished line, of which the last may be empty, and its open quote."""
    for quote in ("", "'", '"'):
        with suppress(ValueError):
            *words, last = shlex.split(f"{line}_{quote}")
            return [*(words or [""]), last[:-1]], quote
    raise AssertionError("one of them closes it")


def _quoted(text: str, quote: str) -> str:
    """Inside a quote, it comes with both ends: readline takes the first for the one typed."""
    if quote == "'":
        return "'" + text.replace("'", "'\\''") + "'"
    if quote == '"':
        return '"' + re.sub(r'[\\"$`]', r"\\\g<0>", text).replace("!", '"\\!"') + '"'
    return re.sub(r"[^\w@%+=:,./\x80-\U0010ffff-]", r"\\\g<0>", text)


def _candidates(before: list[str], current: str) -> Candidates:
    words, files = candidates.after(before, current)
    # A control code would break the reply's lines, or act on the terminal.
    return Candidates({word: about for word, about in words.items() if word.isprintable()}, files)


def _kind(found: Candidates) -> str:
    return "files" if found.files else "words"
