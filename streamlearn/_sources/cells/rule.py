"""The one rule for what a cell means, which every format's cells go through."""

import math
import re
import unicodedata
from collections.abc import Sequence, Set
from contextlib import suppress
from datetime import date, time
from decimal import Decimal

from streamlearn._kernel.features import TimeCell
from streamlearn._sources.cells import numbers, periods, times
from streamlearn._sources.cells.columns import Role
from streamlearn._sources.cells.missing import MissingValues
from streamlearn._sources.cells.numbers import bare_number, unprotected
from streamlearn._sources.cells.schema import Notation, Schema
from streamlearn._sources.limits import MAX_COMPOSED, MAX_SPELLED
from streamlearn._startup import lazy_pattern

Value = float | bool | str | None
Pairs = Sequence[tuple[str, float | str]]

BOOLEANS = {"true": True, "false": False}
KNOWN_CELLS = 10_000  # A rule remembers its first short texts, as categories recur in each block.

_TIMES = date | time
_TEXTUAL = str | _TIMES
WHOLE_FLOAT = lazy_pattern(r"(-?(?:0|[1-9]\d*+))\.0", re.A)
_PLAIN_SIGNS = {0x2212: "-"} | {0xFEE0 + code: code for code in b"+,-.0123456789"}  # Full-width.
_COMPOSABLE = lazy_pattern(rf".{{1,{MAX_COMPOSED}}}(?!\S)|.{{1,{MAX_COMPOSED}}}", re.S)
# A curled apostrophe, a soft hyphen, the mark for a coloured emoji, and a Turkish capital's dot.
_TYPOGRAPHY = ("\u2019", "'"), ("\xad", ""), ("\ufe0f", ""), ("i\u0307", "i")


class BadCell(Exception):
    """A cell that cannot be used. The message completes "the cell …"."""


class AmbiguousNumber(BadCell):
    """A number whose decimal mark would have to be guessed."""


def looks_like_data(text: str) -> bool:
    """Whether a text is a number or a time, and so unlikely to be a name."""
    try:
        return numbers.is_number(bare_number(text)) or bool(times.parse_time(unprotected(text)))
    except ValueError:
        return True


def text_of(raw: object) -> str:
    """Return a cell as text, the same whichever format typed it."""
    if isinstance(raw, str):
        # JSON can escape half a surrogate pair, which no output could encode.
        return raw.strip() if raw.isascii() else raw.strip().encode(errors="replace").decode()
    if isinstance(raw, bool):
        return str(raw).lower()
    return "" if raw is None or raw != raw else str(raw)


def _normalised(raw: object) -> str:
    """Return a cell's text with its accented letters, digits and minus signs normalised."""
    text = text_of(raw)
    if text.isascii():
        return text
    if looks_like_data(number := text.translate(_PLAIN_SIGNS)):
        return number
    return unicodedata.normalize("NFC", text) if len(text) <= MAX_COMPOSED else text


def _folded(text: str) -> str:
    """Return a text casefolded, and without purely typographic differences."""
    if not text.isascii():
        text = _COMPOSABLE.sub(lambda piece: unicodedata.normalize("NFKC", piece[0]), text)
    text = text.casefold()
    for fancy, plain in () if text.isascii() else _TYPOGRAPHY:
        text = text.replace(fancy, plain)
    return text


class CellRule:
    """`thousands` is the separator in 1,234 or 1.234: "" for neither, and None if unknown.

    If it was only `guessed`, a number that contradicts it is an error.
    """

    def __init__(
        self,
        schema: Schema,
        thousands: str | None,
        guessed: bool = False,
        declared: Set[str] = frozenset(),
    ) -> None:
        self.thousands, self._guessed = thousands, guessed
        self.missing = MissingValues(schema, declared)
        self._notations, self._calendar = frozenset(schema.notations), schema.calendar
        self._has_money = Notation.MONEY in self._notations
        self._has_magnitudes = Notation.MAGNITUDES in self._notations
        self._has_periods = Notation.PERIODS in self._notations
        self._has_protected = Notation.PROTECTED in self._notations
        timed = [name.strip().casefold() for name in schema.time]
        self._formats = dict(zip(timed, times.formats_for(timed, schema.time_format), strict=True))
        self._all_formatted = len(schema.time_format) == len(timed)
        self._verbatim = {name.casefold() for name in schema.verbatim}
        self._fields = periods.fields_of(timed, schema.time_format)
        self._known: dict[tuple[str, Role, str], Pairs] = {}

    def _content(self, raw: object) -> object:
        return unprotected(raw) if self._has_protected and isinstance(raw, str) else raw

    def text(self, raw: object) -> str:
        """Return the text of an id, a key or a label."""
        return text_of(self._content(raw))

    def value(self, raw: object, is_label: bool = False) -> Value:
        """Return a number, a boolean, text, or None for a missing cell."""
        if isinstance(raw, _TEXTUAL):
            text = _normalised(self._content(raw))
            folded = text.casefold()
            if self.missing.has(folded, is_label):
                return None
            number = self._number(text)
            if number is None:
                return BOOLEANS.get(folded, text)
        elif raw is None or isinstance(raw, bool):
            return raw
        elif isinstance(raw, float | int | Decimal):
            number = raw if isinstance(raw, float) else float(Decimal(raw))
        else:
            raise BadCell("is not a single number or text")
        if number != number or number in self.missing.numbers:
            return None
        if math.isinf(number):
            raise BadCell("is not finite")
        return number

    def _number(self, text: str) -> float | None:
        if not numbers.MAY_BE_NUMBER.match(text) or ":" in text:
            return None
        bare, power = text, 0
        if (number := numbers.parse_number(text, self.thousands)) is None:
            if self._has_magnitudes:
                bare, power = numbers.without_magnitude(text)
            if self._has_money:
                bare, power = bare_number(bare), power - 2 * ("%" in text)
            if bare is text or (number := numbers.parse_number(bare, self.thousands)) is None:
                return None
        if self.thousands is None and "," in bare and numbers.ambiguous_mark(bare):
            raise AmbiguousNumber(
                "has a comma for decimals or for thousands; say which with --decimal"
            )
        if self._guessed and numbers.contradicts(bare, self.thousands):
            raise AmbiguousNumber(
                "casts doubt on the decimal mark of the numbers above it; give --decimal"
            )
        return numbers.scaled(number, power) if power else number

    def pairs(self, column: str, role: Role, raw: object) -> Pairs:
        """Return the features that a cell stands for. Raises `BadCell`."""
        if not isinstance(raw, str) or len(raw) > MAX_SPELLED:
            return _READERS[role](self, column, raw)
        if (pairs := self._known.get(cell := (column, role, raw))) is None:
            pairs = _READERS[role](self, column, raw)
            if len(self._known) < KNOWN_CELLS:
                self._known[cell] = pairs
        return pairs

    def features(self, column: str, raw: object) -> Pairs:
        # Each timestamp is a distinct cell, so these are worth a shortcut past the other checks.
        if isinstance(raw, str) and raw[4:5] == "-" and not self.missing.marks:
            with suppress(ValueError):
                if parsed := times.parse_iso(raw):
                    return parsed.pairs(column)
        value = self.value(raw)
        if not isinstance(value, str):
            return () if value is None else ((column, float(value)),)
        try:
            parsed = times.parse_time(value, self._notations)
        except ValueError:
            raise BadCell("is not a real date") from None
        return parsed.pairs(column) if parsed else ((column, value),)

    def category(self, column: str, raw: object) -> Pairs:
        text = _normalised(self._content(raw))
        if self.missing.has_code(text):
            return ()
        # One gap turns a column of whole numbers into floats in pandas, and 9 into 9.0.
        whole = column.casefold() not in self._verbatim and WHOLE_FLOAT.fullmatch(text)
        return ((column, whole[1] if whole else text),)

    def free_text(self, column: str, raw: object) -> Pairs:
        """Return a category that holds the whole text, for a transformer to split into words."""
        return [(column, _folded(str(text))) for _, text in self.category(column, raw)]

    def calendar(self, column: str, raw: object) -> Pairs:
        text = self.text(raw)
        if self.missing.has(text.casefold()) or self.missing.has_number(text):
            return ()
        field = self._fields.get(column.casefold())
        if self._has_periods and (part := periods.parse_field(text, field)):
            pairs = part.pairs(column) if self._calendar else ()
            return TimeCell(pairs, field=part.name, number=part.number)
        parsed = self._time(column, raw, text)
        pairs = parsed.pairs(column) if self._calendar else ()
        if self._has_periods and parsed[1:] == (None, None, None):
            return TimeCell(pairs, parsed.when, True, field="year", number=len(self._formats))
        has_date = parsed.month is not None or parsed.hour is None
        return TimeCell(pairs, parsed.when, has_date, has_day=parsed.weekday is not None)

    def _time(self, column: str, raw: object, text: str) -> times.ParsedTime:
        formats = [] if isinstance(raw, _TIMES) else self._formats.get(column.casefold(), [])
        for format in formats:
            if parsed := format.read(text):
                return parsed
        try:
            if not (formats and self._all_formatted) and (parsed := self._unformatted(text)):
                return parsed
        except ValueError:
            raise BadCell("is not a real date") from None
        if formats:
            raise BadCell(f"does not fit --time-format {formats[0].pattern}")
        raise BadCell("is not a date that reads only one way; give its spelling with --time-format")

    def _unformatted(self, text: str) -> times.ParsedTime | None:
        parsed = times.parse_time(text, self._notations, expected=True)
        return parsed or (periods.parse(text) if self._has_periods else None)


_READERS = {
    Role.FEATURE: CellRule.features,
    Role.CATEGORICAL: CellRule.category,
    Role.TEXT: CellRule.free_text,
    Role.TIME: CellRule.calendar,
}
