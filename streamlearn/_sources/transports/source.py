"""The interfaces of transports and sources, and the decoding of their bytes."""

import codecs
import math
import threading
import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

from streamlearn._sources.transports.positions import Locator, Position, Positions, no_locator

CHUNK_BYTES = 3 << 19  # More takes a long run past 100 MB.
POLL_SECONDS = 0.05
KEEP_INVALID = "streamlearn.keep_invalid"

codecs.register_error(KEEP_INVALID, lambda error: ("\udcff", getattr(error, "end", 0)))


class Stopped(Exception):
    """Reading was stopped, and the rest is left for the next run."""


class CutOff(Exception):
    """The input ended before its writer had finished, so a partial last line is not an event."""


class BadText(Exception):
    """The bytes cannot be decoded. The cursor, which counts lines, adds where."""


@dataclass(repr=False, eq=False)
class ReadControl:
    """How the run controls a transport, and receives its warnings."""

    warn: Callable[[str], None]
    chunk_bytes: int = CHUNK_BYTES
    stop: threading.Event = field(default_factory=threading.Event)
    replayable: bool = True  # The same as the transport's.
    # The transport sets this to a moment, on the monotonic clock, at which it had nothing more than
    # the chunks that have been taken from it since.
    caught_up_at: float = -math.inf


class Source(ABC):
    """One unbroken run of bytes: a pipe, a file up to its rotation, a topic's messages as lines."""

    is_file = False  # `name` is its path, and `seek` works.
    holds_messages = False  # Each line is a message, which the user cannot edit.
    verbatim = False  # Set by the format, if the bytes turn out to be the text itself.
    tolerant = False  # Set by the reader, once no record may stop the run.
    predecessor: Position | None = None  # The position in a file that this one may have replaced.
    # It is known to have replaced that file, so it is assumed to be written alike.
    is_rotated = False

    def __init__(
        self, name: str, control: ReadControl, start: Position, follow: bool = False
    ) -> None:
        """The text before `start.offset` is skipped. The reader advances `position`."""
        self.name, self.control, self.follow = name, control, follow
        self.position = start
        self.bytes_read = 0

    @abstractmethod
    def chunks(self) -> Iterator[bytes]:
        """Yield what has arrived, and an empty chunk now and then while nothing more has.

        Soon after `control.stop` is set, raise `Stopped`, or `CutOff` if the rest would be lost.
        """

    def unzipped(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        """Yield the content of its chunks, if they are gzipped."""
        return gunzipped(chunks)

    def locator(self, offset: int) -> Locator:
        """Return a locator for the records between the previous call's `offset` and this one."""
        return no_locator

    def seek(self, position: int) -> None:
        raise NotImplementedError


class Transport(ABC):
    """One source named on the command line. Creating it opens nothing."""

    replayable = True  # What a stopped run leaves unread is still there for the next.
    holds_messages = False  # The same as `Source.holds_messages`.
    config: Path | None = None  # The file of a broker's client settings.

    def __init__(self, name: str, follow: bool) -> None:
        self.name, self.follow = name, follow

    @classmethod
    @abstractmethod
    def accepts(cls, name: str) -> bool: ...

    def may_grow_beside(self, later: Sequence[str]) -> bool:
        """Whether --follow applies to it, when these other sources are named after it."""
        return True

    def check(self) -> None:  # noqa: B027
        """Raise an error that names the cause, if there is no such source."""

    @property
    def live(self) -> bool:
        """Whether it may keep the run waiting for events."""
        return self.follow or not self.replayable

    @property
    def size(self) -> int | None:
        """Its size in bytes, if that is known."""
        return None

    @property
    def lag(self) -> int | None:
        """How many messages it holds that have not been read, if that is known."""
        return None

    @property
    def path(self) -> str | None:
        """The file that no output may overwrite."""
        return None

    @property
    def is_rewritten(self) -> bool:
        """Whether `resume` has found other content in the place of what was read, which is gone."""
        return False

    def resume(self, positions: Positions) -> str:
        """Find this transport's saved position, and return a note of where reading starts."""
        return f"learning from the start of {self.name}"

    @abstractmethod
    def sources(self, control: ReadControl) -> Generator[Source, None, None]:
        """Open one source after another. Each is read to its end before the next is asked for."""


def peek(chunks: Iterator[bytes], *starts: bytes) -> tuple[bytes, Iterator[bytes]]:
    """Return enough leading bytes to test for these prefixes, and an iterator of all the chunks."""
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
    """Transcode to UTF-8. Undecodable bytes become invalid UTF-8, so only their record is lost."""
    if is_utf8(encoding):
        yield from chunks
        return
    decoder = codecs.getincrementaldecoder(encoding)(KEEP_INVALID)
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
