"""What a dataset remembers of a file that Append has taken. Nothing here imports polars."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from holdover.model import jsontext

HASH_LENGTH = 64
"""A digest starts with the hash of the content. What follows says which rows of it are meant."""


class Extent(NamedTuple):
    """How far a file went."""

    size: int
    rows: int
    last_row: int
    """Its number in the file."""
    cells: str | None
    """The digest of the rows, for a file that may grow by being written anew."""
    position: int | None = None
    """Where the last row is stored, if the last line had no end."""
    cells_but_last: str | None = None
    """For a node's output, whose last row may have been made from an unfinished line."""
    fed: dict[str, int] | None = None
    """For code that got only new rows: the first of them in each file."""


class Taken(NamedTuple):
    digest: str
    path: Path | None = None
    extent: Extent | None = None

    @property
    def family(self) -> str:
        """Shared by a file and its rotated copies: `app.csv`, `app.csv.1`, `app-2026.csv`."""
        word = re.split(r"[\W_]", self.path.name)[0] if self.path else ""
        return word + self.digest[HASH_LENGTH:]

    def to_row(self) -> tuple[str, str | None, str | None]:
        """The family, path and extent as the catalog has them. A path need not be Unicode."""
        if not (self.path and self.extent):
            return self.family, None, None
        return self.family, stored_path(self.path), jsontext.dumps(self.extent._asdict())

    @classmethod
    def from_row(cls, digest: str, path: str, extent: str) -> "Taken":
        return cls(digest, Path(os.fsdecode(bytes.fromhex(path))), Extent(**jsontext.loads(extent)))


def stored_path(path: Path) -> str:
    return os.fsencode(path).hex()


class Past(NamedTuple):
    """What has been taken that a file may be the continuation of."""

    files: tuple[Taken, ...] = ()
    """The last at its own path, and recent ones of its family."""
    unplaced: frozenset[str] = frozenset()
    """Format 1 kept digests alone."""
