"""`holdover exec`."""

from typing import Annotated

import typer

from holdover.cli import options as o
from holdover.cli.invocation import session

app = typer.Typer()


@app.command("exec")
def exec_(
    address: o.NodeAddress,
    command: Annotated[
        list[str], typer.Argument(metavar="-- CMD...", help="The program and its arguments.")
    ],
    version: Annotated[
        str | None, typer.Option(metavar="V", help="The node's version. A new one starts cold.")
    ] = None,
    secret: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="An environment variable to mask. May be repeated."),
    ] = None,
    exclusive: Annotated[
        bool, typer.Option("--exclusive", help="Refuse to run beside another task.")
    ] = False,
    wait: o.Wait = 0,
) -> None:
    """Run any program as a node, in a new task, and exit with its code."""
    from holdover.runner.program import exec_program

    raise typer.Exit(
        exec_program(
            session(),
            address,
            command,
            version=version,
            secrets=secret or (),
            exclusive=exclusive,
            wait=wait,
        )
    )
