"""The user's Node.js: finding it, and having it check scripts at a save."""

import shutil
import subprocess
from pathlib import Path
from typing import Any, NamedTuple

from holdover.model import jsontext
from holdover.model.errors import InputError

OLDEST = 18
TOO_OLD = 86  # an exit code that Node.js itself never gives

_INSTALL = f"Install Node.js {OLDEST} or later, and put its `node` first on the PATH."
_CHECK_SECONDS = 60


def command(program: Path) -> list[str] | None:
    """What runs one of Holdover's JavaScript programs, or None if there is no Node.js."""
    if (node := shutil.which("node")) is None:
        return None
    start = Path(__file__).with_name("start.cjs")
    return [node, str(start), str(OLDEST), str(TOO_OLD), str(program)]


def missing() -> InputError:
    return InputError("JavaScript and TypeScript need Node.js, which is not on the PATH.", _INSTALL)


def too_old() -> InputError:
    return InputError(f"The Node.js at {shutil.which('node')} is too old.", _INSTALL)


class Source(NamedTuple):
    code: str
    language: str
    path: str
    """Where its modules are looked for from. Code written in a template has a made-up file name."""
    name: str
    """What messages call it."""
    first_line: int = 1


def check_syntax(sources: list[Source]) -> None:
    """Refuse the first script whose syntax is bad. One process checks them all.

    Where Node.js is not there to tell, the run will.
    """
    checker = command(Path(__file__).with_name("check.cjs"))
    if not (sources and checker):
        return
    request = jsontext.dumps([source._asdict() for source in sources]).encode()
    try:
        done = subprocess.run(
            checker, input=request, capture_output=True, check=True, timeout=_CHECK_SECONDS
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
