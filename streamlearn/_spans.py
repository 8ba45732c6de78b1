"""Spans: a count of events or steps, or a duration such as `24h`."""

import re
from datetime import timedelta
from numbers import Integral

from streamlearn._errors import SettingsError
from streamlearn._startup import lazy_pattern

MINUTE, HOUR, DAY, WEEK = 60, 3600, 86_400, 604_800
MONTH = 2_629_746  # The mean length of a month.
YEAR = 12 * MONTH
LONGEST = 1 << 50

Span = int | str

# The units, longest first. Each one's first name is the canonical one.
_UNITS = {
    YEAR: "y yr year",
    MONTH: "mo month",
    WEEK: "w wk week",
    DAY: "d day",
    HOUR: "h hr hour",
    MINUTE: "min m minute",
    1: "s sec second",
    0.001: "ms millisecond",
}
_SECONDS = {
    name + plural: seconds
    for plural in ("s", "")
    for seconds, names in _UNITS.items()
    for name in names.split()
} | {"ms": 0.001}
_SPAN = lazy_pattern(r"(\d{0,16}(?:\.\d{1,9})?) ?([a-z]*)", re.ASCII)


def span(value: object) -> Span:
    """Return a span in its canonical form.

    >>> span("24"), span("24h"), span("90 minutes"), span(timedelta(days=7)), span("month")
    (24, '1d', '90min', '1w', '1mo')
    """
    if isinstance(value, timedelta):
        value = f"{value.total_seconds():f}s"
    found = isinstance(value, str | Integral) and _SPAN.fullmatch(str(value).strip().lower())
    if found and not found[2] and found[1].isdigit() and int(found[1]) <= LONGEST:
        return int(found[1])
    if found and found[2] in _SECONDS:
        seconds = float(found[1] or 1) * _SECONDS[found[2]]
        if seconds <= 10_000 * YEAR:
            return spelled(seconds) if seconds >= 0.001 else 0
    raise SettingsError(
        f"{value!r:.60} is neither a whole number from 0 up nor a span of time such as "
        "30min, 24h, 7d or 3mo"
    )


def spelled(seconds: float) -> str:
    for unit, names in _UNITS.items():
        if seconds >= unit and abs(seconds - round(seconds / unit) * unit) < 1e-6:
            return f"{round(seconds / unit)}{names.split()[0]}"
    return f"{seconds:f}".rstrip("0") + "s"


def seconds_in(value: Span | None) -> float:
    """Return a duration in seconds, or 0 if the span is a count."""
    found = _SPAN.fullmatch(value) if isinstance(value, str) else None
    return float(found[1]) * _SECONDS[found[2]] if found else 0
