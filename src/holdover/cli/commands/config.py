"""`holdover config`."""

import os
from typing import Annotated

import typer

from holdover.cli import options as o
from holdover.cli import parser, rendering
from holdover.cli.terminal import output, reporting
from holdover.ops import config
from holdover.ops.session import STORE_VARIABLE

app = parser.Commands(
    name="config", help="Your default store, and how long tasks and history stay."
)

Key = Annotated[str, typer.Argument(metavar="KEY", help=f"One of {', '.join(config.KEYS)}.")]


@app.command("ls")
def ls(as_json: o.AsJson = False) -> None:
    """List the settings."""
    settings = config.settings()
    reporting.result(
        {"settings": settings}, as_json, lambda: rendering.setup_tables.settings(settings)
    )
    if not as_json:
        _mention_override()


@app.command("get")
def get(key: Key, as_json: o.AsJson = False) -> None:
    """Print a setting."""
    setting = config.setting(key)
    output.value(setting if as_json else setting["value"], raw=True)


@app.command(
    "set",
    epilog="""
        holdover config set store ~/jobs/store.db
        holdover config set retention.history 90d
    """,
)
def set_(
    key: Key,
    value: Annotated[
        str, typer.Argument(metavar="VALUE", help="A path or URL, or a duration such as 30d.")
    ],
) -> None:
    """Change a setting."""
    config.change(key, value)
    if key == "store":
        _mention_override()


@app.command("unset")
def unset(key: Key) -> None:
    """Go back to a setting's default."""
    config.change(key, None)


def _mention_override() -> None:
    if STORE_VARIABLE in os.environ:
        output.notice(f"{STORE_VARIABLE} is set, and comes before the store setting.")
