"""Notices when delimited text holds more than one table."""

import re
from collections.abc import Iterator

import numpy as np

from streamlearn._errors import DataError
from streamlearn._sources.cells.rule import looks_like_data
from streamlearn._sources.formats._parsers import RecordKind
from streamlearn._sources.formats.dialect import Dialect, folded
from streamlearn._sources.formats.header import Header
from streamlearn._sources.formats.preview import cells_of, extent, has_data, is_word
from streamlearn._sources.formats.records import Records
from streamlearn._sources.limits import MAX_PREAMBLE


def checked_for_other_header(
    source: str, batches: Iterator[Records], header: Header
) -> Iterator[Records]:
    """Yield the records, but raise an error if one of the first could also be the header.

    Lines of keys and values above a table look like a table themselves, until the real one begins.
    """
    dialect, left = header.dialect, MAX_PREAMBLE if header.guessed_line else 0
    rows: list[tuple[int, list[str]]] = []
    for records in batches:
        for i, line in enumerate(records.locations.lines[:left].tolist()):
            left -= 1
            blank = records.kinds[i] == RecordKind.BLANK
            cells = [] if blank else cells_of(records.text(i), dialect.delimiter)
            if line < header.data_line or not any(cells) or dialect.is_header(cells):
                continue
            if rows and _starts_a_table(dialect.names, [row for _, row in rows], cells):
                raise DataError(
                    f"{source}: the header may be line {header.guessed_line} or line "
                    f"{rows[-1][0]}; say which with --header-line"
                )
            rows.append((line, cells))
        yield records


def _starts_a_table(names: list[str], above: list[list[str]], row: list[str]) -> bool:
    *earlier, other = above
    width = extent(names)
    if len(row) != len(other) or extent(other) < width:
        return False
    if min(extent(other), extent(row)) > width:
        return has_data(row) and (extent(other) > 2 * width or not has_data(other))
    if has_data(other) or len(folded(row)) < 2 or not all(map(looks_like_data, folded(row))):
        return False
    keyed = all(is_word(cells[0]) for cells in earlier) and all(map(is_word, other[:width]))
    return keyed and any(map(has_data, earlier))


class SecondTableFinder:
    """Rejects, fatally, the start of a table that follows the first after a gap or a title.

    Files joined by `cat` repeat their header too, but under no title or the same one.
    """

    def __init__(self, header: Header) -> None:
        self._dialect: Dialect = header.dialect
        self._data_line = header.data_line
        self.in_gap = False  # Whether no row of data has come since a blank or short line.
        self._title: tuple[int, str] | None = None
        self._names: tuple[int, list[str]] | None = None  # A row of words, which may be a header.

    def check(self, records: Records) -> None:
        if len(self._dialect.folded_names) < 2:
            return
        gaps = np.flatnonzero((records.kinds == RecordKind.BLANK) | (records.fields == 1)).tolist()
        i = 0
        for start in [0] * self.in_gap + gaps:
            if start >= i and records.locations.lines[start] >= self._data_line:
                i, self.in_gap = start, True
                while self.in_gap and i < len(records):
                    if records.kinds[i] != RecordKind.BLANK:
                        self._step(records, i)
                    i += 1

    def _step(self, records: Records, i: int) -> None:
        dialect, line = self._dialect, int(records.locations.lines[i])
        cells = cells_of(records.text(i), dialect.delimiter)
        filled, start = folded(cells), None
        if dialect.is_header(cells):
            if self._title and dialect.title is not None:
                is_new = _without_digits(self._title[1]) != _without_digits(dialect.title)
                start = self._title[0] if is_new else None
        elif len(filled) == 1 and is_word(filled[0]):
            self._title, self._names = None if filled[0][0] == "#" else (line, filled[0]), None
            return
        elif not (self._names or has_data(cells)):
            self._names = line, cells
            return
        elif self._names and extent(self._names[1]) >= extent(cells):
            pairs = zip(self._names[1], cells, strict=False)
            words_over_data = sum(is_word(a) and looks_like_data(b) for a, b in pairs)
            if words_over_data >= (1 if self._title else 2):
                start = (self._title or self._names)[0]
        if start is not None:
            reason = f"a second table starts on line {start}; give each table as a file of its own"
            records.reject(i, reason, fatal=True)
        self.in_gap, self._title, self._names = False, None, None


def _without_digits(title: str) -> str:
    return re.sub(r"\d+", "", title)
