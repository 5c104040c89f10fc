"""`holdover run`."""

from typing import Annotated

import typer

from holdover.cli import options as o
from holdover.cli import parser
from holdover.cli.invocation import session

app = parser.Commands()

_EXAMPLES = """
    holdover run examples/mail/mail.toml
    holdover run mail --sandbox --reconnect-after 2
    holdover run counter --messages words.jsonl --json
"""


def _number(help_text: str) -> object:
    return typer.Option(metavar="N", help=help_text)


@app.command("run", cls=parser.Changing, epilog=_EXAMPLES)
def run(
    template: Annotated[
        str, typer.Argument(metavar="TEMPLATE|FILE.toml", help="Such as mail or mail.toml.")
    ],
    given: Annotated[
        str | None,
        typer.Option("--input", metavar="JSON", help="For the nodes that have no inputs."),
    ] = None,
    messages: Annotated[
        str | None,
        typer.Option(metavar="FILE.jsonl", help="Give them each line instead. - reads stdin."),
    ] = None,
    max_messages: Annotated[int | None, _number("End when each source has sent N.")] = None,
    branch: Annotated[
        str | None, typer.Option(metavar="NAME", help="Run on this branch's data.")
    ] = None,
    sandbox: Annotated[
        bool, typer.Option("--sandbox", help="Run on a copy of the data, and keep nothing.")
    ] = False,
    reconnect_after: Annotated[
        int | None, _number("Drop each service's connection, once, after N messages.")
    ] = None,
    fail_store: Annotated[int | None, _number("Fail the Nth store call.")] = None,
    exclusive: o.Exclusive = False,
    wait: o.Wait = 0,
    as_json: o.AsJson = False,
) -> None:
    """Run a template's code in a new task, and sum up what it did."""
    from holdover.cli.terminal.run_display import Display
    from holdover.runner import running

    with Display() as display:
        outcome = running.run(
            session(),
            template,
            input=o.given_json(given, "--input"),
            messages=messages,
            max_messages=max_messages,
            branch=branch,
            sandbox=sandbox,
            reconnect_after=reconnect_after,
            fail_store=fail_store,
            exclusive=exclusive,
            wait=wait,
            watcher=display,
        )
    display.conclude(outcome, as_json=as_json)
