"""JSON, JSON Lines and Python's dicts. Values are kept as text, beside the type that each had."""

import json
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from itertools import chain
from numbers import Integral, Real
from pathlib import PurePath
from types import NoneType
from typing import Any, NamedTuple
from uuid import UUID

import polars as pl

from holdover.datasets.formats import json_lines, raw_tables
from holdover.datasets.formats.raw_tables import Doubt, Field, RawTable
from holdover.datasets.storage.columns import folded
from holdover.model import jsontext, wording
from holdover.model.errors import InputError, TooLargeError
from holdover.model.options import Blank, option
from holdover.model.read_options import ReadOptions
from holdover.model.tabular import ColumnType

_BATCH_ROWS = 20_000
_BLOCK_BYTES = 8 << 20
_SPARSE_CELLS = 10_000_000
_SPARSEST = 100
_QUICK_BYTES = 64 << 10
_LIST_OF_OBJECTS = 'Rows are a list of objects, such as [{"id": 1}, {"id": 2}].'
# Only its names tell `{"data": [{…}], "errors": []}` from `{"data": [], "errors": [{…}]}`.
_ROWS = re.compile(r"(?i)data|items|results|rows|records|features|values?")
_FAULTS = re.compile(r"(?i)errors?|warnings?")


class _Batch(NamedTuple):
    numbers: pl.Series
    objects: list[Any]
    fields: Sequence[Field] = ()
    """Instead of objects, where the columns could be cut out directly."""


class _Numeral(str):
    """A JSON number, as it was written."""

    __slots__ = ()


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(members := dict(pairs)) < len(pairs):
        raise ValueError
    return members


_DECODER = json.JSONDecoder(
    parse_float=_Numeral,
    parse_int=_Numeral,
    parse_constant=_Numeral,
    object_pairs_hook=_unique_keys,
)


def read_json(
    data: bytes, label: str, options: ReadOptions, named: str | None, known: Collection[str]
) -> RawTable:
    if named != "json" and (not data or data.isspace()):
        return RawTable(label, [], raw_tables.counted(0), notices=[f"{label} is empty."])
    if options.rows_under is None and _is_lines(data, named, options):
        return _gather(_lines(data, label, options.skip_rows), label, "line")
    document = _parse(data.decode(), label)
    rows, notices = _rows_of(document, label, options, named, known)
    if not isinstance(rows, list):
        raise InputError(f"{label} is not a table: it holds no list of rows.", _LIST_OF_OBJECTS)
    table = _gather(_batches(rows), label, "row")
    table.notices[:0] = notices
    return table


def _is_lines(data: bytes, named: str | None, options: ReadOptions) -> bool:
    """A document of several lines leaves its first one open."""
    first = re.match(rb"\s*([^\r\n]*)\s*", data)
    assert first is not None
    if first.end() == len(data) or not first[1].startswith((b"{", b"[")):
        return named == "jsonl" and not first[1].startswith(b"[")
    line = first[1].decode().rstrip()
    try:
        _DECODER.raw_decode(line)
    except json.JSONDecodeError as error:
        return 1 in options.skip_rows or (named == "jsonl" and error.pos < len(line))
    except (ValueError, RecursionError):
        pass  # reading says what is wrong
    return True


def _rows_of(
    document: Any, label: str, options: ReadOptions, named: str | None, known: Collection[str]
) -> tuple[Any, list[str]]:
    """The rows of a document, such as a page from an API, and what to tell the user."""
    if options.rows_under is not None:
        return _under(document, options.rows_under, label), []
    if not isinstance(document, dict):
        return document, []
    lists = {key: value for key, value in document.items() if _may_be_rows(value)}
    stored = {key for key in document if folded(key) in known}
    may_be_row = named != "json"  # JSON Lines of one row look the same
    if may_be_row and (options.format or not lists or len(stored) == len(document) > 1):
        return [document], []
    if not lists:
        return document, []

    key = _clearest(lists, is_page=not may_be_row or bool(known and not stored))
    if key is None or (may_be_row and key in stored):
        places = wording.listed(f'"{name}"' for name in lists)
        likely = next(filter(_ROWS.fullmatch, lists), Blank("KEY"))
        raise InputError(
            f"{label} is ambiguous: nothing says that its rows are those of a list ({places}).",
            f"Name the list, as in {option('rows_under', likely)}, or give "
            f"{option('format', 'jsonl')} if the object is one row.",
        )
    if may_be_row:
        advice = f"{option('format', 'jsonl')} reads the object as one row."
        return lists[key], [Doubt(f'{label}: the rows are those under "{key}". {advice}')]
    return lists[key], [f'{label}: the rows are those under "{key}".'] if lists[key] else []


def _clearest(lists: dict[str, list[Any]], *, is_page: bool) -> str | None:
    """The key of the rows, if it is beyond doubt. An empty list may be a page with none."""
    filled = [key for key in lists if lists[key]]
    rivals = [key for key in lists if not _FAULTS.fullmatch(key)]
    usual = list(filter(_ROWS.fullmatch, rivals))
    if not filled:
        return next(iter(usual or (lists if is_page else ())), None)
    return filled[0] if len(filled) == 1 and (filled == rivals or filled[0] in usual) else None


def _may_be_rows(value: object) -> bool:
    return isinstance(value, list) and (not value or isinstance(value[0], dict))


def _under(document: Any, path: str, label: str) -> Any:
    for key in [path] if isinstance(document, dict) and path in document else path.split("."):
        if not (isinstance(document, dict) and key in document):
            raise InputError(
                f'{label} has nothing under "{path}".', f"Check {option('rows_under')}."
            )
        document = document[key]
    return document


def read_objects(objects: list[Any], label: str) -> RawTable:
    table = _gather(_batches(objects), label, "row")
    table.is_file = False
    return table


def _parse(text: str, place: str, *, is_line: bool = False) -> Any:
    try:
        return _DECODER.decode(text)
    except (ValueError, RecursionError):
        try:
            jsontext.parse(text, is_line=is_line)
        except InputError as error:
            raise error.at(place) from None
        raise InputError(f"{place}: the JSON is nested too deeply.", "Flatten it.") from None


def _lines(data: bytes, label: str, skipped: Sequence[int]) -> Iterator[_Batch]:
    start, number = 0, 1
    while start < len(data):
        end = data.find(b"\n", start + _BLOCK_BYTES) + 1 or len(data)
        block, start = data[start:end], end
        if len(block) >= _QUICK_BYTES and not skipped and (fields := json_lines.read(block)):
            yield _Batch(raw_tables.counted(len(fields[0].values), number), [], fields)
            number += len(fields[0].values)
            continue
        lines = list(map(bytes.decode, block.splitlines()))
        numbered = {
            at: line for at, line in enumerate(lines, number) if line.strip() and at not in skipped
        }
        try:
            objects = list(map(_DECODER.decode, numbered.values()))
        except (ValueError, RecursionError):
            objects = [
                _parse(line, f"{label}, line {at}", is_line=True) for at, line in numbered.items()
            ]
        yield _Batch(pl.Series(list(numbered), dtype=pl.UInt32), objects)
        number += len(lines)


def _batches(objects: list[Any]) -> Iterator[_Batch]:
    for start in range(0, len(objects), _BATCH_ROWS):
        batch = objects[start : start + _BATCH_ROWS]
        yield _Batch(raw_tables.counted(len(batch), start + 1), batch)


def _gather(batches: Iterable[_Batch], label: str, unit: str) -> RawTable:
    table = RawTable(label, [], raw_tables.counted(0), unit)
    fields: dict[str, Field] = {}
    members = 0
    for numbers, objects, ready in batches:
        before = len(table)
        table.numbers.append(numbers)
        keys = _keys(objects, table, before) | {part.name: None for part in ready}
        raw_tables.check_size(label, len(keys | fields), len(table))
        members += sum(map(len, objects)) + len(ready) * len(numbers)
        if len(keys | fields) * len(table) > max(_SPARSE_CELLS, _SPARSEST * members):
            raise TooLargeError(
                f"{label} has so many different keys that over 99% of its cells would be empty.",
                "Put what varies in values, not in keys.",
            )
        for part in ready or (
            as_field(key, [row.get(key) for row in objects], table, before) for key in keys
        ):
            fields.setdefault(part.name, Field(part.name, raw_tables.nulls(before))).extend(part)
        for field in fields.values():
            if missing := len(table) - len(field.values):
                field.values.append(raw_tables.nulls(missing))
    table.fields = list(fields.values())
    if len(table) and not fields:
        raise InputError(f"{label} is not a table: its rows have no columns.", _LIST_OF_OBJECTS)
    return table


def _keys(objects: list[Any], table: RawTable, before: int) -> dict[str, Any]:
    if not all(issubclass(kind, Mapping) for kind in set(map(type, objects))):
        index = next(index for index, row in enumerate(objects) if not isinstance(row, Mapping))
        raise InputError(
            f"{table.place(before + index)} is not an object, so this is not a table.",
            _LIST_OF_OBJECTS,
        )
    keys = dict.fromkeys(chain.from_iterable(objects))
    for key in keys:
        if not isinstance(key, str):
            problem = f"of type {type(key).__name__}"
        elif key.encode(errors="replace").decode() != key:
            problem = "that is not valid Unicode"
        else:
            continue
        index = next(index for index, row in enumerate(objects) if key in row)
        raise InputError(
            f"{table.place(before + index)} has a key {problem}.", "Name columns with plain text."
        )
    return keys


def as_json(value: Any) -> str:
    """Compact JSON in which numbers keep their digits."""
    if isinstance(value, Mapping):
        return "{" + ",".join(f"{as_json(str(k))}:{as_json(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ",".join(map(as_json, value)) + "]"
    if value is None:
        return "null"
    kind, spell = _kind(type(value))
    return spell(value) if kind in ("number", "boolean") else jsontext.dumps(spell(value))


_KINDS: list[tuple[Any, ColumnType, Callable[[Any], str]]] = [
    (_Numeral, "number", str.__str__),
    (str, "text", str.__str__),
    (bool, "boolean", lambda value: "true" if value else "false"),
    (Integral, "number", lambda value: jsontext.dumps(int(value))),
    (float, "number", float.__repr__),
    (Decimal | Real, "number", str),
    (datetime, "timestamp", lambda value: value.isoformat()),
    (date, "date", date.isoformat),
    (time | timedelta | UUID | PurePath, "text", str),
    (Mapping | list | tuple, "text", as_json),
]


def _kind(python_type: type) -> tuple[ColumnType, Callable[[Any], str]]:
    for base, kind, spell in _KINDS:
        if issubclass(python_type, base):
            return kind, spell
    raise TypeError(f"is of type {python_type.__name__}, which no column can hold")


def as_field(name: str, values: Sequence[Any], table: RawTable, before: int = 0) -> Field:
    """The values from row `before` on, spelled out, with a note of what they were."""
    python_types = set(map(type, values)) - {NoneType}
    try:
        kinds = {python_type: _kind(python_type) for python_type in python_types}
        field = Field(name, _spelled(values, kinds))
    except (TypeError, ValueError, RecursionError):
        raise _refusal(name, values, table, before) from None

    for python_type, (kind, spell) in kinds.items():
        # A blank string says no more about a column's type than a null does.
        found = (
            index
            for index, value in enumerate(values)
            if type(value) is python_type and (python_type is not str or str(value).strip())
        )
        if (index := next(found, None)) is not None:
            field.declared[kind] = min(index, field.declared.get(kind, index))
        field.has_numerals |= kind == "number"
        field.has_floats |= issubclass(python_type, float)
        field.has_decimals |= issubclass(python_type, Decimal)
        field.has_nested |= spell is as_json
    field.declared = dict(sorted(field.declared.items(), key=lambda first: first[1]))
    return field


def _spelled(
    values: Sequence[Any], kinds: dict[type, tuple[ColumnType, Callable[[Any], str]]]
) -> pl.Series:
    if kinds.keys() <= {str, _Numeral}:
        return pl.Series(values, dtype=pl.String)
    if len(kinds) == 1 and kinds.keys() <= {bool, int, float, date}:
        try:
            return pl.Series(values).cast(pl.String)
        except (OverflowError, TypeError):
            pass  # an integer of more than 64 bits
    spelled = [None if value is None else kinds[type(value)][1](value) for value in values]
    return pl.Series(spelled, dtype=pl.String)


def _refusal(name: str, values: Sequence[Any], table: RawTable, before: int) -> InputError:
    problem, place = "cannot be stored", table.label
    for index, value in enumerate(values, before):
        try:
            as_json(value).encode()
            continue
        except TypeError as error:
            problem = str(error)
        except ValueError:
            problem = "is not valid Unicode"
        except RecursionError:
            problem = "is nested too deeply"
        place = table.place(index)
        break
    return InputError(
        f'{place}: the value of "{name}" {problem}.',
        "Use text, a number, a boolean, a date or a timestamp.",
    )
