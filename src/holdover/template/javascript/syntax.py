"""Checking scripts at a save. Where Node.js is not there to tell, the run will."""

import subprocess
from pathlib import Path
from typing import Any, NamedTuple

from holdover.model import jsontext
from holdover.model.errors import InputError
from holdover.template.javascript import nodejs

_TIMEOUT_SECONDS = 60


class Source(NamedTuple):
    code: str
    language: str
    path: str
    """Where its modules are looked for from. Code written in a template has a made-up file name."""
    name: str
    """What messages call it."""
    first_line: int = 1


def check(sources: list[Source]) -> None:
    """Refuse the first script whose syntax is bad. One process checks them all."""
    command = nodejs.command(Path(__file__).with_name("check.cjs"))
    if not (sources and command):
        return
    request = jsontext.dumps([source._asdict() for source in sources]).encode()
    try:
        done = subprocess.run(
            command, input=request, capture_output=True, check=True, timeout=_TIMEOUT_SECONDS
        )
    except (OSError, subprocess.SubprocessError):
        return
    # What NODE_OPTIONS preloads may have printed first.
    if found := jsontext.loads(done.stdout.splitlines()[-1].decode()):
        index, fault = found
        raise refusal(sources[index], fault)


def refusal(source: Source, fault: dict[str, Any]) -> InputError:
    """A `ScriptError` from Node.js, as Holdover's own."""
    place = f"{source.name}, line {fault['line']}" if fault["line"] else source.name
    return InputError(f"{place}: {fault['message']}.", fault["remedy"])
