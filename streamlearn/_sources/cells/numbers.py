"""Parses numbers as people and spreadsheets write them. Every pattern runs in linear time."""

import re
from decimal import Decimal

from streamlearn._sources.limits import MAX_SPELLED
from streamlearn._startup import lazy_pattern

NUMBER = lazy_pattern(
    r"[+-]?((\d++[.,]?\d*+|[.,]\d++)(e[+-]?\d++)?|inf|infinity|nan)", re.IGNORECASE | re.ASCII
)
_GROUPED = lazy_pattern(
    r"[+-]?[1-9]\d{0,2}([.,' \xa0\u202f])\d{3}(\1\d{3})*+((?!\1)[.,]\d++)?", re.ASCII
)
# 1,234 and 1.234: a decimal mark or a thousands separator, depending on who wrote it.
_EITHER_MARK = lazy_pattern(r"[+-]?[1-9]\d{0,2}([.,])\d{3}", re.ASCII)
_MILLIONS = lazy_pattern(r"[+-]?[1-9]\d{0,2}([.,])\d{3}\1\d{3}", re.ASCII)
_LAKHS = lazy_pattern(r"[1-9]\d?(,\d\d(?=,))++,\d{3}(\.\d++)?")  # 12,34,567
_CURRENCY = (
    r"(?:US|[ACRS]|AU|CA|HK|MX|NZ)?\$|[£¥₹₩€₽₺₪₫₴₦₱฿￥]|kr\.?|zł|Kč|Rs\.?|"
    r"USD|EUR|GBP|JPY|CHF|CAD|AUD|NZD|CNY|INR|BRL|MXN|SEK|NOK|DKK|PLN|CZK|ZAR"
)
_FORMATTED = lazy_pattern(
    rf"([-+(]?)\s*+({_CURRENCY})?\s*+([-+(]??)\s*+"
    r"([.,]?[0-9](?:[0-9.,'\u2019\s]*[0-9])?(?:[eE][-+]?[0-9]++)?|-$)"
    rf"\s*+(\)?)\s*+({_CURRENCY}|%)?\s*+([-)]?)"
)
# K must touch its number, since 293 K is a temperature.
_MAGNITUDE = lazy_pattern(r"(?:(?<=\d)[Kk]|(?<=\d) ?(?:M|mn|bn|[BT]))(?=\)?$| ?[€£$]$)")
_POWERS = {"K": 3, "k": 3, "M": 6, "mn": 6, "B": 9, "bn": 9, "T": 12}
# This rules out most text quickly, including ids, ISO dates and formulas.
MAY_BE_NUMBER = lazy_pattern(rf"(?!\d{{4}}-\d)(?:[^A-Za-z=]|{_CURRENCY}|(?i:inf|nan))")
_PROTECTED = lazy_pattern(r'\s*+="((?:[^"]|"")*+)"\s*+')
_OTHER_GROUPING = {0x2019: "'", 0x2009: " "}


def is_number(text: str) -> bool:
    return bool(NUMBER.fullmatch(text) or _GROUPED.fullmatch(text))


def unprotected(text: str) -> str:
    """Return what is inside `="…"`, which exports write so that Excel leaves a cell alone."""
    found = '="' in text and _PROTECTED.fullmatch(text)
    return found[1].replace('""', '"').strip() if found else text


def bare_number(text: str) -> str:
    """Return money, a percentage or a negative in brackets as a bare number, and other text as is.

    >>> [bare_number(text) for text in ("$(1,200.50)", "-3 €", "12,5%", "$ -", "10-")]
    ['-1,200.50', '-3', '12,5', '0', '10-']
    """
    text = unprotected(text)
    if len(text) > MAX_SPELLED or not (found := _FORMATTED.fullmatch(text)):
        return text
    first, currency, second, digits, third, unit, last = found.groups()
    signs = first + second + third + last
    if digits == "-":
        return "0" if currency and not signs else text
    digits = digits.translate(_OTHER_GROUPING)
    # No dollar or pound is written with a decimal comma, but for Brazil's real.
    point_money = currency and currency[-1] in "$£¥₹" and currency != "R$"
    if _LAKHS.fullmatch(digits) or (point_money and _EITHER_MARK.fullmatch(digits)):
        digits = digits.replace(",", "")
    bare_code = last == "-" and digits.isdigit() and not (currency or unit)
    if signs not in ("", "+", "-", "()") or bare_code or (currency and unit):
        return text
    return "-" * (signs in ("-", "()")) + digits if is_number(digits) else text


def parse_number(text: str, thousands: str | None) -> float | None:
    """Parse a number, or return None. `thousands` is the separator in 1,234 or 1.234."""
    if NUMBER.fullmatch(text) and not (thousands and ambiguous_mark(text) == thousands):
        return float(text.replace(",", "."))
    if grouped := _GROUPED.fullmatch(text):
        return float(text.replace(grouped[1], "").replace(",", "."))
    return None


def without_magnitude(text: str) -> tuple[str, int]:
    """Return a text without its suffix for thousands or more, and that suffix's power of ten.

    >>> [without_magnitude(text) for text in ("73.40K", "($1.2M)", "12B")]
    [('73.40', 3), ('($1.2)', 6), ('12B', 0)]
    """
    if len(text) > MAX_SPELLED or not (found := _MAGNITUDE.search(text)):
        return text, 0
    suffix, rest = found[0].strip(), text[: found.start()] + text[found.end() :]
    is_code = suffix in "BT" and rest.isdigit()  # 12B is more likely a seat than 12 billion.
    return (text, 0) if is_code else (rest, _POWERS[suffix])


def scaled(number: float, power: int) -> float:
    """Multiply by a power of ten in decimal, so that 1.1% is the same float as 0.011."""
    return float(Decimal(repr(number)).scaleb(power))


def decimal_mark(number: str) -> str | None:
    """Return the decimal mark that a number shows unambiguously, if it does."""
    if NUMBER.fullmatch(number) and not ambiguous_mark(number):
        return next((mark for mark in ".," if mark in number), None)
    grouped = _GROUPED.fullmatch(number)
    return grouped[3][0] if grouped and grouped[3] else None


def ambiguous_mark(number: str) -> str | None:
    return either[1] if (either := _EITHER_MARK.fullmatch(number)) else None


def contradicts(number: str, thousands: str | None) -> bool:
    """Whether a number suggests that `thousands` is really the decimal mark."""
    if millions := _MILLIONS.fullmatch(number):
        return millions[1] != thousands
    return thousands in (decimal_mark(number), ambiguous_mark(number))
