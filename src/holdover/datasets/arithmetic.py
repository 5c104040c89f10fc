"""SQL whose integers cannot wrap around.

polars computes in 64 bits and says nothing when they run out. So a statement with arithmetic is
run in 128 bits. Products can outgrow even those, so they are also tried as decimals, whose
overflow polars does report.
"""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import TypeAlias

import polars as pl

from holdover.datasets.storage.dtypes import MAX_DIGITS
from holdover.datasets.storage.parts import FAULTS
from holdover.model.errors import InputError

Plan: TypeAlias = Callable[[str, Mapping[str, pl.LazyFrame]], pl.LazyFrame]

_INTEGER = r"u?(?:tiny|small|medium|big)?int(?:eger|\d+)?(?:\s+unsigned)?"
_TOKEN = re.compile(
    rf"""(?P<inert>'[^']*+'|"[^"]*+"|`[^`]*+`|--[^\n]*+|/\*.*?\*/|//|\b(?:limit|offset)\s+\d+
            |(?:\b(?:select|distinct|all)|,|(?<!\d)\.)\s*\*|\(\s*\*\s*\))
        |(?P<product>\*)
        |(?P<power>\bpow(?:er)?\s*\(\s*(?P<base>\d+(?![\w.]))?)
        |(?P<quotient>/)
        |(?P<cast>\bas\s+{_INTEGER}\s*\)|::\s*{_INTEGER}\b)
        |(?P<long>(?<![\w.])\d{{5,}}(?![\w.]))
        |(?P<total>\bsum\s*\((?:\s*distinct\b)?)
        |(?P<sum>[-+]|\babs\b)
        |(?P<bracket>[()])""",
    re.IGNORECASE | re.DOTALL | re.VERBOSE,
)
_WIDE = {
    "product": "* 1::HUGEINT *",
    "cast": "{0}::HUGEINT",
    "long": "{0}::HUGEINT",
    "total": "{0}(",
}
_CHECKED = {
    "product": f"* 1::DECIMAL({MAX_DIGITS}, 0) *",
    "total": "{0}(",
    "power": "pow(1e0 * {base}",
    "quotient": "* 1e0 /",  # or its digits after the point would count against the 38
}


def collect(
    plan: Plan, sql: str, tables: Mapping[str, pl.LazyFrame], limit: int | None
) -> pl.DataFrame:
    """The result, whose integers are exact. They have their usual types where those hold them."""

    def run(rows: pl.LazyFrame) -> pl.DataFrame:
        return (rows if limit is None else rows.head(limit)).collect()

    plain = plan(sql, tables)
    kinds = {token.lastgroup for token in _TOKEN.finditer(sql)}
    if not kinds & {"product", "power", "total", "sum"}:
        return run(plain)
    try:
        rows = run(plan(_rewritten(sql, _WIDE), _cast(tables, pl.Int128())))
    except FAULTS:
        rows = run(plain)  # whose error is about the SQL as it was written
    if kinds & {"product", "power"}:
        decimals = _cast(tables, pl.Decimal(MAX_DIGITS, 0))
        _require_room(rows, lambda: run(plan(_rewritten(sql, _CHECKED), decimals)))
    usual = plain.collect_schema().items()
    return pl.DataFrame(
        {name: _narrowed(values, dtype) for values, (name, dtype) in zip(rows, usual, strict=True)}
    )


def _rewritten(sql: str, forms: Mapping[str, str]) -> str:
    closings: list[str] = []

    def rewrite(token: re.Match[str]) -> str:
        kind, text = token.lastgroup or "", token[0]
        if kind in ("total", "power") or text == "(":
            closings.append(") * 1::HUGEINT)" if kind == "total" else ")")
        elif kind != "inert" and text.endswith(")") and closings:
            text = text[:-1] + closings.pop()
        plain = "{0}::HUGEINT" if token["base"] else "{0}"
        return forms.get(kind, plain).format(text, base=token["base"] or "")

    return _TOKEN.sub(rewrite, sql)


def _cast(tables: Mapping[str, pl.LazyFrame], dtype: pl.DataType) -> dict[str, pl.LazyFrame]:
    integers = pl.selectors.integer()
    return {name: rows.with_columns(integers.cast(dtype)) for name, rows in tables.items()}


def _require_room(rows: pl.DataFrame, as_decimals: Callable[[], pl.DataFrame]) -> None:
    try:
        overflows = any(
            whole.dtype.is_integer() and rough.dtype.is_float() and (rough.abs() >= 1e38).any()
            for whole, rough in zip(rows, as_decimals(), strict=True)
        )
    except FAULTS as error:  # some functions take no decimals
        overflows = "overflow" in str(error)
    if overflows:
        raise InputError(
            f"The SQL computes a number of more than {MAX_DIGITS} digits, which would overflow.",
            "For an approximate result, use CAST(… AS DOUBLE).",
        )


def _narrowed(values: pl.Series, usual: pl.DataType) -> pl.Series:
    if values.dtype.is_nested() or (values.dtype.is_integer() and usual.is_integer()):
        with suppress(*FAULTS):
            return values.cast(usual)
    return values
