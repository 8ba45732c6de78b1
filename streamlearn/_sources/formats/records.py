"""Splits UTF-8 chunks into whole records, and keeps count of offsets and lines."""

import re
import time
from collections.abc import Iterator
from dataclasses import field

import numpy as np

from streamlearn._arrays import Indices
from streamlearn._errors import DataError
from streamlearn._sources.formats._parsers import RecordKind, Scanner
from streamlearn._sources.formats.dialect import Dialect
from streamlearn._sources.limits import MAX_QUOTED_LINES, MAX_RECORD_BYTES
from streamlearn._sources.table import Fault, Locations, RawCells, RawTable
from streamlearn._sources.transports.source import BadText, CutOff, Source, not_text
from streamlearn._startup import frozen_dataclass

QUOTE_SECONDS = 2  # How long an open quote may hold back the rows behind it, on a live source.
TOO_LONG = f"this record is past the limit of {MAX_RECORD_BYTES >> 20} MiB"
UNFINISHED = "the input broke off in the middle of this line"


@frozen_dataclass
class Records:
    data: bytes
    bounds: Indices  # Record i is data[bounds[i]:bounds[i + 1]].
    fields: Indices
    kinds: Indices
    locations: Locations
    # The records that these reject are marked as blank.
    faults: list[Fault] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.kinds)

    def text(self, i: int) -> str:
        return self.data[self.bounds[i] : self.bounds[i + 1]].decode(errors="surrogateescape")

    def skip(self, i: int, reason: str, fatal: bool = False) -> Fault:
        return self.locations.fault(i, reason, row=self.text(i), fatal=fatal)

    def reject(self, i: int, reason: str, fatal: bool = False) -> None:
        self.kinds[i] = RecordKind.BLANK
        self.faults.append(self.skip(i, reason, fatal))

    def part(self, start: int, stop: int) -> "Records":
        locations, bounds = self.locations[start:stop], self.bounds[start : stop + 1]
        faults = [
            fault for fault in self.faults if locations.ends[0] <= fault.end <= locations.ends[-1]
        ]
        fields, kinds = self.fields[start:stop], self.kinds[start:stop]
        return Records(self.data, bounds, fields, kinds, locations, faults)

    def table(
        self, cells: RawCells, kept: Indices, faults: list[Fault], dialect: Dialect | None = None
    ) -> RawTable:
        """Return the table whose rows are the `kept` records."""
        locations = self.locations if len(kept) == len(self) else self.locations[kept]
        end, faults = self.locations.after(-1), faults + self.faults
        return RawTable(cells, locations, lambda row: self.text(kept[row]), end, faults, dialect)


class _Splitter:
    def __init__(self, delimiters: str, newline: str, names: list[str], source: Source) -> None:
        self.newline, self._width = newline.encode(), len(names)
        # A message is one line, so a quote that it leaves open cannot close in the next.
        limits = MAX_RECORD_BYTES, 1 if source.holds_messages else MAX_QUOTED_LINES
        self.scan = Scanner(delimiters.encode(), self.newline, names, *limits).scan

    def give_up_quote(self, data: bytes, start: int) -> Indices:
        """Return the line at `start` as a bad record, if a later line would then be a valid row."""
        lines = data[: data.rfind(self.newline) + 1]
        found = self.scan(lines, start, True, MAX_QUOTED_LINES)
        _, _, fields, kinds = found[1:].T
        rows = (kinds <= RecordKind.LOOSE) & ((fields == self._width) | (self._width == 0))
        return found[: int(rows.any())]


class Cursor:
    """A position in a source's text, and the bytes that have arrived beyond it."""

    def __init__(self, source: Source, chunks: Iterator[bytes], encoding: str) -> None:
        self.name, self.offset, self.line = (
            source.name,
            source.position.offset,
            source.position.line,
        )
        self.source, self._chunks, self._encoding = source, chunks, encoding
        # Whether the text is read from its beginning, and does not continue a rotated file.
        self.at_start = self.line == 1 and not source.is_rotated
        self._data, self._start = b"", 0
        self._is_ascii = self._idle = self._ended = self._cut_off = False
        self._open_quote = (
            -1,
            0.0,
        )  # The offset of a record with an open quote, and when it was met.

    def search(self, pattern: bytes) -> re.Match[bytes] | None:
        """Find a pattern within a record's length from here, waiting only until it is there."""
        while not (found := re.compile(pattern).search(self._data, self._start)):
            if self._ended or len(self._data) - self._start > MAX_RECORD_BYTES:
                break
            self._read_chunk()
        return found

    def read_all(self, limit: int) -> bytearray | None:
        """Return all the remaining bytes, or None as soon as they are more than `limit`."""
        data = bytearray(self._data[self._start :])
        for chunk in self._chunks:
            data += chunk
            if len(data) > limit:
                return None
        return data

    def has_line_at(self, offset: int, newline: str) -> bool:
        """Whether a whole line has already arrived after this offset."""
        return self._data.find(newline.encode(), self._index(offset)) >= 0

    def newline(self) -> str:
        """Return the character that ends the next line."""
        ending = self.search(rb"\n|\r[^\r\n]")
        return "\r" if ending and ending[0] != b"\n" else "\n"

    def preview(self, delimiters: str, newline: str) -> Iterator[Records]:
        """Yield the records ahead, one at a time and not the blank ones, without moving."""
        splitter = _Splitter(delimiters, newline, [], self.source)
        offset, line = self.offset, self.line
        tolerant = False  # The first record may be the header, and nothing can be read without it.
        while records := self._next(splitter, offset, line, 1):
            offset, line = records.locations.after(-1)
            if records.kinds[0] != RecordKind.BLANK:
                tolerant = self.source.tolerant
                yield records
            elif records.faults and records.faults[0].fatal and not tolerant:
                raise DataError(records.faults[0].describe(self.name))
            elif offset - self.offset > 4 * MAX_RECORD_BYTES:
                raise self._error(line, "still no data after so many empty lines")
        if self._index(offset) < len(self._data) and not tolerant:
            raise self._error(line, TOO_LONG)

    def batches(
        self, delimiter: str, newline: str, names: list[str], most: int
    ) -> Iterator[Records]:
        splitter = _Splitter(delimiter, newline, names, self.source)
        while self._start < len(self._data) or not self._ended:
            if records := self._next(splitter, self.offset, self.line, most):
                self.move(*records.locations.after(-1))
                yield records
            elif self._start < len(self._data):
                yield self._skip_long_line(splitter.newline)
        if self._cut_off:
            raise CutOff

    def move(self, offset: int, line: int) -> None:
        self._start = self._index(offset)
        self.offset, self.line = offset, line

    def _index(self, offset: int) -> int:
        return self._start + offset - self.offset

    def _next(self, splitter: _Splitter, offset: int, line: int, most: int) -> Records | None:
        """Wait for records. Return None at the end of the text, or at a line that is too long."""
        while True:
            start = self._index(offset)
            if start == len(self._data) and not self._ended:
                self._read_chunk()
                continue
            found = splitter.scan(self._data, start, self._ended, most)
            if not len(found) and self._has_waited(offset, splitter.newline):
                found = splitter.give_up_quote(self._data, start)
            if len(found):
                ends, lines, fields, kinds = found.T
                next_lines = line + lines.cumsum()
                locations = Locations(next_lines - lines, ends + (offset - start), next_lines)
                bounds = np.concatenate(([start], ends))
                records = Records(self._data, bounds, fields, kinds, locations)
                self._check(records, splitter.newline)
                return records
            if self._ended or len(self._data) - start > MAX_RECORD_BYTES:
                return None
            self._read_chunk()

    def _has_waited(self, offset: int, newline: bytes) -> bool:
        """Whether all that was written has arrived, and this record's quote has long been open."""
        if self._open_quote[0] != offset and self._data.find(newline, self._index(offset)) >= 0:
            self._open_quote = offset, time.monotonic()
        held, since = self._open_quote
        return self._idle and held == offset and time.monotonic() - since > QUOTE_SECONDS

    def _check(self, records: Records, newline: bytes) -> None:
        data, bounds, last = self._data, records.bounds, len(records) - 1
        unfinished = self._cut_off and data[bounds[-1] - 1] != newline[0]
        if unfinished and records.kinds[last] != RecordKind.BLANK:
            records.reject(last, UNFINISHED)
        if not (self._is_ascii or _is_utf8(data[bounds[0] : bounds[-1]])):
            for i in np.flatnonzero(records.kinds != RecordKind.BLANK).tolist():
                if not _is_utf8(data[bounds[i] : bounds[i + 1]]):
                    records.reject(i, not_text(self._encoding), fatal=True)

    def _skip_long_line(self, newline: bytes) -> Records:
        """Discard a line as it arrives, and return a short record that stands for it."""
        line, began = self.line, self.offset
        if not self.source.tolerant:
            raise self._error(line, TOO_LONG)
        beginning = self._data[self._start : self._start + 200].decode(errors="replace")
        self.source.control.warn(f"{self.name}, line {line}: {TOO_LONG}; passing over it")
        while not (end := self._data.find(newline, self._start) + 1) and not self._ended:
            self.move(self.offset + len(self._data) - self._start, line)
            self._read_chunk()
        self.move(self.offset + (end or len(self._data)) - self._start, line + 1)
        stub = f"{beginning} [the first of {self.offset - began:,} bytes]".encode()
        locations = Locations(np.array([line]), np.array([self.offset]), np.array([line + 1]))
        records = Records(stub, np.array([0, len(stub)]), np.array([0]), np.array([0]), locations)
        records.reject(0, TOO_LONG)
        return records

    def _read_chunk(self) -> None:
        try:
            chunk = next(self._chunks)
        except (StopIteration, CutOff) as ending:
            self._ended, self._cut_off = True, isinstance(ending, CutOff)
        except BadText as error:
            raise self._error(self.line + self._data.count(b"\n", self._start), error) from None
        else:
            rest, self._start, self._idle = self._data[self._start :], 0, not chunk
            self._data = b"".join((rest, chunk)) if rest else chunk  # `+` would hold the GIL.
            self._is_ascii = self._data.isascii()

    def _error(self, line: int, reason: object) -> DataError:
        return DataError(f"{self.name}, line {line}: {reason}")


def _is_utf8(data: bytes) -> bool:
    try:
        return data.isascii() or bool(data.decode())
    except UnicodeDecodeError:
        return False
