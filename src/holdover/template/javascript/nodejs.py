"""The user's Node.js."""

import shutil
from pathlib import Path

from holdover.model.errors import InputError

OLDEST = 18
TOO_OLD = 86  # an exit code that Node.js itself never gives

_INSTALL = f"Install Node.js {OLDEST} or later, and put its `node` first on the PATH."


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
