"""The folder of one dataset's files. Nothing here imports polars."""

import os
import shutil
import time
import zlib
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, NamedTuple

from holdover.datasets.storage.manifest import Part
from holdover.model import files
from holdover.model.errors import DamagedError, StoreError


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
        return self._create(f"{os.urandom(8).hex()}.parquet")

    def _create(self, name: str) -> Path:
        make_folder(self.path)
        path = self.path / name
        path.touch(0o600, exist_ok=False)
        _share_like_parent(path, 0o660)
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
        if link:
            with suppress(OSError):
                make_folder(target.path)
                (target.path / part.name).hardlink_to(self.path / part.name)
                return
        copy = target._create(part.name)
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
    """Durably, and for the group that may use its parent, which has to be there."""
    if not path.is_dir():
        path.mkdir(mode=0o700, exist_ok=True)
        _share_like_parent(path, 0o2770)
        files.sync(path.parent)


@contextmanager
def writing_in(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StoreError(
            f"Cannot write dataset files in {path}: {error.strerror or error}.",
            "Check the free space and the folder's permissions.",
        ) from None


def _share_like_parent(path: Path, most: int) -> None:
    """Whatever the umask, or one machine's user could not add to another's dataset."""
    with suppress(OSError):  # not every share has modes
        path.chmod(path.parent.stat().st_mode & most)


def _checksum(file: IO[bytes]) -> int:
    checksum = 0
    while block := file.read(files.MIB):
        checksum = zlib.crc32(block, checksum)
    return checksum
