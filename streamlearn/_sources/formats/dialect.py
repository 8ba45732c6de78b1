"""How a source's text is written, which is all that is needed to resume in its middle."""

import csv
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import Literal

from streamlearn._sources.cells.numbers import ambiguous_mark, bare_number, decimal_mark
from streamlearn._sources.cells.rule import looks_like_data
from streamlearn._sources.limits import MAX_RECORD_BYTES
from streamlearn._startup import frozen_dataclass, lazy_pattern

BOM = "\ufeff"
_BETWEEN_SPACES = lazy_pattern(r""""((?:[^"]|"")*+)"(?![^ \t\r\n])|([^ \t\r\n]++)""")

csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD_BYTES))


@frozen_dataclass
class Dialect:
    names: list[str]  # One for each field of a row; empty for a column without a name.
    delimiter: str
    newline: str
    thousands: str | None  # As `CellRule` takes it.
    header: str  # As it was written, or empty.
    format: str = "csv"
    # How certain `thousands` is. It is open until a number with a point or a comma arrives.
    mark: Literal["open", "guessed", "known"] = "known"
    title: str | None = None  # The line above the header, or empty. None if it is not known.
    sheet: str | None = None  # The sheet of a workbook that the text was converted from.

    def with_decimal(self, decimal: str | None) -> "Dialect":
        """Return the dialect with the mark that --decimal gives, if it was given."""
        return replace(self, thousands=thousands_for(decimal), mark="known") if decimal else self

    def with_mark_from(self, row: Iterable[str]) -> "Dialect":
        """Return the dialect with the decimal mark that a row shows, or else suggests."""
        numbers = list(map(bare_number, row))
        shown = set(filter(None, map(decimal_mark, numbers)))
        if len(shown) == 1:
            return replace(self, thousands=thousands_for(*shown), mark="known")
        ambiguous = () if shown else set(map(ambiguous_mark, numbers))
        # Files usually have semicolons because their numbers have decimal commas.
        for mark in ".," if self.delimiter == ";" else ".":
            if mark in ambiguous:
                return replace(self, thousands=thousands_for(mark), mark="guessed")
        return replace(self, mark="known")

    @cached_property
    def folded_names(self) -> list[str]:
        return [name.casefold() for name in self.names if name]

    def is_header(self, cells: list[str]) -> bool:
        """Whether a row repeats the column names, in any order."""
        first = "".join(cells[:1]).lstrip(BOM).strip().casefold()
        if first and first not in self.folded_names:
            return False
        return sorted(folded(cells)) == sorted(self.folded_names) and self.has_worded_name

    @cached_property
    def has_worded_name(self) -> bool:
        return not all(map(looks_like_data, self.folded_names))


def split(text: str, delimiter: str) -> list[str]:
    """Return a record's cells, allowing stray quotes and spaces. Raises `csv.Error`."""
    text = text.lstrip(BOM)
    if delimiter != " ":
        return next(csv.reader([text], delimiter=delimiter, skipinitialspace=True))
    return [bare or quoted.replace('""', '"') for quoted, bare in _BETWEEN_SPACES.findall(text)]


def folded(cells: list[str]) -> list[str]:
    return [name for cell in cells if (name := cell.strip().casefold())]


def thousands_for(decimal: str) -> str:
    return "." if decimal == "," else ","
