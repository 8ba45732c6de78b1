"""What one cell means. Every format's cells go through this rule."""

import math
import re
import unicodedata
from collections.abc import Sequence
from datetime import UTC, date, datetime, time
from decimal import Decimal

from streamlearn._sources.cells.columns import Role
from streamlearn._sources.cells.meaning import Meaning

Value = float | bool | str | None
Pairs = Sequence[tuple[str, float | str]]

MISSING = {"", "na", "n/a", "nan", "null", "?"}
BOOLEANS = {"true": True, "false": False}
WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")

_NUMBER = re.compile(r"[+-]?((\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?|inf|infinity|nan)", re.I | re.A)
# 1,234 and 1.234: a decimal mark or a thousands separator, depending on who wrote it.
_EITHER_MARK = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}", re.A)
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([.,' \xa0\u202f])\d{3}(\1\d{3})*((?!\1)[.,]\d+)?", re.A)
_ISO_DATE = re.compile(r"\d{4}([-/])\d\d\1\d\d([T ]\d\d:\d\d.*)?", re.A)
WHOLE_FLOAT = re.compile(r"(-?(?:0|[1-9]\d*+))\.0", re.A)
_PLAIN_SIGNS = {0x2212: "-"} | {0xFEE0 + code: code for code in b"+,-.0123456789"}  # Full-width.


class BadCell(Exception):
    """A cell that cannot be used. The message completes "the cell …"."""


class AmbiguousNumber(BadCell):
    """A cell that would have to be guessed at."""


def decimal_mark(text: str) -> str | None:
    """Return the decimal mark that a cell gives away, if it does."""
    if _NUMBER.fullmatch(text) and not _EITHER_MARK.fullmatch(text):
        return next((mark for mark in ".," if mark in text), None)
    grouped = _GROUPED.fullmatch(text)
    return grouped[3][0] if grouped and grouped[3] else None


def looks_like_data(text: str) -> bool:
    return bool(_NUMBER.fullmatch(text) or _GROUPED.fullmatch(text) or _ISO_DATE.fullmatch(text))


def text_of(raw: object) -> str:
    """Return a cell as text, the same whichever format typed it."""
    if isinstance(raw, str):
        # JSON can escape half a surrogate pair, which no output could encode.
        return raw.strip() if raw.isascii() else raw.strip().encode(errors="replace").decode()
    if isinstance(raw, bool):
        return str(raw).lower()
    return "" if raw is None or raw != raw else str(raw)


def _standard(raw: object) -> str:
    """Return a cell's text with one spelling for each accented letter, digit and minus sign."""
    text = text_of(raw)
    if text.isascii():
        return text
    number = text.translate(_PLAIN_SIGNS)
    return number if looks_like_data(number) else unicodedata.normalize("NFC", text)


class CellRule:
    """`thousands` groups the digits in 1,234 or 1.234. It is "" for neither, None if unknown."""

    def __init__(self, meaning: Meaning, thousands: str | None) -> None:
        self.thousands = thousands
        self._time_format = meaning.time_format
        self._verbatim = {name.casefold() for name in meaning.verbatim}
        self._missing = MISSING | {text.strip().casefold() for text in meaning.missing}
        numeric = filter(_NUMBER.fullmatch, self._missing - MISSING)
        self.missing_numbers = {float(text.replace(",", ".")) for text in numeric}

    def value(self, raw: object) -> Value:
        """Return a number, a boolean, text, or None for a missing cell."""
        if isinstance(raw, str | date | time):
            text = _standard(raw)
            folded = text.casefold()
            if folded in self._missing:
                return None
            number = self._number(text)
            if number is None:
                return BOOLEANS.get(folded, text)
        elif raw is None or isinstance(raw, bool):
            return raw
        elif isinstance(raw, float | int | Decimal):
            number = raw if isinstance(raw, float) else float(str(raw))
        else:
            raise BadCell("is not a single number or text")
        if number != number or number in self.missing_numbers:
            return None
        if math.isinf(number):
            raise BadCell("is not finite")
        return number

    def _number(self, text: str) -> float | None:
        either = _EITHER_MARK.fullmatch(text)
        if either and either[1] == "," and self.thousands is None:
            raise AmbiguousNumber(
                "has a comma for decimals or for thousands; say which with --decimal"
            )
        if not (either and either[1] == self.thousands) and _NUMBER.fullmatch(text):
            return float(text.replace(",", "."))
        if grouped := _GROUPED.fullmatch(text):
            return float(text.replace(grouped[1], "").replace(",", "."))
        return None

    def pairs(self, column: str, role: Role, raw: object) -> Pairs:
        """Return the features that a cell stands for. Raises `BadCell`."""
        return _READERS[role](self, column, raw)

    def features(self, column: str, raw: object) -> Pairs:
        value = self.value(raw)
        if isinstance(value, str) and (iso := _ISO_DATE.fullmatch(value)):
            try:
                moment = datetime.fromisoformat(value.replace("/", "-"))
            except ValueError:
                raise BadCell("is not a real date") from None
            return _calendar(column, moment, has_day=True, has_hour=bool(iso[2]))
        return (
            () if value is None else ((column, value if isinstance(value, str) else float(value)),)
        )

    def category(self, column: str, raw: object) -> Pairs:
        text = _standard(raw)
        if self._is_missing(text):
            return ()
        # One gap turns a column of whole numbers into floats in pandas, and 9 into 9.0.
        whole = column.casefold() not in self._verbatim and WHOLE_FLOAT.fullmatch(text)
        return ((column, whole[1] if whole else text),)

    def moment(self, column: str, raw: object) -> Pairs:
        """Return the calendar features of a cell in the `--time` column."""
        text, pattern = text_of(raw), self._time_format
        if self._is_missing(text):
            return ()
        if pattern is None or isinstance(raw, date):
            if not _ISO_DATE.fullmatch(text):
                raise BadCell("is not an ISO date; give its spelling with --time-format")
            return self.features(column, text)
        try:
            if pattern == "%s":
                moment = datetime.fromtimestamp(float(text), UTC)
            else:
                moment = datetime.strptime(text, pattern)
        except (ValueError, OverflowError, OSError, re.error):
            raise BadCell(f"does not fit --time-format {pattern}") from None
        has_day, has_hour = re.search("%[djcxs]", pattern), re.search("%[HIcXs]", pattern)
        return _calendar(column, moment, bool(has_day), bool(has_hour))

    def _is_missing(self, text: str) -> bool:
        return text.casefold() in self._missing or bool(
            _NUMBER.fullmatch(text) and float(text.replace(",", ".")) in self.missing_numbers
        )


_READERS = {
    Role.FEATURE: CellRule.features,
    Role.CATEGORICAL: CellRule.category,
    Role.TIME: CellRule.moment,
}


def _calendar(column: str, moment: datetime, has_day: bool, has_hour: bool) -> Pairs:
    pairs = [(f"{column}.hour", f"{moment.hour:02}")] if has_hour else []
    if has_day:
        pairs.append((f"{column}.weekday", WEEKDAYS[moment.weekday()]))
        pairs.append((f"{column}.month", f"{moment.month:02}"))
    return pairs
