"""The first records of a delimited text, and which of them is the header.

A record is waited for only while those before it leave the question open.
"""

import csv
import re
from collections.abc import Iterator
from typing import NamedTuple

from streamlearn._sources.cells.numbers import decimal_mark, is_number
from streamlearn._sources.cells.rule import looks_like_data
from streamlearn._sources.cells.times import ISO
from streamlearn._sources.formats.dialect import BOM, folded, split
from streamlearn._sources.formats.records import Cursor
from streamlearn._sources.limits import MAX_COMMENTS, MAX_HEAD_BYTES, MAX_PREAMBLE

DELIMITERS = "\t;|,"  # A tie goes to the first, since commas also turn up in numbers and text.
SPACE = " "  # The delimiter of last resort.

_UNIT = re.compile(
    r"\[.*\]|\(.*\)|.{0,3}[°%²³µ$€£¥].{0,6}|USD|EUR|GBP|(?i:[ymd]{2,4}[-/.][ymd]{2}.*)|"
    r"\w{1,4}/(s2?|h|m2|m3|[lL]|kg|min|day)|deg ?[CF]?|"
    r"[kMG]?(Wh|Hz|Pa|VA)|[kMGm][WVAJN]|[kmc]m|[km]g|m[lLs]|hPa|m?bar|psi|pp[mb]|rpm|dB|sec|mph"
)


class Line(NamedTuple):
    number: int
    after: tuple[int, int]  # The offset and the line that follow it.
    text: str
    cells: dict[str, list[str]]  # By each delimiter in question.


class Fit(NamedTuple):
    """A header, and the first row that it can name."""

    at: int
    delimiter: str
    names: list[str]
    row: list[str]


class Head:
    """`delimiter` and `target` are the user's, if given."""

    def __init__(self, cursor: Cursor, newline: str, delimiter: str | None, target: str | None):
        self._marks = delimiter or DELIMITERS + SPACE
        self._signs = delimiter or DELIMITERS  # Without a space that was not asked for.
        self._target = (target or "").strip().casefold()
        self._ahead = self._arriving(cursor, newline)
        self.lines: list[Line] = []
        self.top = 0  # The first line that is no comment.
        while self.has(self.top) and self.lines[self.top].text.startswith("#"):
            self.top += 1
        if self.top == len(self.lines):
            self.top = 0

    def _arriving(self, cursor: Cursor, newline: str) -> Iterator[Line]:
        for count, record in enumerate(cursor.preview(self._signs, newline), 1):
            text, after = record.text(0).lstrip(BOM), record.spots.after(0)
            cells = {mark: cells_of(text, mark) for mark in self._marks}
            if self._marks != self._signs and not _is_spaced(cells):
                cells[SPACE] = [text.strip()]
            if any(map(any, cells.values())):
                yield Line(int(record.spots.lines[0]), after, text, cells)
            enough = MAX_COMMENTS if self.top == len(self.lines) else self.top + MAX_PREAMBLE
            if count >= enough or after[0] - cursor.offset > MAX_HEAD_BYTES:
                return

    def has(self, i: int) -> bool:
        """Wait for line `i`, and return whether it came."""
        while len(self.lines) <= i and (line := next(self._ahead, None)):
            self.lines.append(line)
        return i < len(self.lines)

    def _by_width(self, i: int) -> list[str]:
        return sorted(self._marks, key=lambda mark: -len(self.lines[i].cells[mark]))

    def first_row(self, width: int) -> tuple[str, list[str]]:
        """Return the delimiter and a row of data, for text without a header."""
        i = self.top
        while self.has(i):
            # Commas come last, so that 1,5;2,5 is two numbers.
            for mark in sorted(self._marks, key=lambda mark: mark == ","):
                row = self.lines[i].cells[mark]
                guess = len(row) > 1 and (mark in self._signs or has_data(row))
                if len(row) == width or (not width and guess):
                    return mark, row
            if not width:
                break
            i += 1
        _, mark, row, _ = self.alone(self.top)
        return mark, row

    def alone(self, at: int) -> Fit:
        """Take a line for the header, though no row fits it."""
        mark = max(reversed(self._signs), key=lambda mark: len(self.lines[at].cells[mark]))
        return Fit(at, mark, self.lines[at].cells[mark], [])

    def header(self, first: bool) -> Fit | None:
        """Return the topmost line that names a row and is no title, or else the `first` line."""
        doubtful: list[Fit] = []
        row = 1 if first else max(self.top, 1)
        while self.has(row):
            above = [0] if first else [*reversed(range(self.top)), *range(self.top, row)]
            fits = [fit for at in above for fit in self._fits(at, row)]
            # What may be a title gives way only to a header that has numbers under it.
            clear = self._target or all(fit.delimiter == SPACE for fit in doubtful)
            for fit in fits:
                if first or ((clear or has_data(fit.row)) and not self._may_be_title(fit)):
                    return fit
            doubtful += fits
            row += 1
        return min(doubtful, key=lambda fit: fit.delimiter == SPACE, default=None)

    def _fits(self, at: int, row: int) -> Iterator[Fit]:
        for mark in self._by_width(at):
            names, cells = self.lines[at].cells[mark], self.lines[row].cells[mark]
            if len(names) == 1:
                if mark == self._marks[0] and self._is_one_column(at, row):
                    yield Fit(at, mark, names, cells)
            elif not self._can_name(at, mark, cells):
                continue
            elif not any(names[len(cells) :]) and not any(cells[len(names) :]):
                yield Fit(at, mark, [*names, *[""] * len(cells)][: len(cells)], cells)
            elif len(cells) == len(names) + 1 and row == at + 1 and self._has_row_names(at, mark):
                yield Fit(at, mark, ["", *names], cells)

    def _is_one_column(self, at: int, row: int) -> bool:
        marks = self._signs
        single = all(len(self.lines[i].cells[mark]) == 1 for i in (at, row) for mark in marks)
        cell = self.lines[row].cells[marks[0]][0]
        return single and at >= self.top and bool(is_number(cell) or ISO.fullmatch(cell))

    def _can_name(self, at: int, mark: str, row: list[str]) -> bool:
        names = self.lines[at].cells[mark]
        if len(folded(names)) < min(2, len(names) - 1):
            return False
        if mark not in self._signs and not has_data(row):
            return False
        # Numbers right under a line of several cells are one of its rows, however ill they fit.
        if at > self.top and not self._is_set_apart(at - 1) and has_data(names):
            above, own = self.lines[at - 1].cells, self.lines[at].cells
            marks = {mark, *self._signs}
            if any(len(folded(above[each])) > 1 < len(own[each]) for each in marks):
                return self._target in folded(names)
        return True

    def _has_row_names(self, at: int, mark: str) -> bool:
        """R writes a name before each row, and none above it. Long rows are no proof of that."""
        if at < self.top:
            return False
        text = self.lines[at + 1].text
        if text.startswith('"1"'):
            return True
        rows = [self.lines[i].cells[mark] for i in range(at + 1, at + 4) if self.has(i)]
        names = [row[0] for row in rows]
        alike = len({len(row) for row in rows}) == 1 and has_data(rows[0])
        if not alike or len(set(names)) < max(2, len(rows)) or any(map(decimal_mark, names)):
            return False
        if mark != "," or text.startswith('"') or names == ["1", "2", "3"][: len(rows)]:
            return True
        # Or else the comma may be a part of 1,5 or of Paris, TX.
        return all(not is_number(row[0]) and looks_like_data(row[1]) for row in rows)

    def _may_be_title(self, fit: Fit) -> bool:
        """Whether a line that fits a row may yet be a title, with the header still to come."""
        line = self.lines[fit.at]
        own = line.cells[fit.delimiter]
        below = self.lines[max(fit.at + 1, self.top)].cells[fit.delimiter]
        names = folded(own)
        if self._target:
            return self._target not in names
        if fit.delimiter not in self._signs and not _mostly_data(fit.row):
            return True
        if len(names) == 1 < len(own) and not own[-1]:
            return True
        spans_columns = len(folded(below)) >= len(names) + 2
        worded = line.text.startswith("#") or any(map(_reads_as_prose, names))
        is_odd = self._is_set_apart(fit.at) or spans_columns or worded
        return is_odd and not (has_data(below) or are_units(below))

    def _is_set_apart(self, at: int) -> bool:
        return self.lines[at + 1].number > self.lines[at].after[1]


def cells_of(text: str, delimiter: str) -> list[str]:
    try:
        cells = [cell.strip() for cell in split(text, delimiter)] or [""]
    except csv.Error:
        return [text.strip()]
    return cells[1:] if delimiter == SPACE and cells[0] == "#" and cells[1:] else cells


def has_data(cells: list[str]) -> bool:
    return any(map(looks_like_data, cells))


def are_units(cells: list[str]) -> bool:
    filled = [cell for cell in cells if cell.strip("-")]
    units = sum(len(cell) < 20 and bool(_UNIT.fullmatch(cell)) for cell in filled)
    return 2 * units >= len(filled) > 0 and not has_data(cells)


def _mostly_data(cells: list[str]) -> bool:
    return 2 * sum(map(looks_like_data, cells)) > len(cells)


def _is_spaced(cells: dict[str, list[str]]) -> bool:
    """Whether spaces part a line's cells: nothing else does, or they are such as 1,5 and 2,5."""
    if all(len(row) == 1 for mark, row in cells.items() if mark != SPACE):
        return True
    return all(is_number(cell) and not cell.endswith(",") for cell in cells[SPACE])


def _reads_as_prose(name: str) -> bool:
    return has_data(name.split()) or ": " in name
