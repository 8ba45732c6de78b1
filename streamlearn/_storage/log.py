"""What a server has acknowledged since its last checkpoint, beside that checkpoint.

A record is one line: a checksum, the log's name, a number and the payload. It is synced before the
next is begun, so only the last can be torn. The checkpoint holds the name and the last number that
it covers, so it does not matter whether a crash comes before or after the log is emptied.
"""

import os
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from streamlearn._errors import CheckpointError


def log_beside(checkpoint: Path) -> Path:
    return Path(f"{checkpoint.resolve()}.wal")


def check_nothing_is_logged(checkpoint: Path) -> None:
    if (path := log_beside(checkpoint)).is_file() and path.stat().st_size:
        raise CheckpointError(
            f"{path} holds events that are not yet in the checkpoint; to take them in, "
            "start `streamlearn serve` on it and stop it again"
        )


class Log:
    """The caller must hold the checkpoint's lock, and `read` before it appends."""

    def __init__(self, checkpoint: Path) -> None:
        self.path = log_beside(checkpoint)
        self._file = open(self.path, "a+b", buffering=0, opener=_private)  # noqa: SIM115
        self._name, self.number = b"", 0
        self.size = self._file.seek(0, os.SEEK_END)
        self._last = 0  # Where the last record begins.

    def read(self, name: str, covered: int) -> Iterator[tuple[bytes, bool]]:
        """Yield each payload that the checkpoint lacks, and whether it is the last thing here."""
        self._name, self.number, end = name.encode(), covered, self.size
        with self.path.open("rb") as file:
            while (start := file.tell()) < end:
                line = file.readline()
                is_last = file.tell() >= end
                if line != _with_checksum(line[9:-1]):
                    if not is_last:
                        raise CheckpointError(f"{self.path} is damaged at byte {start:,}")
                    self.size = start
                    return
                own, number, payload = line[9:-1].split(b" ", 2)
                if own != self._name or int(number) > self.number + 1:
                    raise CheckpointError(
                        f"{self.path} goes on from another checkpoint than this; put that one "
                        "back, or delete the log to give up its events"
                    )
                if int(number) > self.number:
                    self._last, self.number = start, int(number)
                    yield payload, is_last

    def append(self, payload: bytes) -> None:
        """Return once the payload, which is one line, is on the disk. Raises `OSError`."""
        rest = record = memoryview(
            _with_checksum(b"%s %d %s" % (self._name, self.number + 1, payload))
        )
        try:
            if self._file.seek(0, os.SEEK_END) > self.size:
                self._file.truncate(self.size)
            while rest:
                rest = rest[self._file.write(rest) :]
            os.fsync(self._file.fileno())
        except OSError:
            with suppress(OSError):
                self._cut(self.size)
            raise
        self._last, self.size, self.number = self.size, self.size + len(record), self.number + 1

    def retract(self) -> None:
        """Take back the last record that was appended or read."""
        self.number -= 1
        self._cut(self._last)

    def empty(self) -> None:
        self._cut(0)

    def _cut(self, size: int) -> None:
        self.size = self._file.truncate(size)
        os.fsync(self._file.fileno())

    def close(self) -> None:
        self._file.close()
        if not self.size:
            self.path.unlink(missing_ok=True)


def _with_checksum(text: bytes) -> bytes:
    return b"%08x %s\n" % (zlib.crc32(text), text)


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)  # It holds the events themselves.
