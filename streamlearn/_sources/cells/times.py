"""Parses dates and times, in a given format or in any unambiguous one."""

import re
import time
from collections.abc import Collection, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, timedelta, timezone
from functools import lru_cache
from typing import NamedTuple

from streamlearn._sources.cells.schema import Notation
from streamlearn._sources.limits import MAX_SPELLED
from streamlearn._startup import lazy_pattern

NO_DAY = date(1900, 1, 1)  # The date of a time that has none.
LEAP_YEAR = 1904  # The year of a date that has none, so that it may be 29 February.
WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
_MONTH_NAMES = "january february march april may june july august september october november"
MONTHS = {
    name[:length]: number
    for number, name in enumerate([*_MONTH_NAMES.split(), "december"], 1)
    for length in (3, len(name))
} | {"sept": 9}

ISO = lazy_pattern(r"\d{4}([-/])\d\d\1\d\d([T ]\d\d:\d\d.*)?", re.ASCII)
_ISO_VARIANT = lazy_pattern(r"(19|20)\d{6}[Tt]\d{4}.*|\d{4}-\d\d-\d\d(t\d\d:.*|[T ].*z)", re.ASCII)
_TWO_DIGITS = lazy_pattern("[0-9][0-9]")
_CLOCK = lazy_pattern(
    r"(?:^|[T:_]|\s)(\d\d?):(\d\d)(?::(\d\d(?:[.,]\d++)?))?(?:\s*+([AaPp])\.?[Mm]\b\.?)?"
    r"(?:\s*+(Z|UTC|GMT)\b)?(?:\s*+([-+])(\d\d?):?(\d\d)?\b)?"
    r"(?:\s*+[(\[]?(?:[A-Z]{1,4}T|UTC|MES?Z|MSK|WIB|[A-Z][a-z]++/[\w/-]++)\b[)\]]?)?"
)
_WEEKDAY = lazy_pattern(r"^(?:mon|tue|wed|thu|fri|sat|sun)(?:s|rs?|(?:|s|nes|rs|ur)day)?\b[.,\s]*+")
_DAY, _NAME, _GAP = r"(?P<day>\d\d?)(?:st|nd|rd|th)?", r"(?P<month>[a-z]{3,9})", r"[-/.,\s]*+"
_DATES = [
    lazy_pattern(pattern, re.ASCII)
    for pattern in (
        r"(?P<year>\d{4})([-/]|\.(?=\d\d\.\d\d))(?P<month>\d\d?)\2(?P<day>\d\d?)",
        rf"(?P<year>\d{{4}}){_GAP}{_NAME}(?:{_GAP}{_DAY})?",
        rf"(?:{_DAY}{_GAP})?{_NAME}{_GAP}(?P<year>\d{{4}})",
        rf"{_DAY}{_GAP}{_NAME}{_GAP}(?P<year>\d\d)",
        rf"{_NAME}{_GAP}{_DAY}\b{_GAP}(?P<year>\d{{4}}|\d\d)",
    )
]
# These count as times only beside a time of day, or in a column named by --time.
_PARTIAL_DATES = [
    lazy_pattern(pattern, re.ASCII)
    for pattern in (
        r"(?P<year>\d{4})[-/](?P<month>\d\d)",
        rf"{_DAY}{_GAP}{_NAME}",
        rf"{_NAME}{_GAP}{_DAY}",
    )
]


class ParsedTime(NamedTuple):
    """A time, and those calendar fields that its text gives."""

    when: datetime
    hour: int | None
    weekday: int | None
    month: int | None

    @classmethod
    def of(cls, when: datetime, has_hour: bool = True) -> "ParsedTime":
        return cls(when, when.hour if has_hour else None, when.weekday(), when.month)

    def pairs(self, column: str) -> Sequence[tuple[str, str]]:
        return calendar_pairs(column, self.hour, self.weekday, self.month)


@lru_cache(maxsize=1 << 13)
def calendar_pairs(
    column: str, hour: int | None, weekday: int | None, month: int | None
) -> Sequence[tuple[str, str]]:
    pairs = [] if hour is None else [(f"{column}.hour", f"{hour:02}")]
    if weekday is not None:
        pairs.append((f"{column}.weekday", WEEKDAYS[weekday]))
    if month is not None:
        pairs.append((f"{column}.month", f"{month:02}"))
    return tuple(pairs)


def parse_iso(text: str) -> ParsedTime | None:
    """Raises `ValueError` if the text starts as ISO 8601 does, and is no real date."""
    if not (iso := ISO.fullmatch(text)):
        return None
    when = datetime.fromisoformat(text.replace("/", "-"))
    return ParsedTime(when, when.hour if iso[2] else None, when.weekday(), when.month)


def parse_time(
    text: str, notations: Collection[str] = frozenset(Notation), expected: bool = False
) -> ParsedTime | None:
    """Parse a time, or return None. Raises `ValueError` for a date such as 30 February.

    >>> parse_time("Tue, 31 Dec 2024 24:00 GMT").pairs("at")
    (('at.hour', '00'), ('at.weekday', 'Wed'), ('at.month', '01'))
    """
    if not (expected or _TWO_DIGITS.search(text)):
        return None
    if _ISO_VARIANT.fullmatch(text) and Notation.ISO_VARIANTS in notations:
        with suppress(ValueError):
            return ParsedTime.of(datetime.fromisoformat(text.upper()))
    if not (expected or Notation.WRITTEN_DATES in notations):
        return parse_iso(text)
    try:
        return parse_iso(text) or _parse_written(text, expected)
    except ValueError:
        if parsed := _parse_written(
            text, expected
        ):  # It is ISO 8601 except for a zone's name or 24:00.
            return parsed
        raise


def _parse_written(text: str, expected: bool) -> ParsedTime | None:
    if len(text) > MAX_SPELLED:
        return None
    clock = _CLOCK.search(text) if ":" in text else None
    if clock:
        text = f"{text[: clock.start()]} {text[clock.end() :]}".strip(", ").removesuffix(" at")
    if clock and not text:
        # 09:00-17:00 is a range and not a time with a zone, and 45:10 is a duration.
        if clock[6] or (since := _since_midnight(clock)) is None:
            return None
        when = datetime.combine(NO_DAY, datetime.min.time()) + since
        return ParsedTime(when, when.hour, None, None)
    if not (parts := _date_parts(text, expected or bool(clock))):
        return None
    year, month, day = parts
    when = datetime(year or LEAP_YEAR, month, 1 if day is None else day)
    if clock:
        if (since := _since_midnight(clock)) is None:
            raise ValueError(clock[0])
        offset = timedelta(hours=int(clock[7] or 0), minutes=int(clock[8] or 0))
        zone = timezone(-offset if clock[6] == "-" else offset) if clock[5] or clock[6] else None
        if datetime.max - when < since:
            raise ValueError(clock[0])
        when = when.replace(tzinfo=zone) + since
    weekday = when.weekday() if year and day else None
    return ParsedTime(when, when.hour if clock else None, weekday, when.month)


def _date_parts(text: str, partial: bool) -> tuple[int | None, int, int | None] | None:
    text = _WEEKDAY.sub("", text.lower())
    if not (text[:1].isdigit() or text[:3] in MONTHS):
        return None  # This rules out most ids quickly.
    for pattern in _DATES + _PARTIAL_DATES if partial else _DATES:
        if found := pattern.fullmatch(text):
            year, month, day = map(found.groupdict().get, ("year", "month", "day"))
            if year and len(year) == 2:  # As `strptime` does.
                year = ("19" if year >= "69" else "20") + year
            if month and (month.isdigit() or month in MONTHS):
                number = MONTHS.get(month) or int(month)
                # 1234-56-7 is a code, but 2025-2-30 is a mistake.
                if 1 <= number <= 12 and int(day or 1) <= 31:
                    return int(year) if year else None, number, int(day) if day else None
    return None


def _since_midnight(clock: re.Match[str]) -> timedelta | None:
    hour, minute, second = int(clock[1]), int(clock[2]), float((clock[3] or "0").replace(",", "."))
    if half := clock[4]:
        hour = hour % 12 + 12 * (half in "Pp") if hour <= 12 else hour
    if minute > 59 or second >= 61 or (hour, minute, second) > (24, 0, 0):
        return None
    return timedelta(hours=hour, minutes=minute, seconds=second if second < 60 else 59)


class TimeFormat:
    """A `strptime` pattern, or `%s` for Unix seconds."""

    def __init__(self, pattern: str) -> None:
        self.pattern = pattern
        self._codes = set(re.findall("%(.)", pattern))
        self._has_year = self._holds("YyGcxs")
        whole_date = self._holds("jcxs") or (self._holds("d") and self._holds("mbB"))
        by_week = self._holds("UWV") and self._holds("aAwu")
        self._has_month = self._holds("mbB") or whole_date or by_week
        self._has_weekday = self._holds("aAwu") or (whole_date and self._has_year)
        self._has_hour = self._holds("HIcXs")

    def _holds(self, codes: str) -> bool:
        return not self._codes.isdisjoint(codes)

    def read(self, text: str) -> ParsedTime | None:
        try:
            when, weekday = self._parse(text)
        except (ValueError, OverflowError, OSError, re.error):
            return None
        return ParsedTime(
            when,
            when.hour if self._has_hour else None,
            weekday if self._has_weekday else None,
            when.month if self._has_month else None,
        )

    def _parse(self, text: str) -> tuple[datetime, int]:
        pattern = self.pattern
        if pattern == "%s":
            when = datetime.fromtimestamp(float(text), UTC)
            return when, when.weekday()
        if self._has_month and not self._has_year:
            text, pattern = f"{LEAP_YEAR} {text}", f"%Y {pattern}"
        if "Z" in self._codes:  # `strptime` knows only UTC and the names of this machine's zone.
            text = re.sub(r"\b[A-Z]{1,4}T\b(?<!SAT|OCT)", "UTC", text)
        try:
            when = datetime.strptime(text, pattern)
        except ValueError:
            if (early := re.sub(r"(?<![^\sT])24(?=([:.]00){1,2}$)", "00", text)) == text:
                raise
            when = datetime.strptime(early, pattern) + timedelta(days=1)
        named = self._holds("aAwu") and not (self._has_year and self._holds("djUWV"))
        return when, time.strptime(text, pattern).tm_wday if named else when.weekday()


def formats_for(columns: Sequence[str], patterns: Sequence[str]) -> list[list[TimeFormat]]:
    """Return the formats to try on each column. A date and a time column may share one format."""
    if len(patterns) == len(columns):
        return [[TimeFormat(pattern)] for pattern in patterns]
    halves = [half for pattern in patterns for half in re.split("[ T](?=%[HI])", pattern)]
    return [list(map(TimeFormat, dict.fromkeys([*patterns, *halves])))] * len(columns)
