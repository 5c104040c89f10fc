"""The scripts for each shell. They hold the commands and options, so those need no process."""

import shlex
from pathlib import Path
from textwrap import indent

from holdover.cli import app, command_tree
from holdover.cli.completion import candidates, replies
from holdover.cli.completion.candidates import Words


def script(shell: str) -> str:
    arm = {"bash": _bash_arm, "zsh": _zsh_arm, "fish": _fish_arm}[shell]
    commands, options = [], []
    for words, command in command_tree.walk(app.root()):
        before = " ".join(words) + " "
        if members := candidates.commands(command):
            commands.append(arm(before, "", members))
        options.append(arm(before, "" if members else "*", candidates.options(command)))
    text = Path(__file__).with_name(f"frame.{shell}").read_text(encoding="utf-8")
    for marker, arms in (("#COMMANDS", commands), ("#OPTIONS", options)):
        text = text.replace(marker, indent("\n".join(arms), " " * 12))
    return text


def _bash_arm(before: str, wildcard: str, words: Words) -> str:
    return f"'{before}'{wildcard}) known={shlex.quote(' '.join(words))} ;;"


def _zsh_arm(before: str, wildcard: str, words: Words) -> str:
    entries = "".join(f"    {shlex.quote(entry)}\n" for entry in replies.for_zsh(words))
    return f"'{before}'{wildcard}) known=(\n{entries}) ;;"


def _fish_arm(before: str, wildcard: str, words: Words) -> str:
    entries = "".join(f" \\\n        {word} {_fish_quoted(about)}" for word, about in words.items())
    return f"case '{before}{wildcard}'\n    set known{entries}"


def _fish_quoted(text: str) -> str:
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"
