"""Reads a command's sources as blocks of events, until they end or a signal comes."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing

from streamlearn._errors import DataError
from streamlearn._evaluation.report import Report
from streamlearn._output.bad_rows import BadRowLog
from streamlearn._output.console import Console
from streamlearn._output.resumable_file import ResumableFile
from streamlearn._running.options import InputOptions
from streamlearn._running.signals import stopping_on_signals
from streamlearn._sources.block import Block
from streamlearn._sources.prefetch import cut, read_ahead
from streamlearn._sources.reader import Reader
from streamlearn._sources.transports.pipe import STDIN
from streamlearn._sources.transports.positions import Positions
from streamlearn._sources.transports.source import Stopped
from streamlearn._storage import State


class Pipeline:
    """While `stack` is open, a signal ends the input, and so the run ends gracefully."""

    def __init__(
        self,
        options: InputOptions,
        reader: Reader,
        console: Console,
        stack: ExitStack,
        epochs: int | None = None,
        rejects_mark: State | None = None,
    ) -> None:
        self.reader, self.console, self._options, self._stack = reader, console, options, stack
        self.transports = transports = options.transports()
        self._last: Block | None = None
        self.is_live = any(transport.live for transport in transports)
        self.interrupted = False
        self.filter: Callable[[Block], Block] | None = None
        stack.enter_context(stopping_on_signals(self._interrupt))

        rejects = ResumableFile(options.rejects, rejects_mark) if options.rejects else None
        if rejects:
            stack.callback(rejects.close)
        self.bad_rows = BadRowLog(console, rejects, rejects_mark)
        if STDIN in options.sources and sys.stdin.isatty():
            console.note("reading events from the keyboard; Ctrl-D ends them")
        else:
            size = sum(transport.size or 0 for transport in transports) * (epochs or 1)
            console.show_progress(None if self.is_live else size)

    def _interrupt(self) -> None:
        self.interrupted = True
        self.reader.stop.set()

    def resume(self, positions: Positions) -> list[str]:
        """Begin a pass from a checkpoint's places. Return where each source will start."""
        self.transports = self._options.transports()
        starts = [transport.resume(positions) for transport in self.transports]
        positions.forget_unstarted()
        return starts

    def blocks(self, max_events: Callable[[], int], events: int = 0) -> Iterator[Block | None]:
        """Yield one pass in blocks of at most `max_events()`, and None while no events come."""
        reader = self.reader
        # After a signal, what was read ahead is dropped only if it can be read again.
        replayable = all(transport.replayable for transport in self.transports)
        blocks = read_ahead(reader.blocks(self.transports, events), reader.stop)
        try:
            for block in self._stack.enter_context(closing(blocks)):
                if block is None:
                    yield None
                    continue
                for piece in cut(self.filter(block) if self.filter else block, max_events):
                    if self.interrupted and replayable:
                        raise Stopped
                    self._last = piece
                    yield piece
                self.console.advance(len(block), reader.bytes_read)
        except Stopped:
            self.note_unread_rows()

    def lag(self) -> dict[str, int]:
        return {each.name: lag for each in self.transports if (lag := each.lag) is not None}

    def note_unread_rows(self) -> None:
        last = self._last
        where = "the start" if last is None else f"line {last.position.line:,} of {last.source}"
        self.console.note(f"stopped at {where}; any rows from there on are unread")

    def check_events(self, report: Report) -> None:
        """An input with nothing in it is an error, not a perfect score."""
        if report["events"] or self.interrupted:
            return
        names = ", ".join(transport.name for transport in self.transports)
        unused = report["skipped"] + report.get("unmatched", 0)
        raise DataError(
            f"no events in {names}" + (f": no row of {unused:,} could be used" if unused else "")
        )
