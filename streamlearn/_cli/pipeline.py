"""What `run`, `compare` and `predict` share: from sources to blocks, until told to stop."""

import signal
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING

from streamlearn._cli.options import Given, flag
from streamlearn._errors import DataError, SettingsError
from streamlearn._evaluation.validation import Protocol, Report
from streamlearn._output.faults import FaultLog
from streamlearn._output.journal import Journal
from streamlearn._output.screen import Screen
from streamlearn._sources.block import Block
from streamlearn._sources.options import ReadOptions
from streamlearn._sources.reader import Reader
from streamlearn._sources.transports.feed import cut, read_ahead
from streamlearn._sources.transports.places import Place, find_place
from streamlearn._sources.transports.source import STDIN
from streamlearn._storage import State

if TYPE_CHECKING:
    from streamlearn._output.plot import Plot

UNLIMITED = sys.maxsize
WRITTEN = ("predictions", "rejects", "checkpoint", "plot")


def check_usage(options: Given, reading: ReadOptions, protocol: Protocol) -> None:
    """Refuse what cannot work, before anything is read or overwritten."""
    sources = options.get("sources", (STDIN,))
    for source in sources:
        if source != STDIN:
            Path(source).stat()
    files = [source != STDIN and Path(source).is_file() for source in sources]
    if "epochs" in options and (not all(files) or options.get("follow")):
        raise SettingsError("--epochs replays files to their end, so not a pipe and not --follow")
    if options.get("epochs", 1) > 1 and (protocol.delay or protocol.join_labels):
        raise SettingsError("--epochs cannot replay late labels")
    if options.get("follow") and not files[-1]:
        raise SettingsError("--follow needs a file; a pipe is read for as long as it is open")
    if protocol.join_labels and not reading.id:
        raise SettingsError("--join-labels needs --id to name the column to join on")
    if "max_pending" in options and not (protocol.delay or protocol.join_labels):
        raise SettingsError("--max-pending needs --delay or --join-labels")
    if options.get("rejects") == "-":
        raise SettingsError("--rejects needs a file")

    taken = {
        _identity("/dev/stdin" if source == STDIN else source): "a source" for source in sources
    }
    if "model_file" in options:
        taken[_identity(options["model_file"])] = "the model"
    for name in WRITTEN:
        if options.get(name, "-") != "-" and (file := _identity(options[name])):
            if file in taken:
                raise SettingsError(f"{flag(name)} would overwrite {taken[file]}: {options[name]}")
            taken[file] = f"the file of {flag(name)}"


def _identity(name: str | Path) -> object:
    path = Path(name)
    if not path.exists():
        return path.resolve()
    return (path.stat().st_dev, path.stat().st_ino) if path.is_file() else None


def open_plot(options: Given) -> "Plot | None":
    if "plot" not in options:
        return None
    try:
        from streamlearn._output.plot import Plot
    except ModuleNotFoundError as error:
        raise SettingsError(
            f"--plot needs {error.name}; install streamlearn with its `plot` extra"
        ) from None
    return Plot(options["plot"])


class Pipeline:
    """While it is open, SIGINT and SIGTERM end the input, and so the run, in good order."""

    def __init__(
        self,
        options: Given,
        reader: Reader,
        screen: Screen,
        stack: ExitStack,
        rejects_mark: State | None = None,
    ) -> None:
        self.sources: tuple[str, ...] = options.get("sources", (STDIN,))
        self.reader, self.screen = reader, screen
        self._follow = options.get("follow", False)
        self._stack = stack
        files = [
            Path(source) for source in self.sources if source != STDIN and Path(source).is_file()
        ]
        self.is_live = self._follow or len(files) < len(self.sources)

        rejects = Journal(options["rejects"], rejects_mark) if "rejects" in options else None
        if rejects:
            stack.callback(rejects.close)
        self.faults = FaultLog(screen, rejects)
        for number in (signal.SIGINT, signal.SIGTERM):
            stack.callback(signal.signal, number, signal.signal(number, self._interrupt))
        self.interrupted = False
        if STDIN in self.sources and sys.stdin.isatty():
            screen.note("reading events from the keyboard; Ctrl-D ends them")
        else:
            size = sum(file.stat().st_size for file in files) * options.get("epochs", 1)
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
