"""The page that `--help` prints. A command's `epilog` is its examples, one a line."""

import inspect
from collections.abc import Iterable, Iterator
from typing import Any

from rich.console import RenderableType
from rich.padding import Padding
from rich.table import Column, Table
from rich.text import Text

from holdover.cli.command_tree import described, described_arguments, members, paragraphs
from holdover.cli.rendering import tables

_ROOMY = 60  # columns; below that, a description goes under its term
_MOST_TERM_WIDTH = 26


def show(command: Any, context: Any) -> None:
    tables.show(_page(command, context))


def _page(command: Any, context: Any) -> Iterator[RenderableType]:
    options = [p for p in command.get_params(context) if p.param_type_name == "option"]
    arguments = described_arguments(command)
    commands = members(command)
    operands = ["COMMAND ..."] if commands else [term for term, _ in arguments]
    yield Text.assemble(
        ("Usage: ", "bold"), " ".join([context.command_path, "[OPTIONS]", *operands])
    )
    for paragraph in paragraphs(command):
        yield from ("", _prose(paragraph))
    yield from _section("Commands", ((name, paragraphs(commands[name])[0]) for name in commands))
    yield from _section("Arguments", arguments)
    yield from _section("Options", (described(option) for option in options if not option.hidden))
    if command.epilog:
        yield Text("\nExamples", "bold")
        for example in inspect.cleandoc(command.epilog).splitlines():
            yield Padding.indent(Text(example), 2)


def _prose(words: str) -> Text:
    prose = Text(words)
    prose.highlight_regex("`[^`]+`", "cyan")
    return prose


def _section(title: str, entries: Iterable[tuple[str, str]]) -> Iterator[RenderableType]:
    rows = [(Text(term, "cyan"), _prose(description)) for term, description in entries]
    if not rows:
        return
    yield Text(f"\n{title}", "bold")
    if tables.console().width < _ROOMY:
        for term, description in rows:
            yield from (Padding.indent(term, 2), Padding.indent(description, 4))
        return
    width = min(_MOST_TERM_WIDTH, max(term.cell_len for term, _ in rows))
    # The gap is a column, because versions of Rich count a grid's padding differently.
    grid = Table.grid(
        Column(width=width, overflow="fold"), Column(width=2), Column(overflow="fold")
    )
    for term, description in rows:
        grid.add_row(term, "", description)
    yield Padding.indent(grid, 2)
