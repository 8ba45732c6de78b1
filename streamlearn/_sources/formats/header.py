"""Finds a delimited file's header and delimiter, by as few of its first records as will do."""

import csv
from collections.abc import Callable
from itertools import islice

from streamlearn._errors import DataError
from streamlearn._sources.cells.rule import decimal_mark, looks_like_data
from streamlearn._sources.formats.dialect import BOM, Dialect, folded, split, thousands_for
from streamlearn._sources.formats.records import Cursor, Records
from streamlearn._sources.limits import MAX_COLUMNS, MAX_PREAMBLE
from streamlearn._sources.spelling import Spelling

DELIMITERS = "\t;|,"  # A tie goes to the first, since commas also turn up in numbers and text.


def detect(
    cursor: Cursor, spelling: Spelling, target: str | None, note: Callable[[str], None]
) -> Dialect | None:
    """Find the dialect, and move the cursor to the first row of data. None if there is no text."""
    delimiters = spelling.delimiter or ("\t" if spelling.format == "tsv" else DELIMITERS)
    ending = cursor.search(rb"\n|\r[^\r\n]")
    newline = "\r" if ending and ending[0] != b"\n" else "\n"
    head = _Head(cursor, delimiters, newline, target)
    if not head.extend():
        return None
    if spelling.no_header or spelling.columns:
        header, (delimiter, row) = "", head.first_row(len(spelling.columns))
        names = list(spelling.columns) or [str(n + 1) for n in range(len(row))]
    else:
        at, delimiter, names, row = head.find_header()
        header = head.records[at].text(0).lstrip(BOM)
        cursor.move(*head.records[at].spots.after(0))
        if at:
            note(f"{cursor.name}: taking line {head.line(at)} as the header, and not what is above")
        if any("\0" in name for name in names):
            raise DataError(
                f"{cursor.name}: this is not plain text; if it is UTF-16, give --encoding"
            )
        if all(map(looks_like_data, filter(None, names))):
            note(f"{cursor.name}: the header is all numbers; if it is data, give --no-header")
    if len(names) > MAX_COLUMNS:
        raise DataError(
            f"{cursor.name}: {len(names):,} columns are past the limit of {MAX_COLUMNS:,}"
        )
    return Dialect(names, delimiter, newline, _thousands(row, delimiter, spelling), header)


def _thousands(row: list[str], delimiter: str, spelling: Spelling) -> str | None:
    marks = {spelling.decimal} if spelling.decimal else set(map(decimal_mark, row))
    settled = [mark for mark in marks if mark]
    if len(settled) == 1:
        return thousands_for(settled[0])
    return "" if delimiter == ";" else None  # Semicolons are chosen to leave commas to numbers.


class _Head:
    """The first records that are not blank, each split by every delimiter in question."""

    def __init__(self, cursor: Cursor, delimiters: str, newline: str, target: str | None) -> None:
        self._ahead = islice(cursor.preview(delimiters, newline), MAX_PREAMBLE)
        self._delimiters = delimiters
        self._target = (target or "").strip().casefold()
        self.records: list[Records] = []
        self._cells: list[dict[str, list[str]]] = []

    def extend(self) -> bool:
        """Wait for one more record, and return whether it came."""
        for record in self._ahead:
            cells = {mark: _cells(record.text(0), mark) for mark in self._delimiters}
            if any(map(any, cells.values())):
                self.records.append(record)
                self._cells.append(cells)
                return True
        return False

    def line(self, i: int) -> int:
        return int(self.records[i].spots.lines[0])

    def first_row(self, width: int) -> tuple[str, list[str]]:
        """Return the delimiter and a row of data, for text without a header."""
        while True:
            cells = self._cells[-1]
            # Commas come last, so that 1,5;2,5 is two numbers.
            for mark, row in cells.items():
                if len(row) == width or (not width and len(row) > 1):
                    return mark, row
            if not (width and self.extend()):
                return self._widest(0), self._cells[0][self._widest(0)]

    def find_header(self) -> tuple[int, str, list[str], list[str]]:
        """Return the header's index, the delimiter, the names and the first row of data."""
        doubtful = None
        while self.extend():
            row = len(self.records) - 1
            fits = [
                (at, mark, names, self._cells[row][mark])
                for at in range(row)
                for mark in sorted(self._delimiters, key=lambda mark: -len(self._cells[at][mark]))
                if (names := self._names(at, row, mark))
            ]
            for fit in fits:
                at, mark, _, cells = fit
                # What may be a title gives way only to a header that has numbers under it.
                outranks = doubtful is None or self._target or any(map(looks_like_data, cells))
                if outranks and not self._may_be_title(at, mark):
                    return fit
            doubtful = doubtful or next(iter(fits), None)
        mark = self._widest(0)
        return doubtful or (0, mark, self._cells[0][mark], [])

    def _widest(self, i: int) -> str:
        return max(reversed(self._delimiters), key=lambda mark: len(self._cells[i][mark]))

    def _names(self, at: int, row: int, mark: str) -> list[str] | None:
        """Return a name for each field of `row`, if record `at` can be its header."""
        names, cells = self._cells[at][mark], self._cells[row][mark]
        if len(names) == 1:
            alone = all(
                len(self._cells[i][other]) <= 1 for i in (at, row) for other in self._delimiters
            )
            return (
                names
                if alone and looks_like_data(cells[0]) and not names[0].startswith("#")
                else None
            )
        if sum(map(bool, names)) < min(2, len(names) - 1) or not any(names):
            return None
        # A title is seldom wider than its table, so these are short rows under the real header.
        if any(map(looks_like_data, names)) and len(folded(self._cells[0][mark])) > len(names):
            return None
        if not any(names[len(cells) :]) and not any(cells[len(names) :]):
            return [*names, *[""] * len(cells)][: len(cells)]
        return (
            ["", *names]
            if len(cells) == len(names) + 1 and self._has_row_names(at, row, mark)
            else None
        )

    def _has_row_names(self, at: int, row: int, mark: str) -> bool:
        """R writes a name before each row, and none above it. One long row is no proof of that."""
        first, cells = self._cells[at + 1][mark], self._cells[row][mark]
        if row == at + 1:
            return cells[0] == "1" and self.records[row].text(0).startswith('"')
        distinct = len(first) == len(cells) and first[0] != cells[0]
        return row == at + 2 and distinct and any(map(looks_like_data, first))

    def _may_be_title(self, at: int, mark: str) -> bool:
        """Whether a record that fits a row may yet be a title, with the header still to come."""
        own, below = self._cells[at][mark], self._cells[at + 1][mark]
        names = folded(own)
        if self._target:
            return self._target not in names
        if len(names) == 1 < len(own) and not own[-1]:
            return True
        set_apart = self.line(at + 1) > self.records[at].spots.after(0)[1]
        spans_columns = len(folded(below)) >= len(names) + 2
        worded = names[0].startswith("#") or any(map(_reads_as_prose, names))
        return (set_apart or spans_columns or worded) and not any(map(looks_like_data, below))


def _reads_as_prose(name: str) -> bool:
    return any(map(looks_like_data, name.split())) or ": " in name


def _cells(text: str, delimiter: str) -> list[str]:
    try:
        return [cell.strip() for cell in split(text, delimiter)] or [""]
    except csv.Error:
        return [text.strip()]
