"""The manifest: which files make up a dataset. Nothing here imports polars.

A row keeps its position for life. *Segments* hold the rows in order, each carrying on where the
last ends. *Patches* hold whole rows that replace those at some positions; the newest wins.
"""

from typing import Any, NamedTuple

from holdover.datasets.storage.columns import Column
from holdover.model import jsontext
from holdover.model.errors import StoreError

FORMAT = 1


class Part(NamedTuple):
    """One Parquet file, which never changes."""

    name: str
    rows: int
    bytes: int
    checksum: int


class Manifest(NamedTuple):
    columns: tuple[Column, ...] = ()
    segments: tuple[Part, ...] = ()
    patches: tuple[Part, ...] = ()
    patch_keys: tuple[str, ...] = ()
    """The columns that every patch was matched on, and that no patch has therefore changed."""
    serial: int = 0
    """Counts loads and clears."""
    emptied_at: int = 0
    """The serial of the last clear or replace."""
    action: str = ""
    """What made this state: a mode, or `clear`."""
    task: int | None = None
    fingerprint: str | None = None
    """Of the last load's content, mode and keys."""

    @property
    def parts(self) -> tuple[Part, ...]:
        return self.segments + self.patches

    @property
    def rows(self) -> int:
        return sum(part.rows for part in self.segments)

    @property
    def bytes(self) -> int:
        return sum(part.bytes for part in self.parts)

    def without_rows(self) -> "Manifest":
        return self._replace(segments=(), patches=(), patch_keys=())

    def dumps(self) -> str:
        return jsontext.dumps(
            {
                "format": FORMAT,
                **self._asdict(),
                "columns": [column.to_json() for column in self.columns],
                "segments": [part._asdict() for part in self.segments],
                "patches": [part._asdict() for part in self.patches],
            }
        )

    @classmethod
    def loads(cls, text: str | None) -> "Manifest":
        """A dataset that has never been loaded has no text."""
        if text is None:
            return cls()
        try:
            fields: dict[str, Any] = dict(jsontext.loads(text))
            require_format(fields.pop("format"))
            fields["columns"] = tuple(map(Column.from_json, fields["columns"]))
            fields["patch_keys"] = tuple(fields["patch_keys"])
            for kind in ("segments", "patches"):
                fields[kind] = tuple(Part(**part) for part in fields[kind])
            return cls(**fields)
        except (KeyError, TypeError, ValueError):
            raise StoreError(
                "A dataset's list of files is damaged.", "Restore the store from a backup."
            ) from None


class NewerFormatError(StoreError):
    """A later version of Holdover wrote the dataset."""


def require_format(found: int) -> None:
    if found > FORMAT:
        raise NewerFormatError(
            f"The dataset has format {found}, and this Holdover reads up to format {FORMAT}.",
            "Upgrade Holdover.",
        )
