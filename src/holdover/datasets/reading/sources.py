"""Telling what an input is, and handing it to the reader for that."""

import os
import re
from pathlib import Path
from typing import Any

import polars as pl
from charset_normalizer import from_bytes

from holdover.datasets.reading import delimited, frames, records
from holdover.datasets.reading.tables import Table
from holdover.model import files
from holdover.model.errors import InputError
from holdover.model.read_options import FILE_LIMIT, ReadOptions
from holdover.model.tabular import FORMATS

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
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


def open_table(data: Any, label: str, options: ReadOptions) -> Table:
    table = _open(data, label, options)
    table.name_fields()
    return table


def _open(data: Any, label: str, options: ReadOptions) -> Table:
    if isinstance(data, str | os.PathLike | bytes):
        return _file(data, label, options)
    if isinstance(data, pl.DataFrame):
        return frames.read(data, label)
    if isinstance(data, list):
        return records.read_objects(data, label)
    raise InputError(
        f"{label} is of type {type(data).__name__}, which holds no rows.",
        "Give a path, a polars frame, an Arrow table or a list of dicts.",
    )


def _file(source: files.StrPath | bytes, label: str, options: ReadOptions) -> Table:
    data = source if isinstance(source, bytes) else files.read_bytes(source, label, FILE_LIMIT)
    name = label if isinstance(source, bytes) else source
    named = options.format or _SUFFIXES.get(Path(name).suffix[1:].lower())
    if data.startswith(b"PAR1") and (named == "parquet" or data.endswith(b"PAR1")):
        return frames.read_parquet(data, label)
    if data.startswith(b"PK\x03\x04"):
        from holdover.datasets.reading import sheets

        return sheets.read(data, label, options)
    for signature, (problem, remedy) in _OTHER_FILES.items():
        if re.match(signature, data):
            raise InputError(f"{label} {problem}.", remedy)
    if named in ("parquet", "xlsx"):
        problem = f"not in the {named} format" if data else "empty"
        raise InputError(f"{label} is {problem}.", "Export it again, or give --format.")

    data, notices = _as_utf8(data, label, options)
    if data.startswith(b"```"):  # copied from a page or a chat; the rows keep their numbers
        data = re.sub(rb"\A```\w*|(?<=\n)```\s*\Z", b"", data)
    if named in ("json", "jsonl") or (not options.format and _JSON_START.match(data)):
        table = records.read_json(data, label, options.skip_rows, lines=named != "json")
    else:
        table = delimited.read(data, label, options, named)
    table.notices[:0] = notices
    table.is_ascii = data.isascii() and b"\\" not in data  # JSON may escape what is not
    return table


def _as_utf8(data: bytes, label: str, options: ReadOptions) -> tuple[bytes, list[str]]:
    encodings = [options.encoding] if options.encoding else _ENCODINGS
    # Tables are not prose: a file dense with signs, or a cell that names a charset, is no evidence.
    matches = from_bytes(
        data, cp_isolation=encodings, threshold=float("inf"), preemptive_behaviour=False
    )
    match = min(matches, key=lambda match: match.encoding == "cp1252", default=None)
    if match is not None:
        data = data if match.encoding == "utf_8" else str(match).encode()
        data = data.removeprefix(b"\xef\xbb\xbf")
    if match is None or len(_CONTROL_BYTE.findall(data, 0, 4096)) > 2 + len(data[:4096]) // 20:
        raise InputError(
            f"{label} is not a table: it is not {options.encoding or 'Unicode or Western'} text.",
            f"{_USE_A_TABLE} If it is one, name its --encoding.",
        )
    if match.encoding == "cp1252" and not options.encoding:
        return data, [f"{label} was read as Windows-1252. If letters look wrong, give --encoding."]
    return data, []
