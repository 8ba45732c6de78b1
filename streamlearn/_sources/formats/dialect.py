"""How a source's text is written: all that it takes to go on reading from its middle."""

import csv
from dataclasses import dataclass
from functools import cached_property

from streamlearn._sources.cells.rule import looks_like_data
from streamlearn._sources.limits import MAX_RECORD_BYTES

BOM = "\ufeff"

csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD_BYTES))


@dataclass(frozen=True)
class Dialect:
    names: list[str]  # One for each field of a row; empty for a column without a name.
    delimiter: str
    newline: str
    thousands: str | None  # As `CellRule` takes it.
    header: str  # As it was written, or empty.
    format: str = "csv"

    @cached_property
    def folded_names(self) -> list[str]:
        return [name.casefold() for name in self.names if name]

    def is_header(self, cells: list[str]) -> bool:
        """Whether a row repeats the column names, in any order."""
        first = cells[0].lstrip(BOM).strip().casefold()
        if first and first not in self.folded_names:
            return False
        return sorted(folded(cells)) == sorted(self.folded_names) and self.has_worded_name

    @cached_property
    def has_worded_name(self) -> bool:
        return not all(map(looks_like_data, self.folded_names))


def split(text: str, delimiter: str) -> list[str]:
    """Return a record's cells, forgiving stray quotes and spaces. Raises `csv.Error`."""
    return next(
        csv.reader([text.lstrip(BOM)], delimiter=delimiter, skipinitialspace=delimiter != " ")
    )


def folded(cells: list[str]) -> list[str]:
    return [name for cell in cells if (name := cell.strip().casefold())]


def thousands_for(decimal: str) -> str:
    return "." if decimal == "," else ","
