"""The order in which a cursor advances. Two values with no sure order are refused."""

import re
from contextlib import suppress
from datetime import date, datetime
from decimal import Decimal
from typing import Any, TypeAlias

from holdover.model import values
from holdover.model.errors import InputError

_Instant: TypeAlias = tuple[int, Decimal]
"""Minutes, then seconds, which keep every digit and may be a leap second."""

_NUMBER, _ID, _UNREAD_DATE = "a number as text", "text", "a date in a form that has no sure reading"
_NO_VALUE = {"", "null", "none", "nil", "undefined", "nan", "nat"}

# Without its sign, an exponent could be part of a hex id.
_DECIMAL = r"(?a)[+-]?(\d+(\.\d*)?|\.\d+)([eE][+-]\d{1,15})?"
_ISO = r"""(?aix)
    (?: (?P<day> \d{4} (?: -\d\d-\d\d | \d{4} | -?W\d\d (?:-?\d)? ) ) (?: [T\ ](?=\d) | \Z )
      | (?P<month> \d{4}-\d\d ) \Z
      | (?= \d\d: ) )
    (?: (?P<hour> [01]\d | 2[0-3] | 24 (?! [:0.,]* [1-9] ) )
        (?: :? (?P<minute> [0-5]\d ) (?: :? (?P<second> (?:[0-5]\d|60) (?:[.,]\d+)? ) )? )?
        (?P<zone> \ ? (?: Z | UTC | GMT
            | (?P<sign> [+-] ) (?P<zone_hour> [01]\d|2[0-3] ) (?: :? (?P<zone_minute> [0-5]\d ) )?
        ) )? )?
"""
_MONTH = """(?: jan(?:uary)? | feb(?:ruary)? | mar(?:ch)? | apr(?:il)? | may | june? | july?
    | aug(?:ust)? | sep(?:t|tember)? | oct(?:ober)? | nov(?:ember)? | dec(?:ember)? )"""
# The forms of RFC 5322 and RFC 9110. The library's parser alone takes an unknown zone for UTC.
_MAIL = rf"""(?aix)
    (?: [a-z]{{3,9}},\ * )? \d\d? [ -] {_MONTH} [ -] (?:\d\d){{1,2}} \ + \d\d?:\d\d (?: :\d\d )?
        (?: \ + (?: [+-]\d{{4}} | GMT | UTC? | [ECMP][SD]T ) (?: \ +\(.*\) )? | (?P<no_zone>) )
    | [a-z]{{3}} \ {_MONTH} \ + \d\d? \ \d\d:\d\d:\d\d \ \d{{4}}
"""
_LIKE_A_DATE = rf"""(?ix)
      ^\s* \d{{4}} [-/.] \d\d? [-/.] \d\d? (?: \s*\Z | [T\s]\d )   # 2026/03/01
    | (?<![\d.]) \d\d? [-/._] \d\d? [-/._] (?:19|20)\d\d (?!\d)    # 01.03.2026, anywhere
    | ^\s* (?: \d\d?/\d | \d\d?-\d\d?-\d\d\b | \d\d\.\d\d\.\d\d\b )  # 3/1, 01-03-26
    | ^\s* \d\d? (?: \.?\ [^\W\d]{{3,}}\.?\  | {_MONTH} ) \d{{4}}\b  # 1. März 2026, 01MAR2026
    | (?<![^\W_]) {_MONTH} [ .,/_-]{{1,2}} \d | \d [ /_-] {_MONTH} (?![^\W_])
    | \d:\d\d (?: \.\d+ )? \ ? (?: [ap]m\b | [+-]\d\d )            # 9:30 PM, 09:30+01
"""


def check(value: object, by: object) -> None:
    """Refuse what no cursor can advance to, whatever it holds now."""
    if by not in (None, "text"):
        raise InputError("That is not an order.", 'Use "text" for character order, or give none.')
    values.check(value, values.MAX_VALUE_BYTES)
    if by and _kind(value) == "a number":
        raise InputError("A number has no character order.", "Give it as a string.")
    _check_members(value, by_text=bool(by))


def compare(old: Any, new: Any, *, by_text: bool) -> int:
    """1 if `new` is past `old`, -1 if it is behind, and 0 if they are the same place."""
    if _kind(old) != _kind(new):
        raise InputError(
            f"Cannot advance from {_kind(old)} to {_kind(new)}.",
            "Keep to one type, or replace the value with set.",
        )
    if isinstance(new, list):
        orders = (compare(*pair, by_text=by_text) for pair in zip(old, new, strict=True))
        return next(filter(None, orders), 0)
    if isinstance(new, str) and not by_text and new != old:
        old, new = _comparable(old, new)
    return int(new > old) - int(new < old)


def _check_members(value: object, *, by_text: bool) -> None:
    if isinstance(value, list) and value:
        for member in value:
            _check_members(member, by_text=by_text)
    elif _kind(value) not in ("a number", "a string"):
        raise InputError(
            f"Cannot advance to {_kind(value)}.", "Use a number, a string or a list of them."
        )
    elif isinstance(value, str) and not by_text and _is_no_value(value):
        raise InputError(
            f"Cannot advance to the text {value!r}, which stands for no value.",
            "Leave out the records that have no cursor.",
        )


def _kind(value: object) -> str:
    if isinstance(value, list):
        return f"a list of {len(value)}"
    if isinstance(value, (int, float)) and not isinstance(value, bool):
        return "a number"
    return "a string" if isinstance(value, str) else f"a value of type {type(value).__name__}"


def _is_no_value(text: str) -> bool:
    return text.strip().lower() in _NO_VALUE


def _comparable(old: str, new: str) -> tuple[Any, Any]:
    """Both strings as the first thing that both spell."""
    olds, news = _readings(old), _readings(new)
    common = next((kind for kind in olds if kind in news), None)
    if common in (None, _UNREAD_DATE):
        problem = f"from {next(iter(olds))} to {next(iter(news))}"
    elif common == _ID and not _line_up(old, new):
        problem = "between strings that do not line up, where 10 would come before 9"
    else:
        return olds[common], news[common]
    raise InputError(
        f"Cannot advance {problem}.",
        "Give both in one form: numbers, ISO 8601 times, or lists of parts such as [17, 10]. "
        "To replace the stored value, use set. For character order, advance by text.",
    )


def _line_up(old: str, new: str) -> bool:
    """Whether they are as long, and where they are only numbers, so is each number."""
    if any(map(str.isalpha, old + new)):
        return len(old) == len(new)
    return re.sub(r"\d", "0", old) == re.sub(r"\d", "0", new)


def _readings(text: str) -> dict[str, Any]:
    """What a string may be. `20260301` is a number, a date and an id, which all order alike."""
    if _is_no_value(text):
        return {f"the text {text!r}": None}
    found: dict[str, Any] = {_NUMBER: Decimal(text)} if re.fullmatch(_DECIMAL, text) else {}
    with suppress(ValueError):  # such as the 30th of February
        found |= _iso_time(text) or _mail_time(text)
    if text.isdigit() or not (found or re.search(_LIKE_A_DATE, text)):
        found[_ID] = text
    return found or {_UNREAD_DATE: None}


def _iso_time(text: str) -> dict[str, _Instant]:
    if not (parts := re.fullmatch(_ISO, text)):
        return {}
    day = parts["day"] or (parts["month"] and f"{parts['month']}-01")
    hour, minute, east_hour, east_minute = (
        int(parts[name] or 0) for name in ("hour", "minute", "zone_hour", "zone_minute")
    )
    east = (east_hour * 60 + east_minute) * (-1 if parts["sign"] == "-" else 1)
    return _time(
        date.fromisoformat(day.upper()) if day else None,
        hour * 60 + minute - east,
        Decimal((parts["second"] or "0").replace(",", ".")),
        has_zone=bool(parts["zone"]),
    )


def _mail_time(text: str) -> dict[str, _Instant]:
    if not (parts := re.fullmatch(_MAIL, text)):
        return {}
    from email.utils import parsedate_tz

    if not (fields := parsedate_tz(text)):
        return {}
    at = datetime(*fields[:5])
    minutes = at.hour * 60 + at.minute - (fields[9] or 0) // 60
    return _time(at.date(), minutes, Decimal(fields[5]), has_zone=parts["no_zone"] is None)


def _time(
    day: date | None, minutes: int, seconds: Decimal, *, has_zone: bool
) -> dict[str, _Instant]:
    kind = f"a time{'' if day else ' of day'} with {'a' if has_zone else 'no'} zone"
    return {kind: ((day.toordinal() if day else 0) * 24 * 60 + minutes, seconds)}
