"""Sources in a row, as one stream of blocks."""

from collections.abc import Callable, Collection, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from math import inf

import numpy as np

from streamlearn._errors import DataError
from streamlearn._sources.block import Block
from streamlearn._sources.cells.advice import Advisor
from streamlearn._sources.cells.awaited import Awaited
from streamlearn._sources.cells.columns import Columns, Role
from streamlearn._sources.cells.interpret import Interpreter, Target
from streamlearn._sources.cells.schema import Schema
from streamlearn._sources.formats.opening import open_tables
from streamlearn._sources.formats.records import UNFINISHED
from streamlearn._sources.formats.request import Request
from streamlearn._sources.limits import trial_events
from streamlearn._sources.read_options import ReadOptions
from streamlearn._sources.table import Fault
from streamlearn._sources.transports import source as io

LEARNING = (Role.TARGET, Role.WEIGHT, Role.ID, Role.KEY)
MOST_CELLS, LEAST_BYTES = 8192, 1 << 16


class Reader:
    def __init__(
        self,
        read_options: ReadOptions,
        schema: Schema,
        target: Target,
        note: Callable[[str], None],
        strict: bool = False,
        known_columns: Sequence[str] | None = None,
        needed: Collection[Role] = LEARNING,
    ) -> None:
        """`known_columns` are the features of the saved model that reads on, if there is one."""
        self.read_options, self.schema = read_options, schema
        self.columns = Columns(schema, known_columns, needed, note)
        # With many keys, a larger block gives each model several events in a row.
        self._most_bytes = io.CHUNK_BYTES * (8 if schema.by else 1)
        self._reading = io.Reading(note, min(4 * LEAST_BYTES, self._most_bytes))
        self.stop = self._reading.stop
        self.bytes_read = 0
        self._events, self._trial = 0, inf
        self._note, self._strict = note, strict
        self._interpreter = Interpreter(schema, target, Advisor(note), known_columns is None)
        self._awaited = Awaited(schema if known_columns is None else Schema(), note)
        self._request = Request(read_options, self.columns, self._interpreter.numeric, note)

    def blocks(
        self, transports: Sequence[io.Transport], events: int = 0
    ) -> Generator[Block, None, None]:
        """Read each in turn, for a run that has had so many `events`. Raises `Stopped`."""
        self._events, self._trial = events, inf
        if not self._strict and any(transport.live for transport in transports):
            self._trial = trial_events(transports[-1].follow)
        if not self._strict and any(transport.holds_messages for transport in transports):
            self._trial = 0  # To stop at a message would be to stop there for ever.
        for transport in transports:
            with closing(transport.sources(self._reading)) as sources:
                for source in sources:
                    for block in self._read(source):
                        yield block
                        if transport.replayable and self.stop.is_set():
                            raise io.Stopped
        self._awaited.give_up()

    def _forgives(self, events: int) -> bool:
        """Whether a run is live and under way, so that a fault is the row's and not the setup's."""
        return events >= self._trial

    def _read(self, source: io.Source) -> Iterator[Block]:
        start, before = source.place, self.bytes_read
        source.forgiving = self._forgives(self._events)
        try:
            for table in open_tables(source, self._request):
                self.bytes_read = before + source.position
                offset, line = table.end
                self._fit_chunks(offset - source.place.offset, len(table.cells.cells))
                source.place = replace(
                    start, offset=offset, line=line, dialect=table.dialect, mark=source.mark(offset)
                )
                rule = self._request.rule(table.dialect)
                block = self._interpreter.block(source.name, table, rule, source.place)
                if self._awaited.names:
                    self._awaited.look(block.features.groups(self._awaited.names), len(block))
                yield from self._until_fatal(block)
                self._events += len(block)
                source.forgiving = self._forgives(self._events)
        except io.BadText as error:
            raise DataError(f"{source.name}: {error}") from None
        except io.CutOff:
            pass
        if source.place is start and source.position and not source.is_file and self.stop.is_set():
            size = f"{source.position:,}"
            self._note(f"{source.name} broke off before any event; its {size} bytes are unread")

    def _fit_chunks(self, size: int, cells: int) -> None:
        """Each distinct cell is several objects, so read less at a time where most are new."""
        if size >= LEAST_BYTES // 2:
            fitting = size * MOST_CELLS // max(1, cells)
            self._reading.chunk_bytes = min(max(fitting, LEAST_BYTES), self._most_bytes)

    def _until_fatal(self, block: Block) -> Iterator[Block]:
        for fault in block.faults:
            if fault.fatal or (self._strict and not self._was_cut_by_stop(fault)):
                count = int(np.searchsorted(block.spots.ends, fault.end))
                if not self._forgives(self._events + count):
                    if count:
                        yield block.split(count)[0]
                    raise DataError(fault.describe(block.source))
                if fault.row is None and fault.column is None:  # Nothing is lost by it.
                    self._note(f"{block.source}, line {fault.line}: the columns change order")
                    block = replace(block, faults=[f for f in block.faults if f is not fault])
        yield block

    def _was_cut_by_stop(self, fault: Fault) -> bool:
        return fault.reason == UNFINISHED and self.stop.is_set()
