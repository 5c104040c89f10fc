"""TOML text that came from outside."""

import re
import tomllib
from typing import Any

from holdover.model import jsontext
from holdover.model.errors import InputError

_KEY_PART = r"""[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+"""
_ENDLESS_KEY = rf"(?m)(?:^|[{{,\[])(?:{_KEY_PART}\.){{256}}"


def parse(text: str) -> dict[str, Any]:
    """As with `jsontext.parse`, a number that would lose digits is kept apart."""
    try:
        if re.search(_ENDLESS_KEY, text):  # tomllib's memory would grow with its square
            raise RecursionError
        return tomllib.loads(text, parse_float=jsontext.exact_float)
    except ValueError as error:
        line = re.search(r"\(at line (\d+), column \d+\)$", str(error))
        cause = jsontext.typo_at(text, int(line[1])) if line else ""
        raise InputError(
            f"This is not TOML: {error}.{cause}", "Correct it and try again."
        ) from None
    except RecursionError:
        raise InputError("The TOML is nested too deeply.", "Flatten it.") from None
