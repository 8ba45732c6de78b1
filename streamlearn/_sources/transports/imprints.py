"""How a file that was read is known again, wherever it has gone."""

import gzip
import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Self

from streamlearn._content import Readable, digest_of, ends_of, read_at
from streamlearn._sources.transports.places import Place, Places
from streamlearn._storage import as_count

HEAD_BYTES = 1024
GZIP = b"\x1f\x8b"


@dataclass(frozen=True)
class Imprint:
    """A file is this one if its first `size` bytes have this `digest`. The rest are hints."""

    path: str  # Absolute. After a rotation, still the name that was asked for.
    inode: int
    size: int
    digest: int
    verbatim: bool = False  # The text is the file's own bytes.
    head: int | None = None  # A checksum of the start, which rules most files out at once.

    def __post_init__(self) -> None:
        Path(self.path).with_name("sibling")  # It may come from a damaged checkpoint.
        as_count(self.size)

    @classmethod
    def of(cls, path: Path, inode: int, size: int, ends: tuple[bytes, bytes]) -> Self:
        return cls(str(path), inode, size, digest_of(ends), head=zlib.crc32(ends[0][:HEAD_BYTES]))

    def narrowed(self, file: Readable, size: int) -> "Imprint":
        """Know the file by the rows consumed alone, so that the rest of it may be mended."""
        narrow = Imprint.of(Path(self.path), self.inode, size, ends_of(file, size))
        return replace(narrow, verbatim=True) if Probe(file).holds(self) else self


def file_places(places: Iterable[Place]) -> list[tuple[Place, Imprint]]:
    """A position that names no transport is a file's."""
    pairs = ((place, place.position) for place in places)
    return [(place, Imprint(**at)) for place, at in pairs if "transport" not in at]


@lru_cache(1)  # A run may name thousands of files, and each asks.
def saved_files(places: Places) -> list[tuple[Place, Imprint]]:
    return file_places(places.saved)


class Probe:
    """Tries imprints on one open file. Compressing a file does not make it another."""

    def __init__(self, file: Readable) -> None:
        self._file, self._head = file, read_at(file, 0, HEAD_BYTES)
        self._unzipped = None
        if self._head.startswith(GZIP):
            file.seek(0)
            with suppress(OSError, EOFError, zlib.error):
                self._unzipped = Probe(gzip.GzipFile(fileobj=file))

    def holds(self, imprint: Imprint) -> bool:
        if self.holds_as_is(imprint):
            return True
        with suppress(OSError, EOFError, zlib.error):
            return bool(self._unzipped and self._unzipped.holds_as_is(imprint))
        return False

    def holds_as_is(self, imprint: Imprint) -> bool:
        if imprint.head not in (None, zlib.crc32(self._head[: imprint.size])):
            return False
        if isinstance(self._file, gzip.GzipFile):
            self._file.rewind()  # The file under it has been moved about.
        return digest_of(ends_of(self._file, imprint.size)) == imprint.digest


def holds(path: Path, *imprints: Imprint) -> bool:
    with suppress(OSError), path.open("rb", buffering=0) as file:
        return any(map(Probe(file).holds, imprints))
    return False


def is_older_copy(whole: Imprint, written: int, imprint: Imprint) -> bool:
    """Whether a file is the start of one that was read further, and is still there to show it."""
    if whole.size < imprint.size and (
        whole.size < HEAD_BYTES or imprint.head in (None, whole.head)
    ):
        with suppress(OSError):
            original = Path(imprint.path)
            is_older = written <= original.stat().st_mtime_ns
            return is_older and holds(original, whole) and holds(original, imprint)
    return False


def are_kin(*names: str) -> bool:
    """Whether two names may be those of one log, as with log.csv and log-2.csv.gz."""
    stems = sorted(name.lstrip(".").partition(".")[0] for name in names)
    return stems[1].startswith(stems[0])


def find_rotated(path: Path, imprint: Imprint) -> Path | None:
    """Return the file beside `path` that holds what `path` held."""
    found = [
        (inode != imprint.inode, other.suffix == ".gz", other)
        for other, inode, _ in _beside(path)
        if inode == imprint.inode or are_kin(path.name, other.name)
    ]
    return next((other for *_, other in sorted(found) if holds(other, imprint)), None)


def rotated_after(path: Path, rotated: Path, is_known: Callable[[Path], bool]) -> Path | None:
    """Return the oldest file yet unseen that is named as `rotated` is, but for the numbers."""

    def shape(name: Path) -> str:
        return re.sub(r"\d+", "0", name.name.removesuffix(".gz"))

    files = {other: time for other, _, time in _beside(path) if shape(other) == shape(rotated)}
    if rotated not in files or shape(rotated) == shape(path):  # shard1.csv, shard2.csv
        return None
    later = [other for other in files if other != rotated and files[other] >= files[rotated]]
    later.sort(key=lambda other: (files[other], other))
    return next((other for other in later if not is_known(other)), None)


def _beside(path: Path) -> Iterator[tuple[Path, int, int]]:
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
