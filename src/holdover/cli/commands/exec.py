"""`holdover exec`."""

from typing import Annotated, Any

import typer

from holdover.cli import options as o
from holdover.cli import parser
from holdover.cli.invocation import session

app = parser.Commands()


class _OptionsEndAtProgram(parser.Changing):
    """With the `--` left out, a program's own `--version 2` must not start the node cold."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        takes_value = {
            name for p in self.params if not getattr(p, "is_flag", True) for name in p.opts
        }
        rest, has_address = enumerate(args), False
        for position, word in rest:
            if word == "--":
                break
            if word in takes_value:
                next(rest, None)
            elif not word.startswith("-"):
                if has_address:
                    return super().parse_args(ctx, [*args[:position], "--", *args[position:]])
                has_address = True
        return super().parse_args(ctx, args)


@app.command(
    "exec",
    cls=_OptionsEndAtProgram,
    epilog="""
        holdover exec logs/follow --exclusive -- ./follow.sh /var/log/app.log
        holdover exec shop/orders --version 2 --secret API_TOKEN -- ./sync.sh
    """,
)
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
    exclusive: o.Exclusive = False,
    wait: o.Wait = 0,
) -> None:
    """Run any program as a node, and exit with its code.

    The program reads and writes its slots with `holdover slot`. The template and the node are
    made on first use.
    """
    from holdover.runner.process.exec import exec_program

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
