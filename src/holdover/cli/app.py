"""The tree of commands. Only the one that was asked for is imported and built."""

import gc
from collections import UserDict
from collections.abc import Callable, Sequence
from functools import cache, partial
from importlib import import_module
from typing import Annotated, Any

import typer
from typer.core import TyperGroup
from typer.main import get_command_from_info
from typer.models import CommandInfo

from holdover.cli import failures, invocation, slips
from holdover.cli.terminal import output
from holdover.model.version import VERSION

# Each module has a Typer `app`: a group if it has a name, else top-level commands.
_MODULES = {
    "run": "commands.run",
    "store": "commands.store",
    "template": "commands.template",
    "branch": "commands.branch",
    "task": "commands.task",
    "dataset": "commands.dataset",
    "exec": "commands.exec",
    "slot": "commands.slot",
    "secrets": "commands.secrets",
    "serve": "commands.serve",
    "token": "commands.token",
    "mcp": "commands.mcp",
    "check": "commands.check",
    "copy": "commands.copy",
    "config": "commands.config",
    "info": "commands.info",
    "completion": "completion",
    "__complete": "completion",
}
# A group's further commands, in modules of their own so that the others do not pay for them.
_APART = {
    "store": dict.fromkeys(("export", "import", "diff"), "store_transfer")
    | dict.fromkeys(("log", "undo"), "store_history"),
}
_EXAMPLES = """
    holdover exec logs/follow -- ./follow.sh   # run a job that keeps a cursor
    holdover store ls logs                     # see what it remembers
    holdover store clear logs/follow           # make it start over
"""


class _Lazily(UserDict[str, Any]):
    def __getitem__(self, name: str) -> Any:
        return self.data[name]()


def _group(loaders: dict[str, Callable[[], Any]], **settings: Any) -> Any:
    group = slips.Group(no_args_is_help=True, rich_markup_mode=None, **settings)
    group.commands = _Lazily({name: cache(load) for name, load in loaders.items()})
    return _with_help_page(group)


def _with_help_page(command: Any) -> Any:
    def format_help(context: Any, _formatter: object) -> None:
        from holdover.cli.rendering import help_page

        help_page.show(command, context)

    command.format_help = format_help
    return command


def _build(info: CommandInfo) -> Any:
    return get_command_from_info(info, pretty_exceptions_short=False, rich_markup_mode=None)


def _print_version(asked: bool) -> None:
    if asked:
        output.line(f"holdover {VERSION}")
        raise typer.Exit


def _global_options(
    store: Annotated[
        str | None,
        typer.Option(
            metavar="PATH|URL",
            help="The store to use. `holdover info` shows the default.",
            callback=invocation.choose_store,
            expose_value=False,
        ),
    ] = None,
    version: Annotated[
        bool,
        typer.Option(
            "--version",
            help="Print the version.",
            callback=_print_version,
            is_eager=True,
            expose_value=False,
        ),
    ] = False,
) -> None:
    """Only its signature is used."""


def _leaf(info: CommandInfo, store_option: Any) -> Any:
    if not (info.cls and issubclass(info.cls, slips.Command)):
        info.cls = slips.Command
    command = _build(info)
    command.params.append(store_option)  # people put it on either side of the command
    command.callback = partial(_after_start_up, command.callback)
    return _with_help_page(command)


def _after_start_up(callback: Callable[..., object], /, **arguments: object) -> None:
    gc.freeze()
    gc.enable()
    callback(**arguments)


def _load(name: str, store_option: Any) -> Any:
    app: typer.Typer = import_module(f"holdover.cli.{_MODULES[name]}").app
    loaders: dict[str, Callable[[], Any]] = {
        str(info.name): partial(_leaf, info, store_option) for info in app.registered_commands
    }
    if app.info.name != name:
        return loaders[name]()
    for command, module in _APART.get(name, {}).items():
        loaders[command] = partial(_load_apart, module, command, store_option)
    return _group(loaders, name=name, help=app.info.help, params=[store_option])


def _load_apart(module: str, command: str, store_option: Any) -> Any:
    app: typer.Typer = import_module(f"holdover.cli.commands.{module}").app
    return _leaf(next(c for c in app.registered_commands if c.name == command), store_option)


def root() -> TyperGroup:
    options = _build(CommandInfo(callback=_global_options)).params
    group: TyperGroup = _group(
        {name: partial(_load, name, options[0]) for name in _MODULES},
        name="holdover",
        help="Remembers where a job stopped.",
        params=options,
        context_settings={"help_option_names": ["-h", "--help"]},
        epilog=_EXAMPLES,
    )
    return group


def main(arguments: Sequence[str]) -> int:
    """Run one command line and return its exit code."""
    try:
        code = root().main(arguments, prog_name="holdover", standalone_mode=False)
        return code if isinstance(code, int) else 0
    except Exception as error:
        return failures.report(error)
    finally:
        invocation.end()
