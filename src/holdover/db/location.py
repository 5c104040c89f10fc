"""A store's location: a path or a PostgreSQL URL."""

import re
from pathlib import Path

from holdover.db.driver import Database
from holdover.model.errors import InputError

_URL = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+://")
_POSTGRES = ("postgresql://", "postgres://")


def is_url(location: str) -> bool:
    return bool(_URL.match(location))


def normalise(location: str, relative_to: Path = Path()) -> str:
    """The same place, whatever the working folder later becomes."""
    if not is_url(location):
        return str((relative_to / Path(location).expanduser()).absolute())
    if not location.startswith(_POSTGRES):
        raise InputError(
            f"A store cannot be at a {location.partition(':')[0]}:// URL.",
            "Give a file's path or a postgresql:// URL.",
        )
    return location


def without_password(text: str) -> str:
    """Text in which no URL shows its password."""
    text = re.sub(r"(://[^:/@\s]*:)\S*@", r"\1***@", text)
    return re.sub(r"([?&](?:ssl)?password=)[^&\s]*", r"\1***", text)


def open_database(location: str) -> Database:
    from holdover.db.sqlite import SQLiteDatabase

    return SQLiteDatabase(Path(location))
