"""The bytes of a file or a pipe, as they arrive."""

import codecs
import fcntl
import os
import select
import stat
import threading
import zlib
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path

from streamlearn._errors import DataError

CHUNK_BYTES = 2 << 20
END_BYTES = 1 << 16
POLL_SECONDS = 0.05
STDIN = "-"


class Stopped(Exception):
    """Reading was called off. An unfinished last line is then not a record."""


class BadText(Exception):
    """The bytes are not what they were taken for. Whoever counts the lines says where."""


class Source:
    def __init__(
        self, path: str, stop: threading.Event, follow: bool = False, chunk_bytes: int = CHUNK_BYTES
    ) -> None:
        self.name = "stdin" if path == STDIN else path
        self._path, self.stop, self._follow = path, stop, follow
        self._chunk_bytes = chunk_bytes
        self._descriptor = os.dup(0) if path == STDIN else os.open(path, os.O_RDONLY)
        status = os.fstat(self._descriptor)
        self.is_file = path != STDIN and stat.S_ISREG(status.st_mode)
        self.inode = status.st_ino
        self.position, self._head, self._tail = 0, b"", b""
        self.verbatim = False  # Whether the bytes turned out to be the text itself.
        if stat.S_ISDIR(status.st_mode):
            self.close()
            raise DataError(f"{path} is a folder; name the files in it")
        with suppress(OSError, AttributeError):  # Where a pipe can grow, blocks are fewer.
            fcntl.fcntl(self._descriptor, fcntl.F_SETPIPE_SZ, 1 << 20)

    def close(self) -> None:
        os.close(self._descriptor)

    def digest_of(self, size: int) -> int:
        """Tell the file's first `size` bytes from others, by their two ends."""
        return zlib.crc32(b"".join(self._ends_of(size)))

    def _ends_of(self, size: int) -> tuple[bytes, bytes]:
        span = min(size, END_BYTES)
        return os.pread(self._descriptor, span, 0), os.pread(self._descriptor, span, size - span)

    @property
    def digest(self) -> int:
        """The same for the bytes that were read, which the file may no longer hold."""
        return zlib.crc32(self._head + self._tail) if self.is_file else 0

    def seek(self, position: int) -> None:
        self.position = os.lseek(self._descriptor, position, os.SEEK_SET)
        self._head, self._tail = self._ends_of(position)

    def chunks(self) -> Iterator[bytes]:
        """Yield whatever has arrived. A followed file ends when it is replaced or cut short."""
        while not self.stop.is_set():
            if not self._ready(POLL_SECONDS):
                continue
            if self._follow and self.digest != self.digest_of(self.position):
                return
            replaced = self._follow and self._replaced()
            if chunk := self._read():
                yield chunk
            elif replaced or not self._follow:
                return
            else:
                self.stop.wait(POLL_SECONDS)
        raise Stopped

    def _ready(self, seconds: float) -> bool:
        return self.is_file or bool(select.select([self._descriptor], [], [], seconds)[0])

    def _read(self) -> bytes:
        parts = [os.read(self._descriptor, self._chunk_bytes)]
        size = len(parts[0])
        # A large read means a writer in full flow, whose next write is a moment away.
        while len(parts[-1]) >= 1 << 15 and size < self._chunk_bytes and self._ready(0.002):
            parts.append(os.read(self._descriptor, self._chunk_bytes - size))
            size += len(parts[-1])
        self.position += size
        chunk = b"".join(parts)
        if self.is_file:
            self._head += chunk[: END_BYTES - len(self._head)]
            self._tail = (self._tail + chunk[-END_BYTES:])[-END_BYTES:]
        return chunk

    def _replaced(self) -> bool:
        # A writer may go on with the old file for a while, so wait until the new one is in use.
        with suppress(FileNotFoundError):
            status = Path(self._path).stat()
            return status.st_ino != self.inode and status.st_size > 0
        return False


def peek(chunks: Iterator[bytes], *starts: bytes) -> tuple[bytes, Iterator[bytes]]:
    """Return enough of the head to tell whether it has one of these starts, and all the chunks."""
    head = b""
    for chunk in chunks:
        head += chunk
        if not any(start.startswith(head) and start != head for start in starts):
            break
    return head[:64], chain(iter([head]), chunks)


def gunzipped(chunks: Iterator[bytes]) -> Iterator[bytes]:
    inflater = zlib.decompressobj(31)
    for data in chunks:
        while data or not inflater.eof:
            if inflater.eof:  # Joined gzip files are one gzip file.
                inflater = zlib.decompressobj(31)
            try:
                inflated = inflater.decompress(data, CHUNK_BYTES)
            except zlib.error as error:
                raise BadText(f"the gzip data is damaged ({error})") from None
            data = inflater.unused_data if inflater.eof else inflater.unconsumed_tail
            if inflated:
                yield inflated
            elif not data:
                break
    if not inflater.eof:
        raise BadText("the gzip data ends too soon")


def is_utf8(encoding: str) -> bool:
    return codecs.lookup(encoding).name == "utf-8"


def as_utf8(chunks: Iterator[bytes], encoding: str) -> Iterator[bytes]:
    decoder = codecs.getincrementaldecoder(encoding)()
    for chunk in chain(filter(None, chunks), [b""]):
        _, state = decoder.getstate()
        try:
            yield decoder.decode(chunk, final=not chunk).encode()
        except UnicodeError as error:
            if isinstance(error, UnicodeDecodeError):  # The events before the fault still count.
                decoder.setstate((b"", state))
                yield decoder.decode(error.object[: error.start]).encode()
            raise BadText(
                f"this is not {encoding} text; name its encoding with --encoding, "
                "such as cp1252 or utf-16"
            ) from None


def skipping(chunks: Iterator[bytes], count: int) -> Iterator[bytes]:
    for chunk in chunks:
        yield chunk[count:]
        count = max(0, count - len(chunk))
