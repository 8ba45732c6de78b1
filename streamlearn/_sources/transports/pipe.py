"""Stdin, FIFOs and devices, which can be read only once."""

import errno
import os
import time
from collections.abc import Generator, Iterator, Sequence
from pathlib import Path

from streamlearn import _system
from streamlearn._errors import SettingsError
from streamlearn._sources.transports.positions import Position
from streamlearn._sources.transports.source import (
    POLL_SECONDS,
    CutOff,
    ReadControl,
    Source,
    Transport,
)

STDIN = "-"
LAST_LINE_SECONDS = 0.25


class Pipe(Transport):
    replayable = False

    def __init__(self, name: str, follow: bool) -> None:
        super().__init__("stdin" if name == STDIN else name, follow)
        self.is_stdin = name == STDIN

    @classmethod
    def accepts(cls, name: str) -> bool:
        path = Path(name)
        return name == STDIN or (path.exists() and not path.is_file() and not path.is_dir())

    def may_grow_beside(self, later: Sequence[str]) -> bool:
        return False

    def check(self) -> None:
        if self.follow:
            raise SettingsError("--follow needs a file; a pipe is read for as long as it is open")

    @property
    def path(self) -> str:
        return "/dev/stdin" if self.is_stdin else self.name

    def sources(self, control: ReadControl) -> Generator[Source, None, None]:
        descriptor = os.dup(0) if self.is_stdin else _system.open_at_once(self.name, os.O_RDONLY)
        try:
            _system.widen_pipe(descriptor, 1 << 20)  # A larger pipe gives fewer, larger blocks.
            yield _PipeSource(self.name, control, descriptor)
        finally:
            os.close(descriptor)


class _PipeSource(Source):
    def __init__(self, name: str, control: ReadControl, descriptor: int) -> None:
        super().__init__(name, control, Position())
        self._descriptor, self._ended = descriptor, False
        self._at_line_end = True

    def chunks(self) -> Iterator[bytes]:
        while not self.control.stop.is_set():
            if self._ended:
                return
            now = time.monotonic()
            if not self._ready(0):
                yield b""
                self.control.caught_up_at = now
            if self._ready(POLL_SECONDS) and (chunk := self._gather()):
                yield chunk
        yield from self._drain()
        raise CutOff

    def _drain(self) -> Iterator[bytes]:
        """Yield what was written before the stop, and the rest of a line that is on its way."""
        end = self.bytes_read + _system.bytes_waiting(self._descriptor)
        while self.bytes_read < end and (chunk := self._read(end - self.bytes_read)):
            yield chunk
        rest, deadline = bytearray(), time.monotonic() + LAST_LINE_SECONDS
        while not (self._at_line_end or self._ended) and time.monotonic() < deadline:
            rest += self._read(1) if self._ready(POLL_SECONDS) else b""
        yield bytes(rest)

    def _gather(self) -> bytes:
        end = self.bytes_read + self.control.chunk_bytes
        parts = [self._read(end - self.bytes_read)]
        # After a large read the writer is busy, and its next write is worth a short wait.
        while len(parts[-1]) >= 1 << 15 and self.bytes_read < end and self._ready(0.002):
            parts.append(self._read(end - self.bytes_read))
        return b"".join(parts)

    def _ready(self, seconds: float) -> bool:
        return _system.readable(self._descriptor, seconds)

    def _read(self, most: int) -> bytes:
        try:
            data = os.read(self._descriptor, most)
        except BlockingIOError:  # Another reader was quicker.
            return b""
        except OSError as error:
            if error.errno != errno.EIO or _system.is_regular(self._descriptor):
                raise
            data = b""  # The terminal has hung up.
        self.bytes_read += len(data)
        self._ended = not data
        self._at_line_end = data.endswith(b"\n") if data else self._at_line_end
        return data
