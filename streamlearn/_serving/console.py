"""A screen for a server, whose clients matter more than whoever reads its reports."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TextIO

from streamlearn._output.console import Console


class ServerConsole(Console):
    _is_muted = False

    @contextmanager
    def muted(self) -> Iterator[None]:
        """For going over what has been reported before."""
        self._is_muted = True
        try:
            yield
        finally:
            self._is_muted = False

    def _write(self, stream: TextIO, text: str, style: str) -> None:
        if not self._is_muted:
            with suppress(OSError):
                super()._write(stream, text, style)
