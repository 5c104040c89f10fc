"""Asking before a change."""

import sys
from collections.abc import Callable
from contextlib import suppress
from typing import ParamSpec, TypeVar

import typer

from holdover.cli import rendering
from holdover.model.errors import ConfirmationError
from holdover.model.wording import literal

T = TypeVar("T")
P = ParamSpec("P")


def confirmed(attempt: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
    """Make the attempt. If it wants agreement and there is a terminal, ask, and add `yes=True`."""
    try:
        return attempt(*args, **kwargs)
    except ConfirmationError as error:
        if not (sys.stdin and sys.stdin.isatty()):
            raise ConfirmationError(
                f"{error.message} There is no terminal to ask on.", "Add --yes to agree."
            ) from None
        if error.preview:
            rendering.tables.show(rendering.change_tables.preview(error.preview), stderr=True)
        typer.confirm(literal(error.message), abort=True, err=True)
    kwargs["yes"] = True
    return attempt(*args, **kwargs)


def turn_to_terminal() -> None:
    """Standard input was data and has been read, so take answers from the user's terminal."""
    if sys.stderr.isatty():
        with suppress(OSError):
            sys.stdin = open("CONIN$" if sys.platform == "win32" else "/dev/tty")  # noqa: PTH123, SIM115
