"""The optional parts of the installation."""

from collections.abc import Iterator
from contextlib import contextmanager

from holdover.model.errors import InputError


@contextmanager
def requiring(extra: str) -> Iterator[None]:
    """Goes around the import of what an extra installs, and says how to get it if it is missing."""
    try:
        yield
    except ImportError as error:
        if (error.name or "").partition(".")[0] == "holdover":
            raise
        raise InputError(
            f"This needs the {extra} extra.",
            f"In the folder of Holdover's source, run: pip install '.[{extra}]'",
        ) from error
