"""Sources in a row, as one stream of blocks."""

import threading
from collections.abc import Callable, Collection, Generator, Iterator, Sequence
from contextlib import closing
from pathlib import Path

import numpy as np

from streamlearn._errors import DataError
from streamlearn._sources.block import Block
from streamlearn._sources.cells.advice import Advisor
from streamlearn._sources.cells.columns import Columns, Role
from streamlearn._sources.cells.interpret import Interpreter, Target
from streamlearn._sources.cells.meaning import Meaning
from streamlearn._sources.formats.dialect import Dialect
from streamlearn._sources.formats.opening import open_tables
from streamlearn._sources.formats.request import Request
from streamlearn._sources.spelling import Spelling
from streamlearn._sources.transports import source as io
from streamlearn._sources.transports.places import Place

LEARNING = (Role.TARGET, Role.WEIGHT, Role.ID, Role.KEY)


class Reader:
    def __init__(
        self,
        spelling: Spelling,
        meaning: Meaning,
        target: Target,
        note: Callable[[str], None],
        strict: bool = False,
        known_columns: Sequence[str] | None = None,
        needed: Collection[Role] = LEARNING,
    ) -> None:
        """`known_columns` are the features of the saved model that reads on, if there is one."""
        self.spelling, self.meaning = spelling, meaning
        self.columns = Columns(meaning, known_columns, needed, note)
        self.stop = threading.Event()
        self.bytes_read = 0
        self._note, self._strict = note, strict
        self._interpreter = Interpreter(meaning, target, Advisor(note), known_columns is None)
        self._request = Request(spelling, self.columns, self._interpreter.numeric, note)

    def blocks(
        self, paths: Sequence[str], places: Sequence[Place | None] = (), follow: bool = False
    ) -> Generator[Block, None, None]:
        """Read each path, from its place if it has one. With `follow`, the last never ends."""
        # With many keys, a larger block gives each model several events in a row.
        chunk_bytes = io.CHUNK_BYTES * (6 if self.meaning.by else 1)
        for i, path in enumerate(paths):
            following = follow and i == len(paths) - 1
            start = (places[i] if places else None) or Place()
            while True:
                with closing(io.Source(path, self.stop, following, chunk_bytes)) as source:
                    dialect = yield from self._read(source, start)
                if not following:
                    break
                self._note(f"{path} was rotated; going on from the start of the new file")
                start = Place(dialect=dialect)  # The new file may come without a header.

    def _read(self, source: io.Source, start: Place) -> Generator[Block, None, Dialect | None]:
        dialect = start.dialect
        try:
            tables = open_tables(source, start, self._request)
            path = str(Path(source.name).resolve()) if source.is_file else None
            before = self.bytes_read
            for table in tables:
                dialect, rule = table.dialect, self._request.rule(table.dialect)
                self.bytes_read = before + source.position
                identity = path, source.inode, source.position, source.digest
                place = Place(*identity, *table.end, dialect, source.verbatim)
                yield from self._until_fatal(
                    self._interpreter.block(source.name, table, rule, place)
                )
        except io.BadText as error:
            raise DataError(f"{source.name}: {error}") from None
        return dialect

    def _until_fatal(self, block: Block) -> Iterator[Block]:
        fault = next((fault for fault in block.faults if fault.fatal or self._strict), None)
        if fault is None:
            yield block
            return
        if count := int(np.searchsorted(block.spots.ends, fault.end)):
            yield block.split(count)[0]
        raise DataError(fault.describe(block.source))
