"""The folder of one dataset's files. Nothing here imports polars."""

import os
import shutil
import time
import zlib
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, NamedTuple

from holdover.datasets.manifest import Part
from holdover.model import files
from holdover.model.errors import StoreError


class DamagedError(StoreError):
    """A file that a manifest names is not there, or is not as it was written."""


class Folder(NamedTuple):
    path: Path
    address: str
    """The dataset's, for messages."""

    def open(self, part: Part) -> IO[bytes]:
        try:
            file = (self.path / part.name).open("rb")
        except OSError as error:
            raise self.damaged(part, f"cannot be read: {error.strerror}") from None
        if (size := os.fstat(file.fileno()).st_size) != part.bytes:
            file.close()
            raise self.damaged(part, f"has {size:,} bytes, not {part.bytes:,}")
        return file

    def require(self, parts: Iterable[Part]) -> None:
        for part in parts:
            self.open(part).close()

    def verify(self, part: Part) -> None:
        with self.open(part) as file:
            if _checksum(file) != part.checksum:
                raise self.damaged(part, "has changed since it was written")

    def damaged(self, part: Part, problem: str) -> DamagedError:
        return DamagedError(
            f"The file {self.path / part.name} of {self.address} {problem}.",
            "Put it back, from a backup or from where the store was. To start again with no "
            f"rows, run `holdover dataset clear {self.address} --purge`.",
        )

    def new_file(self) -> Path:
        """An empty file that only a manifest will make part of the dataset."""
        make_folder(self.path)
        path = self.path / f"{os.urandom(8).hex()}.parquet"
        path.touch(_file_mode(self.path), exist_ok=False)
        return path

    def seal(self, path: Path, rows: int) -> Part:
        """Describe a file that has been filled. After `sync`, it survives a power cut."""
        files.sync(path)
        with path.open("rb") as file:
            return Part(path.name, rows, os.fstat(file.fileno()).st_size, _checksum(file))

    def sync(self) -> None:
        """Comes between the last new file and the commit of the manifest that names it."""
        with writing_in(self.path):
            if self.path.is_dir():
                files.sync(self.path)

    def copy(self, part: Part, target: "Folder", *, link: bool = False) -> None:
        """With `link`, the two folders share the file if they can, and nothing is synced."""
        make_folder(target.path)
        copy = target.path / part.name
        if link:
            with suppress(OSError):
                copy.hardlink_to(self.path / part.name)
                return
        copy.touch(_file_mode(target.path))
        with self.open(part) as source, copy.open("wb") as file:
            shutil.copyfileobj(source, file, files.MIB)
        if not link and target.seal(copy, part.rows) != part:
            raise self.damaged(part, "has changed since it was written")

    def strays(self, wanted: Collection[str], older_than: float = 0) -> list[Path]:
        """The other files: those of earlier states, and of loads that never finished."""
        found = [path for path in listing(self.path) if path.name not in wanted]
        if older_than:
            return [path for path in found if path.stat().st_mtime < time.time() - older_than]
        return found

    def mark_unused(self, names: Iterable[str]) -> None:
        """Start those files' age as strays now."""
        for name in names:
            with suppress(OSError):
                os.utime(self.path / name)


def listing(path: Path) -> list[Path]:
    try:
        return list(path.iterdir())
    except FileNotFoundError:
        return []


def make_folder(path: Path) -> None:
    """Durably, and for whoever may use its parent, which has to be there."""
    if not path.is_dir():
        path.mkdir(mode=path.parent.stat().st_mode & 0o770, exist_ok=True)
        files.sync(path.parent)


@contextmanager
def writing_in(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StoreError(
            f"Cannot write dataset files in {path}: {error.strerror or error}.",
            "Check the free space and the folder's permissions. No dataset was changed.",
        ) from None


def _file_mode(folder: Path) -> int:
    return folder.stat().st_mode & 0o660


def _checksum(file: IO[bytes]) -> int:
    checksum = 0
    while block := file.read(files.MIB):
        checksum = zlib.crc32(block, checksum)
    return checksum
