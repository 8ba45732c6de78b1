"""Times that could as well be numbers or codes, and so are read only in --time columns.

They are periods such as 2015Q1, Unix times, and the fields of a time that has several columns.
"""

import re
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from streamlearn._sources.cells.times import MONTHS, ParsedTime, calendar_pairs
from streamlearn._startup import lazy_pattern

# A column of whole numbers with a gap is written by pandas as 2015.0.
YEAR = lazy_pattern(r"([12]\d{3})(?:\.0)?", re.ASCII)
_PERIOD = lazy_pattern(r"(?P<year>\d{4})[-/ :]?(?P<unit>[QMW])(?P<n>\d\d?)", re.A | re.I)
_QUARTER_FIRST = lazy_pattern(r"(?P<unit>Q)(?P<n>[1-4])[-/ ]?(?P<year>\d{4})", re.A | re.I)
_WEEK_DATE = lazy_pattern(r"\d{4}-?W\d\d-?[1-7]", re.ASCII)
_COMPACT = lazy_pattern(r"((?:19|20)\d\d)(\d\d)(\d\d)?(?:(\d\d)(\d\d)(\d\d)?)?(?:\.0)?", re.ASCII)
# Seconds from 1973 on, or the same in milli-, micro- or nanoseconds.
_UNIX = lazy_pattern(r"([1-4]\d{9}|[1-9]\d{8})((?:\d{3}){0,3})(\.\d++)?", re.ASCII)

# Each field's lowest and highest value, and the words that name its column.
_FIELDS = {
    "quarter": (1, 4, "quarter|qtr|q"),
    "month": (1, 12, "month|mon|mnth|mo|mm"),
    "week": (1, 53, "week|wk"),
    "day": (1, 31, "day|dd|dy"),
    "hour": (0, 24, "hour|hr|hh"),
    "minute": (0, 59, "minute|min"),
}
_USUAL_ORDER = (None, "month", "day", "hour", "minute")
_BY_FORMAT = {"%m": "month", "%b": "month", "%B": "month", "%d": "day", "%M": "minute"}
_BY_LETTER = {"q": "quarter", "m": "month", "w": "week"}
_FIELD = lazy_pattern(r"([qmw]?)(\d\d?)(?:\.0)?", re.ASCII)


def parse(text: str) -> ParsedTime | None:
    """Return the start of a period, or a Unix time. Raises `ValueError` for the likes of 2015Q5.

    >>> [str(parse(text).when) for text in ("1998 Q2", "2024-W05", "1700000000000")]
    ['1998-04-01 00:00:00', '2024-01-29 00:00:00', '2023-11-14 22:13:20+00:00']
    """
    if found := YEAR.fullmatch(text):
        return ParsedTime(datetime(int(found[1]), 1, 1), None, None, None)
    if found := _PERIOD.fullmatch(text) or _QUARTER_FIRST.fullmatch(text):
        year, unit, n = int(found["year"]), found["unit"].upper(), int(found["n"])
        if unit == "W":
            when = datetime.fromisocalendar(year, n, 1)
        else:
            when = datetime(year, 3 * n - 2 if unit == "Q" else n, 1)
        return ParsedTime(when, None, None, when.month)
    if _WEEK_DATE.fullmatch(text):
        return ParsedTime.of(datetime.fromisoformat(text), has_hour=False)
    if found := _COMPACT.fullmatch(text):
        if len(found[0].removesuffix(".0")) == 10:  # 2025010203 may be an hour or a Unix time.
            return None
        year, month, day, hour, minute, second = (int(each or 0) for each in found.groups())
        when = datetime(year, month, day if found[3] else 1, hour, minute, second)
        weekday = when.weekday() if found[3] else None
        return ParsedTime(when, hour if found[4] else None, weekday, month)
    if found := _UNIX.fullmatch(text):
        fraction = float(f"0.{found[2]}{(found[3] or '')[1:]}")
        return ParsedTime.of(
            datetime.fromtimestamp(int(found[1]), UTC) + timedelta(seconds=fraction)
        )
    return None


class CalendarField(NamedTuple):
    """One field of a time whose year or date is in another column."""

    name: str
    number: int

    def pairs(self, column: str) -> Sequence[tuple[str, str]]:
        hour = self.number % 24 if self.name == "hour" else None
        return calendar_pairs(column, hour, None, self.number if self.name == "month" else None)


def fields_of(columns: Sequence[str], formats: Sequence[str]) -> dict[str, str | None]:
    """Return the field that a small number in each column stands for, if there are several.

    It is told by the column's own format, or else by its name, or else by its place in the order
    year, month, day, hour, minute.
    """
    if len(columns) < 2:
        return {}
    if len(formats) == len(columns):
        return dict(zip(columns, map(_BY_FORMAT.get, formats), strict=True))
    usual = dict(zip(columns, _USUAL_ORDER, strict=False))
    return {column: _field_named(column) or usual.get(column) for column in columns}


def _field_named(column: str) -> str | None:
    words = set(re.findall("[a-z]+", column))
    named = [name for name, (_, _, names) in _FIELDS.items() if words & set(names.split("|"))]
    return named[-1] if named else None  # The finest, as in day_of_month.


def parse_field(text: str, name: str | None) -> CalendarField | None:
    """Read a cell such as 3, Mar or Q1, in a column that holds the field `name`."""
    if name is None:
        return None
    if month := MONTHS.get(text.lower()):
        return CalendarField("month", month)
    if not (found := _FIELD.fullmatch(text.lower())):
        return None
    name, number = _BY_LETTER.get(found[1], name), int(found[2])
    if not _FIELDS[name][0] <= number <= _FIELDS[name][1]:
        return None
    return (
        CalendarField("month", 3 * number - 2) if name == "quarter" else CalendarField(name, number)
    )
