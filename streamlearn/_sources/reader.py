"""Reads sources, in turn or at once, as one stream of blocks."""

import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from math import inf

import numpy as np

from streamlearn._errors import DataError
from streamlearn._sources.block import Block
from streamlearn._sources.block_builder import BlockBuilder, TargetType
from streamlearn._sources.cells.absent_columns import AbsentColumnWarner
from streamlearn._sources.cells.column_warnings import ColumnWarner
from streamlearn._sources.cells.columns import ColumnResolver, Role
from streamlearn._sources.cells.schema import Schema
from streamlearn._sources.formats.context import FormatContext
from streamlearn._sources.formats.opening import open_tables
from streamlearn._sources.formats.records import UNFINISHED
from streamlearn._sources.limits import MAX_MERGED, startup_events
from streamlearn._sources.merge import merged
from streamlearn._sources.read_options import ReadOptions
from streamlearn._sources.table import Fault
from streamlearn._sources.totals import Totals
from streamlearn._sources.transports import source as io
from streamlearn._sources.transports.positions import Position
from streamlearn._startup import frozen_dataclass

LEARNING_ROLES = (Role.TARGET, Role.WEIGHT, Role.ID, Role.KEY)
DISTINCT_CELLS_PER_CHUNK, MIN_CHUNK_BYTES = 8192, 1 << 16


@frozen_dataclass
class Merging:
    """What a run needs of several sources. Followed sources are read at once in any case."""

    by_time: bool = False  # If the schema has a time.
    joins_labels: bool = False  # A source may then have only events, or only labels.
    labels_first: bool = False  # Without times, labels are to be read before their windows close.


class Reader:
    def __init__(
        self,
        read_options: ReadOptions,
        schema: Schema,
        target: TargetType,
        note: Callable[[str], None],
        strict: bool = False,
        known_columns: Sequence[str] | None = None,
        needed: Collection[Role] = LEARNING_ROLES,
        keeps_empty_rows: bool = False,
    ) -> None:
        """`known_columns` are the feature columns of the saved model, if one is being used."""
        self.read_options, self.schema = read_options, schema
        self.columns = ColumnResolver(schema, known_columns, needed, note)
        # With many keys, a larger block gives each model several events in a row.
        self._max_chunk_bytes = io.CHUNK_BYTES * (8 if schema.by else 1)
        self._control = io.ReadControl(note, min(4 * MIN_CHUNK_BYTES, self._max_chunk_bytes))
        self.stop = self._control.stop
        self.bytes_read = 0
        self.merging = Merging()
        self._building = threading.Lock()
        self._events, self._startup_events = 0, inf
        self._note, self._strict = note, strict
        self._warner = ColumnWarner(note)
        self._builder = BlockBuilder(schema, target, self._warner, known_columns is None)
        self._absent = AbsentColumnWarner(schema if known_columns is None else Schema(), note)
        self._context = FormatContext(
            read_options, self.columns, self._builder.numeric, note, keeps_empty_rows
        )

    def blocks(
        self, transports: Sequence[io.Transport], events: int = 0
    ) -> Generator[Block, None, None]:
        """Read each transport in turn, for a run that has had `events` events. Raises `Stopped`."""
        self._events, self._startup_events = events, inf
        if not self._strict and any(transport.live for transport in transports):
            self._startup_events = startup_events(transports[-1].follow)
        if not self._strict and any(transport.holds_messages for transport in transports):
            # A bad message cannot be edited, so stopping at it would block every rerun.
            self._startup_events = 0
        merging, columns = self.merging, self.columns
        by_time = merging.by_time and bool(self.schema.time)
        is_followed = any(transport.follow for transport in transports[:-1])
        together = transports[-MAX_MERGED:]
        if len(transports) < 2 or not (by_time or is_followed or merging.labels_first):
            together = []
        if merging.joins_labels and self.schema.target and len(transports) > 1:
            columns.joins_labels, columns.awaited = True, {each.name for each in transports}
        for transport in transports[: len(transports) - len(together)]:
            yield from self._read_transport(transport, self._control)
        if together:
            controls = [replace(self._control, replayable=each.replayable) for each in together]
            sources = zip(map(self._read_transport, together, controls), controls, strict=True)
            yield from merged([*sources], by_time, merging.labels_first)
        self._absent.warn()

    def _read_transport(
        self, transport: io.Transport, control: io.ReadControl
    ) -> Generator[Block, None, None]:
        with closing(transport.sources(control)) as sources:
            for source in sources:
                for block in self._read(source):
                    yield block
                    if transport.replayable and self.stop.is_set():
                        raise io.Stopped

    def _find_event_columns(self, block: Block) -> None:
        """Where no header shows which columns events have, take those of a source's first row."""
        if len(block) and not block.is_labelled[0] and block.features.listing is None:
            block.features.count_filled(block.rows[:1], filled := defaultdict[str, int](int))
            self.columns.known = sorted(filled)

    def _is_tolerant(self, events: int) -> bool:
        """Whether the run is live and past its start-up, so that fatal faults only skip rows."""
        return events >= self._startup_events

    def _read(self, source: io.Source) -> Iterator[Block]:
        start = source.position
        source.tolerant = self._is_tolerant(self._events)
        # The sums need every row, and a source that is followed has no last one.
        is_partial = start.offset or source.follow or source.holds_messages
        totals = None if is_partial else Totals(self._warner.warn_of_total)
        blocks = self._blocks_of(source, totals)
        for block in totals.filtered(blocks) if totals else blocks:
            if self._absent.names:
                with self._building:
                    self._absent.observe(block.features.groups(self._absent.names), len(block))
            if self.columns.joins_labels and not self.columns.known:
                self._find_event_columns(block)
            yield from self._until_fatal(block)
            self._events += len(block)
            source.tolerant = self._is_tolerant(self._events)
        is_lost = source.position is start and source.bytes_read and not source.is_file
        if is_lost and self.stop.is_set():
            size = f"{source.bytes_read:,}"
            self._note(f"{source.name} broke off before any event; its {size} bytes are unread")

    def _blocks_of(self, source: io.Source, totals: Totals | None) -> Iterator[Block]:
        counted, dialect, rule = 0, None, None
        try:
            for table in open_tables(source, self._context):
                self.bytes_read += source.bytes_read - counted
                counted = source.bytes_read
                offset, line = table.end
                size = offset - source.position.offset
                self._tune_chunk_size(source.control, size, len(table.cells.cells))
                key, locator = source.position.key, source.locator(offset)
                source.position = Position(key, offset, line, table.dialect, locator)
                if rule is None or table.dialect is not dialect:
                    dialect, rule = table.dialect, self._context.rule(table.dialect)
                with self._building:
                    block = self._builder.block(source.name, table, rule, source.position, totals)
                yield block
        except io.BadText as error:
            raise DataError(f"{source.name}: {error}") from None
        except io.CutOff:
            pass

    def _tune_chunk_size(self, control: io.ReadControl, size: int, cells: int) -> None:
        """Read less at a time when most cells are distinct, since each costs several objects."""
        if size >= MIN_CHUNK_BYTES // 2:
            fitting = size * DISTINCT_CELLS_PER_CHUNK // max(1, cells)
            control.chunk_bytes = min(max(fitting, MIN_CHUNK_BYTES), self._max_chunk_bytes)

    def _until_fatal(self, block: Block) -> Iterator[Block]:
        for fault in block.faults:
            if fault.fatal or (self._strict and not self._was_cut_by_stop(fault)):
                count = int(np.searchsorted(block.locations.ends, fault.end))
                if not self._is_tolerant(self._events + count):
                    if count:
                        yield block.split(count)[0]
                    raise DataError(fault.describe(block.source))
                if fault.row is None and fault.column is None:  # A reordered header loses no data.
                    self._note(f"{block.source}, line {fault.line}: the columns change order")
                    block = replace(block, faults=[f for f in block.faults if f is not fault])
        yield block

    def _was_cut_by_stop(self, fault: Fault) -> bool:
        return fault.reason == UNFINISHED and self.stop.is_set()
