"""Dates and timestamps as people write them."""

import re
from datetime import date

import polars as pl

from holdover.datasets.reading import tables
from holdover.datasets.reading.clues import AmbiguityError, Clues, MisfitError, matches, refuse
from holdover.datasets.reading.options import DATE_ORDERS

_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTHS = {
    name[:length]: number
    for number, name in enumerate(_MONTH_NAMES.split(), start=1)
    for length in (3, 4, len(name))
}
_FIRST_SHORT_YEAR = 1969

_DAY = (
    "[0-9]{1,4}[-/][0-9]{1,2}[-/][0-9]{1,4}|(?:[0-9]{2}[.]){2}[0-9]{2}"
    "|[0-9]{1,2}[.] ?[0-9]{1,2}[.] ?[0-9]{4}|[0-9]{4}[.][0-9]{1,2}[.][0-9]{1,2}"
    "|[0-9]{1,4}(?:st|nd|rd|th|[.])?[-/ ]?MONTH[.,]?[-/ ]?[0-9]{2,4}"
    "|MONTH[.]?[- ][0-9]{1,2}(?:st|nd|rd|th)?,?[- ][0-9]{4}|[0-9]{4}年[0-9]{1,2}月[0-9]{1,2}日"
).replace("MONTH", f"(?i:{'|'.join(name[:3] for name in _MONTH_NAMES.split())})[a-zA-Z]{{0,6}}")
_WEEKDAY = "(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]{0,6},? )?"
_TIME = (
    "(?:(?:T|,? +| at )(?P<hour>[0-9]{1,2}):(?P<minute>[0-9]{2})"
    "(?::(?P<second>[0-9]{2})(?:[.,](?P<fraction>[0-9]{1,9}))?)?"
    "(?:[ \u00a0\u202f]?(?P<half>[AaPp])[Mm])?"
    "(?: ?(?P<zone>Z|UTC|GMT|[-+](?:[01][0-9])(?::?[0-5][0-9])?))?)?"
)
_ISO_DAY = "[1-9][0-9]{3}-[0-9]{2}-[0-9]{2}"
_ISO = re.compile(f"{_ISO_DAY}(?:([T ])[0-9:]{{8}}([.][0-9]{{1,6}})?(Z|[+]00:00)?)?")

LOOKS = f"{_WEEKDAY}(?:{_DAY}){_TIME}"


def read(text: pl.Series, clues: Clues) -> pl.Series:
    """Dates, or timestamps if any value has a time of day."""
    if (values := _iso(text)) is not None:
        return values
    compact = "|[12][0-9]{7}" if clues.expected else ""
    distinct = text.drop_nulls().unique(maintain_order=True)
    try:
        parts = distinct.str.extract_groups(f"^{_WEEKDAY}(?P<day>{_DAY}{compact}){_TIME}$")
        refuse(parts.struct["day"].is_null())
        values = _days(parts.struct["day"], clues)
        if parts.struct["hour"].count():
            values = _moments(values, parts.struct.unnest(), clues)
    except MisfitError as misfit:
        written = distinct[misfit.index]
        misfit.index = tables.first(text == written) or 0
        if re.fullmatch(r"[2-6][0-9]{4}([.,][0-9]+)?", written):
            misfit.why = "may be a spreadsheet's serial number for a date"
            misfit.remedy = "Format the cells as dates and save the file again"
        raise
    return text.replace_strict(distinct, values, default=None, return_dtype=values.dtype)


def proof(text: pl.Series) -> set[str]:
    """The order that a sample of some column shows, if it holds dates."""
    if not matches(text, LOOKS).all():
        return set()
    days = text.str.extract(f"({_DAY})").unique()
    open_days = [day for day in days if _is_open(_parts(day))]
    orders = {order for order in DATE_ORDERS if all(_date(day, order) for day in open_days)}
    return orders if len(orders) == 1 else set()


def _iso(text: pl.Series) -> pl.Series | None:
    """The quick way, for values that are all written like the first, in the standard form."""
    if not (shape := _ISO.fullmatch(text[tables.first(text.is_not_null()) or 0])):
        return None
    between, fraction, zone = shape.groups("")
    pattern, layout = _ISO_DAY, "%Y-%m-%d"
    if between:
        digits = len(fraction) - 1
        pattern += f"{between}[0-9]{{2}}:[0-9]{{2}}:[0-5][0-9]"
        pattern += f"(?:[.][0-9]{{{digits}}})" * bool(fraction) + re.escape(zone)
        layout += f"{between}%H:%M:%S" + {-1: "", 3: "%.3f", 6: "%.6f"}.get(digits, "%.f")
    if not matches(text, pattern).all():
        return None
    if not between:
        values = text.str.to_date(layout, strict=False, cache=False)
    else:
        local = text.str.strip_suffix(zone) if zone else text
        values = local.str.to_datetime(layout, time_unit="us", strict=False, cache=False)
        values = values.dt.replace_time_zone("UTC") if zone else values
    return values if values.null_count() == text.null_count() else None


def _parts(day: str) -> list[str]:
    if day.isdecimal():
        return [day[:4], day[4:6], day[6:]]
    return re.findall("[0-9]+|[a-z]{3,}", day.lower())


def _is_open(parts: list[str]) -> bool:
    """Whether it takes an order to read them."""
    return len(parts[0]) <= 2 and all(map(str.isdecimal, parts))


def _date(day: str, order: str) -> date | None:
    parts = _parts(day)
    if len(parts) != 3:
        return None
    if parts[0].isalpha():
        order = "mdy"
    elif len(parts[0]) > 2:
        order = "ymd"
    elif parts[1].isalpha() and order != "ymd":
        order = "dmy"
    year, month, number = (parts[order.index(letter)] for letter in "ymd")
    if len(year) not in (2, 4) or len(number) > 2:
        return None
    full_year = int(year)
    if len(year) == 2:
        full_year = _FIRST_SHORT_YEAR + (full_year - _FIRST_SHORT_YEAR) % 100
    try:
        return date(full_year, _MONTHS.get(month) or int(month), int(number))
    except ValueError:
        return None


def _days(text: pl.Series, clues: Clues) -> pl.Series:
    days: list[str] = text.unique(maintain_order=True).to_list()
    open_days = [day for day in days if _is_open(_parts(day))]
    given = clues.options.date_order
    orders = [given] if given else DATE_ORDERS if open_days else ["dmy"]
    readings = {order: [_date(day, order) for day in days] for order in orders}
    fitting = [order for order, dates in readings.items() if None not in dates]

    def index_of(day: str) -> int:
        return tables.first(text == day) or 0

    if not fitting:
        best = min(readings.values(), key=lambda dates: dates.count(None))
        why = f"is no day in the order {given}" if given else "is no day of the calendar"
        if not given and any(dates[best.index(None)] for dates in readings.values()):
            why = "has day and month in another order than the other values"
        raise MisfitError(index_of(days[best.index(None)]), why)
    short = next((day for day in days if not re.search("[0-9]{4}", day)), None)
    # 12-31-56 and 10.11.12 are as likely to be codes.
    is_code = short in open_days and "/" not in short and not (given or clues.expected)
    is_moot = all(readings[order] == readings[fitting[0]] for order in fitting)
    order = fitting[0] if is_moot else _settled(set(fitting), open_days, clues)
    if order is None or is_code:
        day = next((d for d in open_days if len({_date(d, o) for o in fitting}) > 1), open_days[0])
        why = "may be a code" if is_moot else "can be read as more than one date"
        raise AmbiguityError(index_of(day), why, f"--date-order {' or '.join(fitting)}")
    if open_days and len(fitting) == 1:
        if not given and order not in clues.earlier and clues.earlier & set(DATE_ORDERS):
            clues.notice(f"is in the order {order}, unlike in earlier files.")
        clues.spellings.add(order)
    if short:
        clues.spellings.add("short years")
        if "short years" not in clues.earlier:
            clues.notice(f"has two-digit years, read as 1969 to {_FIRST_SHORT_YEAR + 99}.")
    return text.replace_strict(days, readings[order], return_dtype=pl.Date)


def _settled(fitting: set[str], days: list[str], clues: Clues) -> str | None:
    witnesses = (clues.nearby(), clues.earlier, clues.elsewhere) if clues.expected else ()
    for spellings in witnesses:
        if orders := fitting & spellings:
            return orders.pop() if len(orders) == 1 else None
    # No country writes the month first with points.
    return "dmy" if fitting == {"dmy", "mdy"} and all("." in day for day in days) else None


def _moments(days: pl.Series, parts: pl.DataFrame, clues: Clues) -> pl.Series:
    hour, minute, second = (
        parts[name].cast(pl.Int64).fill_null(0) for name in ("hour", "minute", "second")
    )
    half = parts["half"].str.to_lowercase()
    wrong = (hour > 23) | (minute > 59) | (second > 59) | (half.is_not_null() & (hour > 12))
    refuse(wrong, "has no such time of day")
    hour = hour.zip_with(half.is_null(), hour % 12 + (half == "p").cast(pl.Int64) * 12)

    zone = parts["zone"]
    has_zone = zone[0] is not None
    why = f"has {'no' if has_zone else 'a'} time zone, unlike the values before it"
    refuse(zone.is_null() == has_zone, why)
    offset = zone.str.replace(":", "").str.pad_end(5, "0").cast(pl.Int64, strict=False).fill_null(0)
    minute -= offset.sign() * (offset.abs() // 100 * 60 + offset.abs() % 100)
    if (offset != 0).any():
        clues.spellings.add("offsets")
        if "offsets" not in clues.earlier:
            clues.notice("has times with an offset from UTC, which are stored in UTC.")

    seconds = days.cast(pl.Int64) * 86_400 + hour * 3_600 + minute * 60 + second
    nanoseconds = parts["fraction"].str.pad_end(9, "0").cast(pl.Int64).fill_null(0)
    time_zone = "UTC" if has_zone else None
    if not (nanoseconds % 1_000 != 0).any():
        return (seconds * 10**6 + nanoseconds // 1_000).cast(pl.Datetime("us", time_zone))
    refuse(seconds.abs() >= 2**63 // 10**9, "is outside the years that can have nanoseconds")
    return (seconds * 10**9 + nanoseconds).cast(pl.Datetime("ns", time_zone))
