"""What a transport is, and what is done to its bytes on the way to a format."""

import codecs
import threading
import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

from streamlearn._sources.transports.places import Mark, Place, Places, unmarked

CHUNK_BYTES = 3 << 19  # More takes a long run past 100 MB.
POLL_SECONDS = 0.05
SPOIL = "streamlearn.spoil"

codecs.register_error(SPOIL, lambda error: ("\udcff", getattr(error, "end", 0)))


class Stopped(Exception):
    """Reading was called off, and the rest is left for the next run."""


class CutOff(Exception):
    """No more will come, though the writer had not finished. Half a line is then no event."""


class BadText(Exception):
    """The bytes are not what they were taken for. Whoever counts the lines says where."""


@dataclass
class Reading:
    """What a transport is told of the run that reads it."""

    warn: Callable[[str], None]
    chunk_bytes: int = CHUNK_BYTES
    stop: threading.Event = field(default_factory=threading.Event)


class Source(ABC):
    """One unbroken run of bytes: a pipe, a file up to its rotation, a topic's messages as lines."""

    is_file = False  # `name` is its path, and `seek` works.
    holds_messages = False  # Each line stands alone, and nobody can mend it.
    verbatim = False  # Set by the format, if the bytes turn out to be the text itself.
    forgiving = False  # Set by the reader, once no record may stop the run.
    predecessor: Place | None = None  # In a file that this one may have taken over from.
    is_sequel = False  # It is known to have, and so is taken to be written the same way.

    def __init__(self, name: str, reading: Reading, start: Place, follow: bool = False) -> None:
        """The text before `start.offset` is passed over. The reader moves `place` on."""
        self.name, self.reading, self.follow = name, reading, follow
        self.place = start
        self.position = 0  # In bytes.

    @abstractmethod
    def chunks(self) -> Iterator[bytes]:
        """Yield what has arrived, and an empty chunk now and then while nothing more has.

        Soon after `reading.stop` is set, raise `Stopped`, or `CutOff` if the rest would be lost.
        """

    def mark(self, offset: int) -> Mark:
        """Return how to tell the position at any record from the last call's `offset` to this."""
        return unmarked

    def seek(self, position: int) -> None:
        raise NotImplementedError


class Transport(ABC):
    """What one name on the command line stands for. Making one reads and opens nothing."""

    replayable = True  # What a stopped run leaves unread is still there for the next.
    holds_messages = False  # As its sources do.
    config: Path | None = None  # The file of a broker's client settings.

    def __init__(self, name: str, follow: bool) -> None:
        self.name, self.follow = name, follow

    @classmethod
    @abstractmethod
    def accepts(cls, name: str) -> bool: ...

    def check(self) -> None:  # noqa: B027
        """Raise an error that names the cause, if there is no such source."""

    @property
    def live(self) -> bool:
        """Whether it may keep the run waiting for events."""
        return self.follow or not self.replayable

    @property
    def size(self) -> int | None:
        """Its bytes, if they are known."""
        return None

    @property
    def path(self) -> str | None:
        """The file that no output may overwrite."""
        return None

    def resume(self, places: Places) -> str:
        """Take up a checkpoint's places, and say where reading will start."""
        return f"learning from the start of {self.name}"

    @abstractmethod
    def sources(self, reading: Reading) -> Generator[Source, None, None]:
        """Open one source after another. Each is read to its end before the next is asked for."""


def peek(chunks: Iterator[bytes], *starts: bytes) -> tuple[bytes, Iterator[bytes]]:
    """Return enough of the head to tell whether it has one of these starts, and all the chunks."""
    head = b""
    for chunk in chunks:
        head += chunk
        if not any(start.startswith(head) and start != head for start in starts):
            break
    return head[:64], chain([head] if head else [], chunks)


def gunzipped(chunks: Iterator[bytes]) -> Iterator[bytes]:
    inflater = zlib.decompressobj(31)
    for data in chunks:
        if not data:
            yield data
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
    """Bytes that are not text come out as bytes that are not UTF-8, to spoil their record alone."""
    if is_utf8(encoding):
        yield from chunks
        return
    decoder = codecs.getincrementaldecoder(encoding)(SPOIL)
    try:
        for chunk in chunks:
            if (text := decoder.decode(chunk)) or not chunk:
                yield text.encode(errors="surrogatepass")
        yield decoder.decode(b"", final=True).encode(errors="surrogatepass")
    except UnicodeError:
        raise BadText(not_text(encoding)) from None


def not_text(encoding: str) -> str:
    return (
        f"this is not {encoding} text; name its encoding with --encoding, such as cp1252 or utf-16"
    )


def skipping(chunks: Iterator[bytes], count: int) -> Iterator[bytes]:
    for chunk in chunks:
        if len(chunk) > count or not chunk:
            yield chunk[count:]
        count = max(0, count - len(chunk))
