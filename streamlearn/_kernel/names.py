"""A list of feature names that takes a few bytes for each, however long it grows."""

import marshal
import zlib
from collections.abc import Hashable, Iterator
from itertools import chain

CHUNK = 1024


class NameList:
    """Names are seldom read, so all but the newest are kept in compressed chunks."""

    __slots__ = ("_chunks", "_newest")

    def __init__(self) -> None:
        self._chunks: tuple[bytes | list[Hashable], ...] = ()
        self._newest: list[Hashable] = []

    def __len__(self) -> int:
        return CHUNK * len(self._chunks) + len(self._newest)

    def __iter__(self) -> Iterator[Hashable]:
        return self.starting_at(0)

    def starting_at(self, start: int) -> Iterator[Hashable]:
        chunks = map(_unpacked, (*self._chunks, self._newest)[start // CHUNK :])
        return chain(next(chunks, [])[start % CHUNK :], chain.from_iterable(chunks))

    def extend(self, names: list[Hashable]) -> None:
        self._newest += names
        if (whole := len(self._newest) // CHUNK * CHUNK) > 0:
            chunks = (self._newest[start : start + CHUNK] for start in range(0, whole, CHUNK))
            self._chunks += tuple(map(_packed, chunks))
            del self._newest[:whole]

    def truncate(self, size: int) -> None:
        kept = size // CHUNK
        self._newest = _unpacked((*self._chunks, self._newest)[kept])[: size % CHUNK]
        self._chunks = self._chunks[:kept]


def _packed(names: list[Hashable]) -> bytes | list[Hashable]:
    return zlib.compress(marshal.dumps(names), 1) if _are_plain(names) else names


def _unpacked(chunk: bytes | list[Hashable]) -> list[Hashable]:
    return marshal.loads(zlib.decompress(chunk)) if isinstance(chunk, bytes) else chunk


def _are_plain(names: list[Hashable]) -> bool:
    """Return whether marshal would keep the types. From Python, a name may be of any type."""
    types = set(map(type, names))
    if tuple not in types:
        return types <= {str, int}
    items = [item for name in names if type(name) is tuple for item in name]
    return types <= {str, int, tuple} and _are_plain(items)
