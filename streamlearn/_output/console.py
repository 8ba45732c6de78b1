"""Lines for the reports' stream and for stderr, around a progress bar if there is a terminal."""

import json
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from types import TracebackType
from typing import TYPE_CHECKING, Any, Self, TextIO

if TYPE_CHECKING:
    from rich.progress import Progress

LONG_RUN_SECONDS = 60


def printable(text: object) -> str:
    """Escape control characters, so that users' text cannot control a terminal or break a line."""
    text = str(text)
    return (
        text
        if text.isprintable()
        else "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
    )


class Console:
    def __init__(self, stdout_taken: bool = False) -> None:
        self._reports = sys.stderr if stdout_taken else sys.stdout
        terminals = [stream for stream in (self._reports, sys.stderr) if stream.isatty()]
        # A bar would be drawn over predictions, or over what the user is typing.
        shared = stdout_taken and sys.stdout.isatty()
        self._terminal = terminals[0] if terminals and not shared else None
        self._progress: Progress | None = None
        self._opened = self._began = time.monotonic()
        self.shows_time = False  # Whether lines have a time from the start, as a service's do.
        self._events = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        trace: TracebackType | None,
    ) -> None:
        if self._progress:
            self._progress.stop()

    def show_progress(self, total_bytes: int | None) -> None:
        """On a terminal, keep a last line with the rate, and a bar if the end is known."""
        if self._terminal is None or self._progress:
            return
        from rich import console, progress

        bar = [progress.BarColumn(), progress.TaskProgressColumn()]
        self._progress = progress.Progress(
            *(bar if total_bytes else [progress.SpinnerColumn()]),
            progress.TextColumn("{task.description}"),
            console=console.Console(file=self._terminal),
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        self._progress.add_task("waiting for events", total=total_bytes)
        self._progress.start()

    def restart_progress(self, total: int) -> None:
        """Begin a new stage of the work, with an empty bar."""
        if self._progress:
            self._progress.reset(self._progress.task_ids[0], total=total)
            self._began, self._events = time.monotonic(), 0

    def advance(self, events: int, completed: int) -> None:
        if self._progress:
            self._events += events
            rate = self._events / (time.monotonic() - self._began)
            text = f"{self._events:,} events, {rate:,.0f} a second"
            self._progress.update(self._progress.task_ids[0], completed=completed, description=text)

    def timestamp(self) -> str:
        """Return the time for a line of a long run's log, and otherwise nothing."""
        is_long = self.shows_time or time.monotonic() > self._opened + LONG_RUN_SECONDS
        return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()) if is_long else ""

    def line(self, text: str = "", style: str = "") -> None:
        self._write(self._reports, printable(text), style)

    def json(self, document: Mapping[str, Any]) -> None:
        self._write(self._reports, json.dumps(document), "")

    def note(self, text: str) -> None:
        self._to_stderr(f"note: {printable(text)}", "dim")

    def warn(self, text: str) -> None:
        self._to_stderr(f"warning: {printable(text)}", "yellow")

    def _to_stderr(self, text: str, style: str) -> None:
        with suppress(BrokenPipeError):  # A closed stderr is no reason to stop.
            self._write(sys.stderr, f"{self.timestamp()} {text}".lstrip(), style)

    def _write(self, stream: TextIO, text: str, style: str) -> None:
        if self._progress and stream.isatty():
            self._progress.console.print(
                text, style=style, markup=False, highlight=False, emoji=False, soft_wrap=True
            )
        else:
            stream.write(text + "\n")
            stream.flush()
