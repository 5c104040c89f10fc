"""Telling what an input is, and handing it to the reader for that."""

import codecs
import os
import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

import polars as pl

from holdover.datasets.formats import csv_reading, frames, json_reading, totals
from holdover.datasets.formats.raw_tables import Doubt, RawTable
from holdover.model import files
from holdover.model.errors import InputError
from holdover.model.options import option
from holdover.model.read_options import FILE_LIMIT, ReadOptions
from holdover.model.tabular import FORMATS

_OTHER_TEXT = ["utf_16", "cp1252"]
_SUFFIXES = {**{name: name for name in FORMATS}, "ndjson": "jsonl", "tab": "tsv"}
_USE_A_TABLE = "Give a CSV, TSV, JSON, JSON Lines, Parquet or xlsx file."
_OTHER_FILES = {
    rb"\x1f\x8b|\x28\xb5\x2f\xfd|BZh\d1AY|\xfd7zXZ": ("is compressed", "Unpack it first."),
    rb"\xd0\xcf\x11\xe0": (
        "is an old or password-protected Office file",
        "Save it as xlsx, without a password.",
    ),
    rb"%PDF-": ("is a PDF document, not a table", _USE_A_TABLE),
    rb"(?i)(\xef\xbb\xbf)?\s*<(!doctype|html|\?xml|table|head|body)\b": (
        "is HTML or XML, not a table",
        f"A failed download often leaves such a file. {_USE_A_TABLE}",
    ),
}
_JSON_START = re.compile(rb'\s*(\{\s*["}]|\[\s*[\[\]{])')
_CONTROL_BYTE = re.compile(rb"[\x00-\x08\x0e-\x19]")


def open_table(
    data: Any, label: str, options: ReadOptions, known: Collection[str] = ()
) -> RawTable:
    """`known` has the names of the dataset's columns, folded."""
    if isinstance(data, str | os.PathLike | bytes):
        table = _file(data, label, options, known)
    elif isinstance(data, pl.DataFrame):
        table = frames.read(data, label)
    elif isinstance(data, list):
        table = json_reading.read_objects(data, label)
    else:
        raise InputError(
            f"{label} is of type {type(data).__name__}, which holds no rows.",
            "Give a path, a polars frame, an Arrow table or a list of dicts.",
        )
    if table.separator:
        totals.settle(table, options)
    table.name_fields()
    return table


def _file(
    source: files.StrPath | bytes, label: str, options: ReadOptions, known: Collection[str]
) -> RawTable:
    data = source if isinstance(source, bytes) else files.read_bytes(source, label, FILE_LIMIT)
    name = label if isinstance(source, bytes) else source
    named = options.format or _SUFFIXES.get(Path(name).suffix[1:].lower())
    if data.startswith(b"PAR1") and (named == "parquet" or data.endswith(b"PAR1")):
        return frames.read_parquet(data, label)
    if data.startswith(b"PK\x03\x04"):
        from holdover.datasets.formats import xlsx_reading

        return xlsx_reading.read(data, label, options)
    for signature, (problem, remedy) in _OTHER_FILES.items():
        if re.match(signature, data):
            raise InputError(f"{label} {problem}.", remedy)
    if named in ("parquet", "xlsx"):
        problem = f"not in the {named} format" if data else "empty"
        raise InputError(f"{label} is {problem}.", f"Export it again, or give {option('format')}.")

    data, notices = _as_utf8(data, label, options)
    if data.startswith(b"```"):  # copied from a page or a chat; the rows keep their numbers
        data = re.sub(rb"\A```\w*|(?<=\n)```\s*\Z", b"", data)
    if named in ("json", "jsonl") or (not options.format and _JSON_START.match(data)):
        table = json_reading.read_json(data, label, options, named, known)
    else:
        table = csv_reading.read(data, label, options, named)
    table.notices[:0] = notices
    table.is_ascii = data.isascii() and b"\\" not in data  # JSON may escape what is not
    return table


def _as_utf8(data: bytes, label: str, options: ReadOptions) -> tuple[bytes, list[str]]:
    notices: list[str] = []
    try:
        text = data.decode(options.encoding or "utf-8")
        data = text.encode() if options.encoding else data
    except UnicodeError:
        if not options.encoding and _is_cut_utf8(data):
            raise InputError(
                f"{label} ends in the middle of a character.", "Load it once it is complete."
            ) from None
        from charset_normalizer import from_bytes

        # The library is not asked about valid UTF-8, some of which it takes for Windows-1252.
        found = None if options.encoding else from_bytes(data, cp_isolation=_OTHER_TEXT).best()
        if found is None:
            _refuse_binary(data, label)
            raise InputError(
                f"{label} is not {options.encoding or 'plainly UTF-8, UTF-16 or Windows-1252'}.",
                f"Name its {option('encoding')}, such as cp1252, latin-1, cp1251 or gbk.",
            ) from None
        data = str(found).encode()
        if found.encoding == "cp1252":
            advice = f"If letters look wrong, give {option('encoding')}."
            notices = [Doubt(f"{label} was read as Windows-1252. {advice}")]
    _refuse_binary(data, label)
    return data.removeprefix(b"\xef\xbb\xbf"), notices


def _is_cut_utf8(data: bytes) -> bool:
    try:
        return not codecs.getincrementaldecoder("utf-8")().decode(data).isascii()
    except UnicodeError:
        return False


def _refuse_binary(data: bytes, label: str) -> None:
    if len(_CONTROL_BYTE.findall(data, 0, 4096)) > 2 + len(data[:4096]) // 20:
        raise InputError(
            f"{label} is not a table: it does not read as text.",
            f"{_USE_A_TABLE} If it is one, name its {option('encoding')}.",
        )
