"""The tree of commands. Only the one that was asked for is imported and built."""

from collections.abc import Sequence
from functools import partial
from importlib import import_module
from typing import Any

from holdover.cli import failures, invocation, parser

# In the order of the help page. Each has a module, whose `app` is its `parser.Commands`.
_COMMANDS = (
    "run store template branch task dataset exec slot secrets serve token mcp "
    "check copy config info"
)
_MODULES = {name: f"commands.{name}" for name in _COMMANDS.split()}
_MODULES |= dict.fromkeys(("completion", "__complete"), "completion")
_EXAMPLES = """
    holdover exec logs/follow -- ./follow.sh   # run a job that keeps a cursor
    holdover store ls logs                     # see what it remembers
    holdover store clear logs/follow           # make it start over
"""


def _load(name: str) -> Any:
    return import_module(f"holdover.cli.{_MODULES[name]}").app.build(name)


def root() -> parser.Group:
    return parser.Group(
        {name: partial(_load, name) for name in _MODULES},
        name="holdover",
        help="Remembers where a job stopped.",
        params=[parser.global_options()[name] for name in ("store", "version")],
        context_settings={"help_option_names": ["-h", "--help"]},
        epilog=_EXAMPLES,
    )


def main(arguments: Sequence[str]) -> int:
    """Run one command line and return its exit code."""
    try:
        code = root().main(arguments, prog_name="holdover", standalone_mode=False)
        return code if isinstance(code, int) else 0
    except Exception as error:
        return failures.report(error)
    finally:
        invocation.end()
