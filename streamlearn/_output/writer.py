"""Output that waits for a slow reader, but gives up on a stalled one once a signal has come."""

import errno
import io
import os
import time
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, Self

from streamlearn import _system

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

POLL_SECONDS = 0.05
STALL_SECONDS = 3  # How long a reader may take nothing, after a signal.


class InterruptibleWriter(io.RawIOBase):
    """An open file or pipe, blocking or not. It does not own its descriptor."""

    # These are shared by all writers, because a signal is sent to the whole process.
    stopping: ClassVar[bool] = False
    abandoned: ClassVar[list[str]] = []

    def __init__(self, descriptor: int, name: str) -> None:
        self._descriptor, self.name = descriptor, name
        self.is_file = _system.is_regular(descriptor)
        self._gone = False

    @classmethod
    def to_device(cls, path: str) -> Self:
        """Open what is not a plain file. A FIFO opens once it has a reader."""
        while True:
            try:
                return cls(_system.open_at_once(path, os.O_WRONLY), path)
            except OSError as error:
                if error.errno != errno.ENXIO or not Path(path).is_fifo():
                    raise
            if cls.stopping:
                cls.abandoned.append(path)
                path = os.devnull
            time.sleep(POLL_SECONDS)

    def fileno(self) -> int:
        return self._descriptor

    def isatty(self) -> bool:
        return os.isatty(self._descriptor)

    def writable(self) -> bool:
        return True

    def write(self, data: "ReadableBuffer") -> int:
        rest = whole = memoryview(data).cast("B")
        while rest and self._wait_until_writable():
            most = _system.WHOLE_WRITE if self.stopping and not self.is_file else None
            try:
                rest = rest[os.write(self._descriptor, rest[:most]) :]
            except BlockingIOError:
                pass
            except OSError as error:
                # A terminal that has hung up gives EIO.
                if self.is_file or error.errno not in (errno.EPIPE, errno.EIO):
                    raise OSError(error.errno, error.strerror, self.name) from None
                if not self.stopping:
                    raise BrokenPipeError from None
                self._gone = True
        return len(whole)

    def _wait_until_writable(self) -> bool:
        waited = 0.0
        while not (self._gone or self.is_file or _system.writable(self._descriptor, POLL_SECONDS)):
            waited += POLL_SECONDS * self.stopping
            if waited > STALL_SECONDS:
                self._gone = True
                self.abandoned.append(self.name)
        return not self._gone
