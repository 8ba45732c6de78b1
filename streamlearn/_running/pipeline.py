"""What `run`, `compare` and `predict` share: from sources to blocks, until told to stop."""

import signal
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING

from streamlearn._errors import DataError, SettingsError
from streamlearn._evaluation.report import Report
from streamlearn._output.faults import FaultLog
from streamlearn._output.journal import Journal
from streamlearn._output.screen import Screen
from streamlearn._running.settings import Intake
from streamlearn._sources.block import Block
from streamlearn._sources.reader import Reader
from streamlearn._sources.transports.feed import cut, read_ahead
from streamlearn._sources.transports.places import Place, find_place
from streamlearn._sources.transports.source import STDIN
from streamlearn._storage import State

if TYPE_CHECKING:
    from streamlearn._output.plot import Plot


def open_plot(path: Path | None) -> "Plot | None":
    if path is None:
        return None
    try:
        from streamlearn._output.plot import Plot
    except ModuleNotFoundError as error:
        raise SettingsError(
            f"--plot needs {error.name}; install streamlearn with its `plot` extra"
        ) from None
    return Plot(path)


class Pipeline:
    """While it is open, SIGINT and SIGTERM end the input, and so the run, in good order."""

    def __init__(
        self,
        intake: Intake,
        epochs: int | None,
        reader: Reader,
        screen: Screen,
        stack: ExitStack,
        rejects_mark: State | None = None,
    ) -> None:
        self.sources = intake.sources
        self.reader, self.screen = reader, screen
        self._follow = intake.follow
        self._stack = stack
        files = [
            Path(source) for source in self.sources if source != STDIN and Path(source).is_file()
        ]
        self.is_live = self._follow or len(files) < len(self.sources)

        rejects = Journal(intake.rejects, rejects_mark) if intake.rejects else None
        if rejects:
            stack.callback(rejects.close)
        self.faults = FaultLog(screen, rejects)
        for number in (signal.SIGINT, signal.SIGTERM):
            stack.callback(signal.signal, number, signal.signal(number, self._interrupt))
        self.interrupted = False
        if STDIN in self.sources and sys.stdin.isatty():
            screen.note("reading events from the keyboard; Ctrl-D ends them")
        else:
            size = sum(file.stat().st_size for file in files) * (epochs or 1)
            screen.show_progress(None if self.is_live else size)

    def _interrupt(self, number: int, _frame: object) -> None:
        self.interrupted = True
        self.reader.stop.set()
        signal.signal(number, signal.SIG_DFL)  # A second one is not kept waiting.

    def find_places(self, known: Mapping[str, Place]) -> list[Place | None]:
        return [find_place(source, known.values()) for source in self.sources]

    def pieces(
        self, room: Callable[[], int], places: list[Place | None] | None = None
    ) -> Iterator[Block | None]:
        """Yield one pass in pieces of at most `room()` events, and None while all is quiet."""
        reader = self.reader
        blocks = read_ahead(reader.blocks(self.sources, places or (), self._follow), reader.stop)
        for block in self._stack.enter_context(closing(blocks)):
            if block is None:
                yield None
                continue
            for piece in cut(block, room):
                # A file can be read again; a pipe cannot.
                if self.interrupted and piece.place.path:
                    return
                yield piece
            self.screen.advance(len(block), reader.bytes_read)

    def check_events(self, report: Report) -> None:
        """An input with nothing in it is an error, not a perfect score."""
        if report["events"] or self.interrupted:
            return
        names = ", ".join("stdin" if source == STDIN else source for source in self.sources)
        unused = report["skipped"] + report.get("unmatched", 0)
        raise DataError(
            f"no events in {names}" + (f": no row of {unused:,} could be used" if unused else "")
        )
