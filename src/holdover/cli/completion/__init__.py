"""`holdover completion`, and the hidden command that its scripts call."""

from contextlib import suppress
from typing import Annotated, Literal

import typer

from holdover.cli import parser
from holdover.cli.terminal import output
from holdover.model.errors import HoldoverError

app = parser.Commands()

Shell = Annotated[
    Literal["bash", "zsh", "fish"], typer.Argument(metavar="SHELL", help="bash, zsh or fish.")
]
_EXAMPLES = """
    holdover completion bash > ~/.holdover.bash   # source it from ~/.bashrc
    holdover completion zsh > ~/.holdover.zsh     # source it after compinit
    holdover completion fish > ~/.config/fish/completions/holdover.fish
"""


@app.command("completion", epilog=_EXAMPLES)
def completion(shell: Shell) -> None:
    """Print the script that makes Tab work in a shell.

    It completes commands, options, addresses and slot names, but no name that holds a secret.
    Write it again after an upgrade.
    """
    from holdover.cli.completion import scripts

    output.data(scripts.script(shell))


@app.command("__complete", hidden=True)
def complete(shell: Shell, typed: Annotated[list[str], typer.Argument()]) -> None:
    """Answer a script: `files` or `words`, then a candidate a line."""
    from holdover.cli.completion import replies

    with suppress(HoldoverError, OSError):  # an error would land in the middle of the prompt
        output.data("".join(f"{line}\n" for line in replies.reply(shell, typed)))
