"""The server's console. A failure to write a report must not fail a request."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TextIO

from streamlearn._output.console import Console


class ServerConsole(Console):
    _is_muted = False

    @contextmanager
    def muted(self) -> Iterator[None]:
        """Suppress output while the log is replayed, as it was reported before."""
        self._is_muted = True
        try:
            yield
        finally:
            self._is_muted = False

    def _write(self, stream: TextIO, text: str, style: str) -> None:
        if not self._is_muted:
            with suppress(OSError):
                super()._write(stream, text, style)
