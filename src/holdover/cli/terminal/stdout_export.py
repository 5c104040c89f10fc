"""Standard output as the target of an export."""

import codecs
import io
import sys
from typing import IO, Any, cast

from holdover.cli.terminal import output
from holdover.model.errors import InputError


class _Terminal(io.RawIOBase):
    """Takes an export's bytes, and shows them with their control codes spelt out."""

    def __init__(self) -> None:
        self._decode = codecs.getincrementaldecoder("utf-8")().decode

    def write(self, data: Any) -> int:
        output.data(self._decode(bytes(data)).replace("\r\n", "\n"))
        return len(data)


def stream(format: str | None) -> IO[bytes]:
    if not sys.stdout.isatty():
        return sys.stdout.buffer
    if format and format.strip().lower() in ("parquet", "xlsx"):
        raise InputError(f"A terminal cannot show {format}.", "Name a file to write it to.")
    return cast(IO[bytes], _Terminal())
