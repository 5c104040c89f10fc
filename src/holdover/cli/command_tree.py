"""The commands as data, for help, completion and the reference."""

import inspect
from collections.abc import Iterator
from typing import Any, get_args


def walk(command: Any, words: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    """A command and all that are listed below it, each with the words that call it."""
    yield words, command
    for name, member in members(command).items():
        yield from walk(member, (*words, name))


def members(command: Any) -> dict[str, Any]:
    """A group's commands, less the hidden ones."""
    found = {name: build() for name, build in getattr(command, "builders", {}).items()}
    return {name: member for name, member in found.items() if not member.hidden}


def arguments(command: Any) -> list[Any]:
    return [p for p in command.params if p.param_type_name == "argument"]


def options(command: Any) -> list[Any]:
    return [p for p in command.params if p.param_type_name == "option" and not p.hidden]


def paragraphs(command: Any) -> list[str]:
    return [" ".join(paragraph.split()) for paragraph in (command.help or "").split("\n\n")]


def placeholder(parameter: Any) -> str:
    return str(parameter.metavar or parameter.name.upper())


def choices(parameter: Any) -> list[str]:
    return [item.value for item in parameter.shell_complete(None, "")]


def described_arguments(command: Any) -> list[tuple[str, str]]:
    """Each argument as it is shown, and what it is."""

    def help_for(name: str) -> str:
        # From the declaration, because an older Typer loses it on a newer Click.
        _, declared = get_args(inspect.signature(command.callback).parameters[name].annotation)
        return declared.help or ""

    return [(placeholder(argument), help_for(argument.name)) for argument in arguments(command)]


def described(option: Any) -> tuple[str, str]:
    """An option as it is typed, and what it does."""
    term = ", ".join(sorted([*option.opts, *option.secondary_opts], key=len))
    if option.is_flag:
        return term, option.help or ""
    sentences = [option.help or ""]
    if choices(option) and not option.metavar:
        sentences.append(f"One of {', '.join(choices(option))}.")
    if option.default:
        sentences.append(f"By default {getattr(option.default, 'value', option.default)}.")
    return f"{term} {option.metavar or term.rpartition('--')[2].upper()}", " ".join(sentences)
