"""Recognises a file that was read before, even if it has been moved, rotated or compressed."""

import gzip
import re
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Self

from streamlearn._file_digest import Readable, digest_of, ends_of, read_at
from streamlearn._sources.transports.positions import Position, Positions
from streamlearn._startup import frozen_dataclass
from streamlearn._storage import as_count

HEAD_BYTES = 1024
GZIP = b"\x1f\x8b"


@frozen_dataclass
class Fingerprint:
    """A file matches if its first `size` bytes have this `digest`. The other fields are hints."""

    path: str  # Absolute. After a rotation, still the name that was asked for.
    inode: int
    size: int
    digest: int
    verbatim: bool = False  # The text is the file's own bytes.
    head: int | None = None  # A checksum of the start, which rules most files out at once.
    # Of a gzipped file's content: its size, digest and head. They outlast compressing it anew.
    content: Sequence[int] | None = None

    def __post_init__(self) -> None:
        # This validates the fields, which may come from a damaged checkpoint.
        Path(self.path).with_name("sibling")
        as_count(self.size)
        self.of_content()

    def of_content(self) -> "Fingerprint | None":
        if self.content is None:
            return None
        size, digest, head = self.content
        return Fingerprint(self.path, self.inode, size, digest, head=head)

    @classmethod
    def of(cls, path: Path, inode: int, size: int, ends: tuple[bytes, bytes]) -> Self:
        return cls(str(path), inode, size, digest_of(ends), head=zlib.crc32(ends[0][:HEAD_BYTES]))

    def narrowed(self, file: Readable, size: int) -> "Fingerprint":
        """Return a fingerprint of the consumed rows alone, so that the user may edit the rest."""
        narrow = Fingerprint.of(Path(self.path), self.inode, size, ends_of(file, size))
        return replace(narrow, verbatim=True) if FileMatcher(file).matches(self) else self


def file_positions(positions: Iterable[Position]) -> list[tuple[Position, Fingerprint]]:
    """Return the positions that belong to files, which are those that name no transport."""
    pairs = ((position, position.transport_state) for position in positions)
    return [(position, Fingerprint(**at)) for position, at in pairs if "transport" not in at]


@lru_cache(1)  # A run may name thousands of files, and this is called for each.
def saved_files(positions: Positions) -> list[tuple[Position, Fingerprint]]:
    return file_positions(positions.saved)


class FileMatcher:
    """Tests fingerprints against one open file, and against its content if it is gzipped."""

    def __init__(self, file: Readable) -> None:
        self._file, self._head = file, read_at(file, 0, HEAD_BYTES)
        self._unzipped = None
        if self._head.startswith(GZIP):
            file.seek(0)
            with suppress(OSError, EOFError, zlib.error):
                self._unzipped = FileMatcher(gzip.GzipFile(fileobj=file))

    def matches(self, fingerprint: Fingerprint) -> bool:
        if self.matches_raw(fingerprint):
            return True
        with suppress(OSError, EOFError, zlib.error):
            if content := fingerprint.of_content():
                return (self._unzipped or self).matches_raw(content)
            return bool(self._unzipped and self._unzipped.matches_raw(fingerprint))
        return False

    def matches_raw(self, fingerprint: Fingerprint) -> bool:
        if fingerprint.head not in (None, zlib.crc32(self._head[: fingerprint.size])):
            return False
        if isinstance(self._file, gzip.GzipFile):
            self._file.rewind()  # The underlying file has been seeked since the last read.
        return digest_of(ends_of(self._file, fingerprint.size)) == fingerprint.digest


def matches(path: Path, *fingerprints: Fingerprint) -> bool:
    with suppress(OSError), path.open("rb", buffering=0) as file:
        return any(map(FileMatcher(file).matches, fingerprints))
    return False


def is_older_copy(whole: Fingerprint, written: int, fingerprint: Fingerprint) -> bool:
    """Whether a file is a prefix of one that was read further, and that still exists."""
    if whole.size < fingerprint.size and (
        whole.size < HEAD_BYTES or fingerprint.head in (None, whole.head)
    ):
        with suppress(OSError):
            original = Path(fingerprint.path)
            is_older = written <= original.stat().st_mtime_ns
            return is_older and matches(original, whole) and matches(original, fingerprint)
    return False


def are_related(*names: str) -> bool:
    """Whether two names may be those of one log, as with log.csv and log-2.csv.gz."""
    stems = sorted(name.lstrip(".").partition(".")[0] for name in names)
    return stems[1].startswith(stems[0])


def find_rotated(path: Path, fingerprint: Fingerprint) -> Path | None:
    """Return the file beside `path` that holds what `path` held."""
    found = [
        (inode != fingerprint.inode, other.suffix == ".gz", other)
        for other, inode, _ in _siblings(path)
        if inode == fingerprint.inode or are_related(path.name, other.name)
    ]
    return next((other for *_, other in sorted(found) if matches(other, fingerprint)), None)


def rotated_after(path: Path, rotated: Path, is_known: Callable[[Path], bool]) -> Path | None:
    """Return the oldest unread file whose name differs from `rotated` only in its numbers."""

    def shape(name: Path) -> str:
        return re.sub(r"\d+", "0", name.name.removesuffix(".gz"))

    files = {other: time for other, _, time in _siblings(path) if shape(other) == shape(rotated)}
    if rotated not in files or shape(rotated) == shape(path):  # shard1.csv, shard2.csv
        return None
    later = [other for other in files if other != rotated and files[other] >= files[rotated]]
    later.sort(key=lambda other: (files[other], other))
    return next((other for other in later if not is_known(other)), None)


def _siblings(path: Path) -> Iterator[tuple[Path, int, int]]:
    """Yield each other file in the folder that is not empty, its inode, and when it was written."""
    own, others = None, []
    with suppress(OSError):
        others = list(path.parent.iterdir())
        own = path.stat().st_ino
    for other in others:
        with suppress(OSError):
            status = other.stat()
            if other.is_file() and status.st_size and status.st_ino != own:
                yield other, status.st_ino, status.st_mtime_ns
