"""How far a file has been read, and how to know it again."""

import threading
from collections.abc import Collection
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from streamlearn._sources.formats.dialect import Dialect
from streamlearn._sources.transports.source import STDIN, Source


@dataclass(frozen=True)
class Place:
    path: str | None = None  # Absolute; None for a pipe.
    inode: int = 0
    size: int = 0  # The bytes of the file that `digest` stands for.
    digest: int = 0
    offset: int = 0  # Into the text, once unzipped and in UTF-8.
    line: int = 1
    dialect: Dialect | None = None
    verbatim: bool = False  # The text is the file's own bytes.

    def narrowed(self) -> "Place":
        """Know the file by the rows consumed alone, so that the rest of it may be mended."""
        if self.path and self.verbatim and self.size > self.offset:
            with suppress(OSError), closing(Source(self.path, threading.Event())) as source:
                if source.digest_of(self.size) == self.digest:
                    return replace(self, size=self.offset, digest=source.digest_of(self.offset))
        return self


def find_place(path: str, places: Collection[Place]) -> Place | None:
    """Return how far this same file was read before. It may have grown, or been renamed."""
    if path == STDIN or not Path(path).is_file():
        return None
    resolved = str(Path(path).resolve())
    with closing(Source(path, threading.Event())) as source:
        for place in places:
            same_file = place.path == resolved or place.inode == source.inode
            if same_file and source.digest_of(place.size) == place.digest:
                return place
    return None
