"""Looks ahead at the first records of delimited text, to find which of them is the header.

It waits for another record only while those so far leave that undecided.
"""

import csv
from collections.abc import Iterator
from typing import NamedTuple

from streamlearn._sources.cells.missing import MISSING
from streamlearn._sources.cells.numbers import decimal_mark, is_number
from streamlearn._sources.cells.rule import looks_like_data
from streamlearn._sources.cells.times import ISO
from streamlearn._sources.formats.dialect import BOM, folded, split
from streamlearn._sources.formats.records import Cursor
from streamlearn._sources.limits import MAX_COMMENTS, MAX_HEAD_BYTES, MAX_PREAMBLE
from streamlearn._startup import lazy_pattern

DELIMITERS = "\t;|,"  # A tie goes to the first, since commas also turn up in numbers and text.
SPACE = " "  # The delimiter of last resort.

_UNIT = lazy_pattern(
    r"\[.*\]|\(.*\)|.{0,3}[°%²³µ$€£¥].{0,6}|USD|EUR|GBP|(?i:[ymd]{2,4}[-/.][ymd]{2}.*)|"
    r"\w{1,4}/(s2?|h|m2|m3|[lL]|kg|min|day)|deg ?[CF]?|"
    r"[kMG]?(Wh|Hz|Pa|VA)|[kMGm][WVAJN]|[kmc]m|[km]g|m[lLs]|hPa|m?bar|psi|pp[mb]|rpm|dB|sec|mph"
)


class PreviewLine(NamedTuple):
    number: int
    after: tuple[int, int]  # The offset and the line that follow it.
    text: str
    cells: dict[str, list[str]]  # Its cells, for each possible delimiter.


class HeaderCandidate(NamedTuple):
    """A possible header, and the first row that fits it."""

    at: int
    delimiter: str
    names: list[str]
    row: list[str]


class Preview:
    """The lines read so far. `delimiter` and `target` are the user's options, if given."""

    def __init__(self, cursor: Cursor, newline: str, delimiter: str | None, target: str | None):
        self._delimiters = delimiter or DELIMITERS + SPACE
        # The same without the space, unless the user chose it.
        self._explicit = delimiter or DELIMITERS
        self._target = (target or "").strip().casefold()
        self._cursor, self._newline = cursor, newline
        self._ahead = self._read_lines(cursor, newline)
        self.lines: list[PreviewLine] = []
        self.top = 0  # The first line that is no comment.
        while self.has(self.top) and self.lines[self.top].text.startswith("#"):
            self.top += 1
        if self.top == len(self.lines):
            self.top = 0

    def _read_lines(self, cursor: Cursor, newline: str) -> Iterator[PreviewLine]:
        for count, record in enumerate(cursor.preview(self._explicit, newline), 1):
            text, after = record.text(0).lstrip(BOM), record.locations.after(0)
            cells = {delimiter: cells_of(text, delimiter) for delimiter in self._delimiters}
            if self._delimiters != self._explicit and not _is_spaced(cells):
                cells[SPACE] = [text.strip()]
            if any(map(any, cells.values())):
                yield PreviewLine(int(record.locations.lines[0]), after, text, cells)
            enough = MAX_COMMENTS if self.top == len(self.lines) else self.top + MAX_PREAMBLE
            if count >= enough or after[0] - cursor.offset > MAX_HEAD_BYTES:
                return

    def has(self, i: int) -> bool:
        """Wait for line `i`, and return whether it came."""
        while len(self.lines) <= i and (line := next(self._ahead, None)):
            self.lines.append(line)
        return i < len(self.lines)

    def has_arrived(self, i: int) -> bool:
        """Return whether line `i` is there, without waiting for it."""
        while len(self.lines) <= i:
            is_there = self._cursor.has_line_at(self.lines[-1].after[0], self._newline)
            if not (is_there and self.has(len(self.lines))):
                return False
        return True

    def _by_width(self, i: int) -> list[str]:
        return sorted(self._delimiters, key=lambda delimiter: -len(self.lines[i].cells[delimiter]))

    def first_row(self, width: int) -> tuple[str, list[str]]:
        """Return the delimiter and a row of data, for text without a header."""
        i = self.top
        while self.has(i):
            # Commas come last, so that 1,5;2,5 is two numbers.
            for delimiter in sorted(self._delimiters, key=lambda delimiter: delimiter == ","):
                row = self.lines[i].cells[delimiter]
                guess = len(row) > 1 and (delimiter in self._explicit or has_data(row))
                if len(row) == width or (not width and guess):
                    return delimiter, row
            if not width:
                break
            i += 1
        _, delimiter, row, _ = self.without_row(self.top)
        return delimiter, row

    def without_row(self, at: int) -> HeaderCandidate:
        """Take a line as the header, although no row fits it."""
        delimiter = max(
            reversed(self._explicit), key=lambda delimiter: len(self.lines[at].cells[delimiter])
        )
        return HeaderCandidate(at, delimiter, self.lines[at].cells[delimiter], [])

    def header(self, first: bool) -> HeaderCandidate | None:
        """Return the topmost line that fits a row and is not a title. With `first`, try only line
        0.
        """
        possible_titles: list[HeaderCandidate] = []
        row = 1 if first else max(self.top, 1)
        while self.has(row):
            above = [0] if first else [*reversed(range(self.top)), *range(self.top, row)]
            candidates = [candidate for at in above for candidate in self._candidates(at, row)]
            # A possible title is passed over only for a header that has numbers under it.
            clear = self._target or all(
                candidate.delimiter == SPACE for candidate in possible_titles
            )
            for candidate in candidates:
                if first or (
                    (clear or has_data(candidate.row)) and not self._may_be_title(candidate)
                ):
                    return candidate
            possible_titles += candidates
            row += 1
        return min(
            possible_titles, key=lambda candidate: candidate.delimiter == SPACE, default=None
        )

    def _candidates(self, at: int, row: int) -> Iterator[HeaderCandidate]:
        for delimiter in self._by_width(at):
            names, cells = self.lines[at].cells[delimiter], self.lines[row].cells[delimiter]
            if len(names) == 1:
                if delimiter == self._delimiters[0] and self._is_one_column(at, row):
                    yield HeaderCandidate(at, delimiter, names, cells)
            elif not self._can_name(at, delimiter, cells):
                continue
            elif not any(names[len(cells) :]) and not any(cells[len(names) :]):
                yield HeaderCandidate(
                    at, delimiter, [*names, *[""] * len(cells)][: len(cells)], cells
                )
            elif (
                len(cells) == len(names) + 1
                and row == at + 1
                and self._has_row_names(at, delimiter)
            ):
                yield HeaderCandidate(at, delimiter, ["", *names], cells)

    def _is_one_column(self, at: int, row: int) -> bool:
        delimiters = self._explicit
        single = all(
            len(self.lines[i].cells[delimiter]) == 1 for i in (at, row) for delimiter in delimiters
        )
        cell = self.lines[row].cells[delimiters[0]][0]
        return single and at >= self.top and bool(is_number(cell) or ISO.fullmatch(cell))

    def _can_name(self, at: int, delimiter: str, row: list[str]) -> bool:
        names = self.lines[at].cells[delimiter]
        if len(folded(names)) < min(2, len(names) - 1):
            return False
        if delimiter not in self._explicit and not has_data(row):
            return False
        # Numbers directly under a line of several cells are its data, even if they fit badly.
        if at > self.top and not self._is_set_apart(at - 1) and has_data(names):
            above, own = self.lines[at - 1].cells, self.lines[at].cells
            delimiters = {delimiter, *self._explicit}
            if any(len(folded(above[each])) > 1 < len(own[each]) for each in delimiters):
                return self._target in folded(names)
        return True

    def _has_row_names(self, at: int, delimiter: str) -> bool:
        """Whether rows start with a name that the header omits, as R writes them."""
        if at < self.top:
            return False
        text = self.lines[at + 1].text
        if text.startswith('"1"'):
            return True
        rows = [self.lines[i].cells[delimiter] for i in range(at + 1, at + 4) if self.has(i)]
        names = [row[0] for row in rows]
        alike = len({len(row) for row in rows}) == 1 and has_data(rows[0])
        if not alike or len(set(names)) < max(2, len(rows)) or any(map(decimal_mark, names)):
            return False
        if delimiter != "," or text.startswith('"') or names == ["1", "2", "3"][: len(rows)]:
            return True
        # Or else the comma may be a part of 1,5 or of Paris, TX.
        return all(not is_number(row[0]) and looks_like_data(row[1]) for row in rows)

    def _may_be_title(self, candidate: HeaderCandidate) -> bool:
        """Whether a line that fits a row may still be a title, with the header further down."""
        line = self.lines[candidate.at]
        own = line.cells[candidate.delimiter]
        below = self.lines[max(candidate.at + 1, self.top)].cells[candidate.delimiter]
        names = folded(own)
        if self._target:
            return self._target not in names
        if candidate.delimiter not in self._explicit and not _mostly_data(candidate.row):
            return True
        if len(names) == 1 < len(own) and not own[-1]:
            return True
        spans_columns = len(folded(below)) >= len(names) + 2
        worded = line.text.startswith("#") or any(map(_reads_as_prose, names))
        is_odd = self._is_set_apart(candidate.at) or spans_columns or worded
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


def is_word(cell: str) -> bool:
    return cell.casefold() not in MISSING and not looks_like_data(cell)


def extent(cells: list[str]) -> int:
    """Return the number of cells up to the last that is filled."""
    return max((i + 1 for i, cell in enumerate(cells) if cell), default=0)


def are_units(cells: list[str]) -> bool:
    filled = [cell for cell in cells if cell.strip("-")]
    units = sum(len(cell) < 20 and bool(_UNIT.fullmatch(cell)) for cell in filled)
    return 2 * units >= len(filled) and any(cells) and not has_data(cells)


def _mostly_data(cells: list[str]) -> bool:
    return 2 * sum(map(looks_like_data, cells)) > len(cells)


def _is_spaced(cells: dict[str, list[str]]) -> bool:
    """Whether spaces delimit a line: nothing else does, or its cells are like 1,5 and 2,5."""
    if all(len(row) == 1 for delimiter, row in cells.items() if delimiter != SPACE):
        return True
    return all(is_number(cell) and not cell.endswith(",") for cell in cells[SPACE])


def _reads_as_prose(name: str) -> bool:
    return has_data(name.split()) or ": " in name
