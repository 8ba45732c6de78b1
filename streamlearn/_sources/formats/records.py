"""Cuts UTF-8 chunks into whole records, and keeps count of offsets and lines."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from streamlearn._arrays import Indices
from streamlearn._errors import DataError
from streamlearn._sources.formats.scan import Kind, Scanner
from streamlearn._sources.limits import MAX_QUOTED_LINES, MAX_RECORD_BYTES
from streamlearn._sources.table import Cells, Fault, Spots, Table
from streamlearn._sources.transports.source import BadText

BOM = "\ufeff"


@dataclass(frozen=True)
class Records:
    data: bytes
    bounds: Indices  # Record i is data[bounds[i]:bounds[i + 1]].
    fields: Indices
    kinds: Indices
    spots: Spots

    def __len__(self) -> int:
        return len(self.kinds)

    def text(self, i: int) -> str:
        return self.data[self.bounds[i] : self.bounds[i + 1]].decode()

    def skip(self, i: int, reason: str) -> Fault:
        return self.spots.fault(i, reason, row=self.text(i))

    def table(self, cells: Cells, kept: Indices, faults: list[Fault]) -> Table:
        """Return the table whose rows are the `kept` records."""
        spots = self.spots
        return Table(cells, spots[kept], lambda row: self.text(kept[row]), spots.after(-1), faults)


class Cursor:
    """A place in a text, with the bytes that have arrived beyond it."""

    def __init__(self, name: str, chunks: Iterator[bytes], offset: int, line: int) -> None:
        self.name, self.offset, self.line = name, offset, line
        self._chunks = chunks
        self._data, self._start, self._ended = b"", 0, False

    def search(self, pattern: bytes) -> re.Match[bytes] | None:
        """Find a pattern ahead, waiting only until it is there."""
        while (
            not (found := re.compile(pattern).search(self._data, self._start)) and not self._ended
        ):
            self._pull(0, self.line)
        return found

    def preview(self, delimiters: str, newline: str) -> Iterator[Records]:
        """Yield the records ahead, one at a time and not the blank ones, without moving."""
        scanner, offset, line = _scanner(delimiters, newline, []), self.offset, self.line
        while records := self._next(scanner, offset, line, 1):
            offset, line = records.spots.after(-1)
            if records.kinds[0] != Kind.BLANK:
                yield records
            elif offset - self.offset > 4 * MAX_RECORD_BYTES:
                raise DataError(
                    f"{self.name}, line {line}: still no data after so many empty lines"
                )

    def batches(
        self, delimiter: str, newline: str, names: list[str], most: int
    ) -> Iterator[Records]:
        scanner = _scanner(delimiter, newline, names)
        while records := self._next(scanner, self.offset, self.line, most):
            self.move(*records.spots.after(-1))
            yield records

    def move(self, offset: int, line: int) -> None:
        self._start += offset - self.offset
        self.offset, self.line = offset, line

    def _next(self, scanner: Scanner, offset: int, line: int, most: int) -> Records | None:
        while True:
            start = self._start + offset - self.offset
            found = scanner.scan(self._data, start, self._ended, most)
            if len(found):
                ends, lines, fields, kinds = found.T
                next_lines = line + np.cumsum(lines)
                spots = Spots(next_lines - lines, ends + (offset - start), next_lines)
                return Records(self._data, np.append(start, ends), fields, kinds, spots)
            if self._ended and start == len(self._data):
                return None
            self._pull(offset - self.offset, line)

    def _pull(self, ahead: int, line: int) -> None:
        """Wait for more of the record that starts `ahead` bytes from here, on `line`."""
        unfinished = self._start + ahead
        if len(self._data) - unfinished > MAX_RECORD_BYTES:
            raise DataError(
                f"{self.name}, line {line}: this record is past the limit of "
                f"{MAX_RECORD_BYTES >> 20} MiB"
            )
        try:
            self._data, self._start = self._data[self._start :] + next(self._chunks), 0
        except StopIteration:
            self._ended = True
        except BadText as error:
            line += self._data.count(b"\n", unfinished)
            raise DataError(f"{self.name}, line {line}: {error}") from None


def _scanner(delimiters: str, newline: str, names: list[str]) -> Scanner:
    return Scanner(delimiters.encode(), newline.encode(), names, MAX_RECORD_BYTES, MAX_QUOTED_LINES)
