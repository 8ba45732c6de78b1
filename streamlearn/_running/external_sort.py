"""Sorts events by a key in bounded memory. With random keys, that is a uniform shuffle.

A full buffer is sorted and written to a temporary file as a run of pages. To merge the runs, their
pages are read in order of their first keys, and an event is given out once no unread page can hold
an earlier one. Equal keys keep the input's order, so the result does not depend on any size here.
"""

import pickle
import tempfile
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from typing import IO, NamedTuple

import numpy as np

from streamlearn._arrays import Indices
from streamlearn._running.event_table import FEATURES, NUMBER, SORT_KEY, EventTable

BUFFER_BYTES = 64 << 20
PAGE_BYTES = 1 << 20
MAX_RUNS = 64  # A merge holds up to a page of each, so more are first merged into one.


class Page(NamedTuple):
    first_key: float
    first_number: float
    offset: int


class Buffer:
    def __init__(self) -> None:
        self.tables: list[EventTable] = []
        self._columns: set[str] = set()
        self._events = self._other_bytes = 0

    def add(self, table: EventTable) -> None:
        self.tables.append(table)
        self._columns.update(table.columns)
        self._events += len(table)
        self._other_bytes += table.nbytes - table.numbers.nbytes

    @property
    def is_full(self) -> bool:
        """Concatenating gives each event every column, which may take more than its parts do."""
        return 8 * self._events * (FEATURES + len(self._columns)) + self._other_bytes > BUFFER_BYTES


class ExternalSort:
    def __init__(self) -> None:
        self.events = 0
        self._buffer = Buffer()
        self._pages: list[Page] = []
        self._runs = 0
        self._closing = ExitStack()
        self._writer = ThreadPoolExecutor(1)  # It writes one buffer while the next is filled.
        self._writing: Future[None] | None = None

    def add(self, table: EventTable) -> None:
        self.events += len(table)
        self._buffer.add(table)
        if self._buffer.is_full:
            self._spill()

    def __iter__(self) -> Iterator[EventTable]:
        """Yield the events in order. Once all have been added, this may be done many times."""
        if self._writing is None:
            return _paged(*_sorted(self._buffer.tables))
        if self._buffer.tables:
            self._spill()
        self._writing.result()
        return self._merge(self._file, self._pages)

    def close(self) -> None:
        self._writer.shutdown()
        self._closing.close()

    def _spill(self) -> None:
        if self._writing:
            self._writing.result()
        self._writing = self._writer.submit(self._write_buffer, self._buffer)
        self._buffer = Buffer()

    def _write_buffer(self, buffer: Buffer) -> None:
        table, order = _sorted(buffer.tables)
        buffer.tables.clear()
        if not self._runs:
            self._file = self._closing.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        self._write_run(_paged(table, order))
        if self._runs == MAX_RUNS:
            with self._file as old:
                merged = self._merge(old, self._pages)
                self._file = self._closing.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
                self._pages, self._runs = [], 0
                self._write_run(merged)

    def _write_run(self, tables: Iterable[EventTable]) -> None:
        self._runs += 1
        try:
            for table in tables:
                key, number = table.numbers[0, [SORT_KEY, NUMBER]].tolist()
                self._pages.append(Page(key, number, self._file.tell()))
                pickle.dump(table, self._file, pickle.HIGHEST_PROTOCOL)
            self._file.flush()
        except OSError as error:
            folder = f"the temporary folder {tempfile.gettempdir()} (TMPDIR)"
            raise OSError(error.errno, error.strerror, folder) from None

    @staticmethod
    def _merge(file: IO[bytes], pages: list[Page]) -> Iterator[EventTable]:
        buffer, carried = Buffer(), list[EventTable]()
        for page in sorted(pages):
            if buffer.is_full:
                table, order = _sorted([*carried, *buffer.tables])
                keys, numbers = table.numbers[:, SORT_KEY], table.numbers[:, NUMBER]
                is_tied = (keys == page.first_key) & (numbers < page.first_number)
                ready = np.count_nonzero((keys < page.first_key) | is_tied)
                buffer, carried = Buffer(), [table.take(order[ready:])]
                yield from _paged(table, order[:ready])
            file.seek(page.offset)
            buffer.add(pickle.load(file))  # The file is this process's own, and has no name.
        yield from _paged(*_sorted([*carried, *buffer.tables]))


def _sorted(tables: list[EventTable]) -> tuple[EventTable, Indices]:
    table = EventTable.concatenated(tables)
    keys = table.numbers[:, SORT_KEY].copy()
    order = np.argsort(keys)  # It is much faster than a stable sort, and random keys have no ties.
    if (keys[order[1:]] == keys[order[:-1]]).any():
        order = np.lexsort((table.numbers[:, NUMBER], keys))
    return table, order


def _paged(table: EventTable, order: Indices) -> Iterator[EventTable]:
    events = max(1, PAGE_BYTES * len(table) // table.nbytes)
    for start in range(0, len(order), events):
        yield table.take(order[start : start + events])
