"""Reading files within a limit, and writing them whole or not at all."""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import IO, NamedTuple, TypeAlias

from holdover.model import wording
from holdover.model.errors import InputError, TooLargeError

StrPath: TypeAlias = str | os.PathLike[str]

MIB = 1 << 20
STDIN = "-"


def label(source: StrPath) -> str:
    """What to call a file in a message."""
    return "standard input" if source == STDIN else os.fspath(source)


class SizeLimit(NamedTuple):
    max_bytes: int
    remedy: str = "Check that it is the right input, or split it."

    def check(self, size: int, name: str) -> None:
        if size > self.max_bytes:
            limit = wording.size(self.max_bytes)
            raise TooLargeError(f"{name} is larger than the limit of {limit}.", self.remedy)


def unreadable(name: str, error: OSError) -> InputError:
    return InputError(f"Cannot read {name}: {error.strerror}.", "Check the path.")


def read_bytes(source: StrPath, name: str, limit: SizeLimit) -> bytes:
    """All of a file, or of standard input for `-`."""
    try:
        if source == STDIN:
            return drain(sys.stdin.buffer, name, limit)
        with Path(source).open("rb") as file:
            return drain(file, name, limit, os.fstat(file.fileno()).st_size)
    except OSError as error:
        raise unreadable(name, error) from None


def drain(file: IO[bytes], name: str, limit: SizeLimit, expected: int = 0) -> bytes:
    """Read to the end. Where the size is known, that takes one read, or none if it is too large."""
    limit.check(expected, name)
    blocks, size = [], 0
    while block := file.read(max(expected - size, MIB)):
        blocks.append(block)
        size += len(block)
        limit.check(size, name)
    return b"".join(blocks)


def read_text(source: StrPath, max_bytes: int) -> str:
    data = read_bytes(source, label(source), SizeLimit(max_bytes))
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{label(source)} is not Unicode text (line {line}).", "Save it as UTF-8."
        ) from None


@contextmanager
def replacing(path: Path, mode: int = 0o600) -> Iterator[Path]:
    """Yield an empty file to fill, which then durably takes the place of `path`."""
    path = path.resolve()
    draft = path.with_name(f".{path.name}.{os.urandom(6).hex()}.part")
    draft.touch(mode, exist_ok=False)
    try:
        yield draft
        sync(draft)
        draft.replace(path)
        sync(path.parent)
    finally:
        draft.unlink(missing_ok=True)


def write_private(path: StrPath, text: str) -> None:
    """Write a file that only its owner can read."""
    target = Path(path)
    try:
        # A device or a pipe is written to, never replaced.
        special = target.exists() and not target.is_file()
        with nullcontext(target) if special else replacing(target) as draft:
            draft.write_bytes(text.encode())
    except OSError as error:
        raise InputError(
            f"Cannot write {target}: {error.strerror}.", "Check the folder and its permissions."
        ) from None


def sync(path: Path) -> None:
    """Make a file, or a folder's list of files, survive a power cut."""
    if sys.platform == "win32" and path.is_dir():
        return  # Windows cannot open a folder; NTFS journals its entries
    descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR)
    try:
        if sys.platform == "darwin":
            import fcntl

            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
        else:
            os.fsync(descriptor)
    finally:
        os.close(descriptor)
