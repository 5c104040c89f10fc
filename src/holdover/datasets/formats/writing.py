"""Rows written out: to a file that appears whole or not at all, to a stream, or as JSON values."""

import json
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, NamedTuple

import polars as pl

from holdover.datasets.storage import dtypes
from holdover.model import files, jsontext, wording
from holdover.model.errors import InputError, suggestion
from holdover.model.options import option
from holdover.model.tabular import FORMATS

_SUFFIXES = {**{name: name for name in FORMATS}, "ndjson": "jsonl", "txt": "csv", "": "csv"}
_BATCH_CELLS = 1_000_000
_FORMULA = "^\\s*[-+=@\uff0d\uff0b\uff1d\uff20]|^[\t\r]"
# Wider than polars' rule: quotes tell a reader that outer spaces and other separators are content.
_NEEDS_QUOTES = r'[",;|\t\r\n]|^\s|\s$|^$'
_HARMLESS = "^(?:[-+][0-9][0-9.,]*|-+)$"


class Written(NamedTuple):
    rows: int
    notices: list[str]


def format_of(path: files.StrPath | None, given: str | None = None) -> str:
    """The format that was asked for, or else the one that the file's name gives."""
    word = (given or Path(path or "").suffix[1:]).lower()
    if word not in _SUFFIXES:
        problem = f"{given} is not a format." if given else f"Cannot tell the format of {path}."
        raise InputError(
            problem, f"{suggestion(word, FORMATS)}The formats are {', '.join(FORMATS)}."
        )
    return _SUFFIXES[word]


def write(
    rows: pl.LazyFrame,
    target: files.StrPath | IO[bytes],
    format: str | None = None,
    *,
    exact: bool = False,
) -> Written:
    """With `exact`, CSV cells that a spreadsheet would run as formulas are left as they are."""
    if not isinstance(target, str | os.PathLike):
        return _write(rows, target, format_of(None, format), exact)
    kind = format_of(target, format)
    with _opened(Path(target)) as file:
        return _write(rows, file, kind, exact)


def json_rows(rows: pl.DataFrame) -> list[dict[str, Any]]:
    """Rows as JSON values. A number that no float equals is given as text, with every digit."""

    def number(text: str) -> float | str:
        return exact if isinstance(exact := jsontext.exact_float(text), float) else text

    objects = _json_objects(rows.columns, _numbered(rows)).to_list() if rows.width else []
    return [json.loads(text, parse_float=number) for text in objects]


@contextmanager
def _opened(path: Path) -> Iterator[IO[bytes]]:
    try:
        if path.exists() and not path.is_file():  # a device or a pipe is written to, not replaced
            with path.open("wb") as file:
                yield file
            return
        mode = stat.S_IMODE(path.stat().st_mode) if path.exists() else 0o666
        with files.replacing(path, mode) as draft, draft.open("wb") as file:
            yield file
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror or error}.",
            "Check the folder, its permissions and the free space.",
        ) from None


def _write(rows: pl.LazyFrame, file: IO[bytes], kind: str, exact: bool) -> Written:
    if kind == "parquet":
        return _parquet(rows, file)
    names = rows.collect_schema().names()
    size = max(_BATCH_CELLS // (len(names) or 1), 1_000)
    batches = map(_numbered, rows.collect_batches(chunk_size=size, lazy=True) if names else ())
    if kind in ("json", "jsonl"):
        return _json(names, batches, file, lines=kind == "jsonl")
    if kind == "xlsx":
        from holdover.datasets.formats import xlsx_writing

        xlsx_writing.check_size(rows.select(pl.len()).collect().item())
        return Written(*xlsx_writing.write(names, map(_flat, batches), file))
    return _csv(names, map(_flat, batches), file, "," if kind == "csv" else "\t", exact)


def _numbered(rows: pl.DataFrame) -> pl.DataFrame:
    """With names that polars cannot take for patterns."""
    return pl.DataFrame({str(position): values for position, values in enumerate(rows)})


def _flat(rows: pl.DataFrame) -> pl.DataFrame:
    """With text in place of the types that only a query can give, such as lists."""
    return rows.with_columns(
        _json_value(name, dtype) if dtype.is_nested() else dtypes.spelled(pl.col(name), dtype)
        for name, dtype in rows.schema.items()
        if not (dtype.is_numeric() or dtype in (pl.String, pl.Boolean, pl.Date, pl.Datetime))
    )


def _csv(
    names: list[str], batches: Iterator[pl.DataFrame], file: IO[bytes], separator: str, exact: bool
) -> Written:
    count = guarded = 0

    def cells(values: pl.Series) -> pl.Series:
        nonlocal guarded
        if isinstance(values.dtype, pl.Datetime):
            return dtypes.spelled(values, values.dtype)
        if values.dtype != pl.String:
            return values
        if not exact and (risky := values.str.contains(_FORMULA)).any():
            risky &= ~values.str.contains(_HARMLESS)
            guarded += int(risky.sum())
            values = ("'" + values).zip_with(risky, values).alias(values.name)
        if (special := values.str.contains(_NEEDS_QUOTES)).any():
            enclosed = '"' + values.str.replace_all('"', '""', literal=True) + '"'
            values = enclosed.zip_with(special, values).alias(values.name)
        return values

    def put(rows: pl.DataFrame) -> None:
        rows = pl.DataFrame(list(map(cells, rows)))
        text = rows.write_csv(separator=separator, include_header=False, quote_style="never")
        file.write(text.encode())

    if names:
        put(pl.DataFrame({str(position): [name] for position, name in enumerate(names)}))
    for batch in batches:
        put(batch)
        count += batch.height
    notice = (
        f"A ' is put before {wording.count(guarded, 'cell')} that a spreadsheet would run as a "
        f"formula. {option('exact', True)} writes every cell as it is."
    )
    return Written(count, [notice] if guarded else [])


def _json(
    names: list[str], batches: Iterator[pl.DataFrame], file: IO[bytes], *, lines: bool
) -> Written:
    start, between, end = ("", "\n", "\n") if lines else ("[\n", ",\n", "\n]\n")
    count = not_finite = 0
    for batch in filter(len, batches):
        text = _json_objects(names, batch).str.join(between).item()
        file.write(((between if count else start) + text).encode())
        count += batch.height
        not_finite += sum(int((~each.is_finite()).sum()) for each in batch if each.dtype.is_float())
    file.write(end.encode() if count else b"" if lines else b"[]\n")
    notice = (
        f"JSON has no NaN or infinity, so null stands for {wording.count(not_finite, 'value')}. "
        "CSV and Parquet keep them."
    )
    return Written(count, [notice] if not_finite else [])


def _json_objects(names: list[str], rows: pl.DataFrame) -> pl.Series:
    """polars' own writer would put quotes around decimals."""
    pieces: list[pl.Expr] = []
    for name, (position, dtype) in zip(names, rows.schema.items(), strict=True):
        pieces.append(pl.lit(f"{',' if pieces else '{'}{jsontext.dumps(name)}:"))
        pieces.append(_json_value(position, dtype).fill_null("null"))
    return rows.select(pl.concat_str(*pieces, pl.lit("}"))).to_series()


def _json_value(name: str, dtype: pl.DataType) -> pl.Expr:
    values = pl.col(name)
    if dtype.is_float():
        return pl.when(values.is_finite()).then(values.cast(pl.String))
    if dtype.is_numeric() or dtype == pl.Boolean:
        return values.cast(pl.String)
    member = values if dtype.is_nested() else dtypes.spelled(values, dtype)
    encoded = (
        pl.struct(v=member).struct.json_encode().str.strip_prefix('{"v":').str.strip_suffix("}")
    )
    return pl.when(values.is_not_null()).then(encoded).alias(name)


def _parquet(rows: pl.LazyFrame, file: IO[bytes]) -> Written:
    # No other program reads polars' 128-bit integers.
    rows = rows.cast({pl.Int128: pl.Decimal(dtypes.MAX_DIGITS, 0)})
    sink = rows.sink_parquet(file, lazy=True)
    _, counted = pl.collect_all([sink, rows.select(pl.len())], engine="streaming")
    return Written(counted.item(), [])
