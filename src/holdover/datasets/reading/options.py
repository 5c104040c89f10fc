"""What a user can say about an input to settle how it is read. Nothing here imports polars."""

import codecs
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

from holdover.model.errors import InputError, suggestion
from holdover.model.files import SizeLimit
from holdover.model.tabular import DATE_ORDERS, DECIMAL_MARKS, FORMATS, TYPES

SPLIT_IT = "Split it, and load the parts one after another."
FILE_LIMIT = SizeLimit(4 << 30, SPLIT_IT)

_MARK_NAMES = {".": "point", "dot": "point", ",": "comma"}
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "space": " "}


@dataclass(frozen=True)
class ReadOptions:
    types: Mapping[str, str] = field(default_factory=dict)
    """`--type COL=TYPE`"""
    date_order: str | None = None
    """`--date-order dmy|mdy|ymd`"""
    decimal_mark: str | None = None
    """`--decimal-mark point|comma`"""
    separator: str | None = None
    """`--separator CHARACTER|tab`"""
    header_row: int | None = None
    """`--header-row N`, counted from 1. With 0 there is no header."""
    footer_rows: int = 0
    """`--footer-rows N`: rows at the end to leave out, such as totals."""
    skip_rows: Sequence[int] = ()
    """`--skip-row N`: rows to leave out, such as one of units, numbered as messages do."""
    sheet: str | None = None
    """`--sheet NAME|NUMBER`"""
    nulls: Sequence[str] = ()
    """`--null TEXT`: cells to read as empty, such as `NA`."""
    trim: bool | None = None
    """`--trim`, `--no-trim`: tidy text, or keep even its padding."""
    encoding: str | None = None
    """`--encoding NAME`, for a file that is not UTF-8, UTF-16 or Windows-1252."""
    format: str | None = None
    """`--format`, where neither the file's name nor its content tells."""

    def __post_init__(self) -> None:
        def settle(name: str, value: object) -> None:
            object.__setattr__(self, name, value)

        settle("types", {name: _one_of(TYPES, kind, "type") for name, kind in self.types.items()})
        settle("nulls", (self.nulls,) if isinstance(self.nulls, str) else tuple(self.nulls))
        settle("skip_rows", tuple(sorted(self.skip_rows)))
        if self.date_order is not None:
            settle("date_order", _one_of(DATE_ORDERS, self.date_order, "date order"))
        if self.decimal_mark is not None:
            mark = _MARK_NAMES.get(self.decimal_mark, self.decimal_mark)
            settle("decimal_mark", _one_of(DECIMAL_MARKS, mark, "decimal mark"))
        if self.format is not None:
            settle("format", _one_of(FORMATS, self.format, "format"))
        if self.separator is not None:
            settle("separator", _separator(self.separator))
        if self.sheet is not None:
            settle("sheet", str(self.sheet))
        if self.encoding is not None:
            settle("encoding", _encoding(self.encoding))
        if min(self.header_row or 0, self.footer_rows) < 0:
            raise InputError(
                "--header-row and --footer-rows cannot be negative.", "Give 0 or more."
            )

    def to_json(self) -> dict[str, Any]:
        """The options that were given. They belong in an input's fingerprint."""
        given = {option.name: getattr(self, option.name) for option in fields(self)}
        given.update(types=dict(sorted(self.types.items())), nulls=sorted(self.nulls))
        return {
            name: value
            for name, value in given.items()
            if value or (value is not None and name in ("header_row", "trim"))
        }


def parse_types(flags: Iterable[str]) -> dict[str, str]:
    """`COL=TYPE` flags, as `ReadOptions.types` takes them."""
    types = {}
    for flag in flags:
        name, _, kind = flag.rpartition("=")
        if not name:
            raise InputError(f"--type takes COLUMN=TYPE, not {flag}.", "Try --type zip=text.")
        types[name] = kind
    return types


def _one_of(choices: Sequence[str], given: object, what: str) -> str:
    word = str(given).strip().lower()
    if word not in choices:
        raise InputError(
            f"{given} is not a {what}.",
            f"{suggestion(word, choices)}Choose from {', '.join(choices)}.",
        )
    return word


def _separator(given: str) -> str:
    separator = _SEPARATOR_NAMES.get(given.lower(), given)
    if len(separator) != 1 or not separator.isascii() or separator in '"\r\n\0':
        raise InputError(
            f"{given} cannot separate cells.", "Give one ASCII character, such as ';', or tab."
        )
    return separator


def _encoding(given: str) -> str:
    try:
        "a".encode(given)
    except (LookupError, ValueError):
        raise InputError(f"{given} is not an encoding.", "Give one such as cp1251.") from None
    return codecs.lookup(given).name
