"""Slips on a command line that the parser would take for something else."""

import re
from typing import Any

from holdover.model.errors import InputError

_LIKE_AN_OPTION = re.compile(r"--?[A-Za-z]")

# Words that people reach for, and the commands that they may mean, likeliest first.
_MEANINGS = {
    "reset wipe flush empty truncate purge": "clear unset forget",
    "delete del remove drop destroy unset": "rm discard revoke forget unset clear",
    "rm": "discard revoke forget unset clear",
    "list status ps": "ls",
    "show view cat read print describe inspect": "get show ls",
    "get": "show ls",
    "put write update edit": "set save",
    "add new create": "create init set load start",
    "history": "log",
    "revert rollback restore": "undo copy",
    "dump backup": "export copy",
    "import load": "import load save",
    "kill cancel abort": "stop",
    "increment": "incr",
    "sql select": "query",
}


def refuse_near_miss(word: str, commands: list[str], context: Any) -> None:
    if word in commands:
        return
    from difflib import get_close_matches

    meant = (m for said, to in _MEANINGS.items() if word in said.split() for m in to.split())
    if near := [name for name in meant if name in commands][:1] or get_close_matches(
        word, commands
    ):
        raise InputError(
            f"No such command {word!r}. Did you mean {', '.join(map(repr, near))}?",
            f"See `{context.command_path} --help`.",
        )


def refuse_options_as_values(command: Any, context: Any, words: list[str]) -> None:
    options = {
        flag: option
        for option in command.get_params(context)
        if option.param_type_name == "option"
        for flag in (*option.opts, *option.secondary_opts)
    }
    for before, word in zip(["", *words], words, strict=False):
        if word == "--":
            return
        if not _LIKE_AN_OPTION.match(word):
            continue
        flag = word.partition("=")[0]
        # A word with one dash may well be a token, so it is not repeated.
        shown = flag if word.startswith("--") else "a word that starts with a dash"
        if before in options and not options[before].is_flag:
            raise InputError(
                f"{before} needs a value, but is followed by {shown}.",
                f"If that is the value, write {before}=VALUE.",
            )
        # The parser would pick any short option's letter out of such a word.
        is_text = (
            "--string" in words and word != "-y" and not any(f"-{c}" in options for c in word[1:])
        )
        if (
            context.ignore_unknown_options
            and flag not in options
            and (word[1] == "-" or not is_text)
        ):
            raise InputError(
                f"`{context.command_path}` has no such option: {shown}.",
                "If it is a name or value, put it after `--`, and the options before that. "
                f"See `{context.command_path} --help`.",
            )
