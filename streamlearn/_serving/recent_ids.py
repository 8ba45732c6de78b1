"""The ids of the latest events learned, so that a retry is not learned twice."""

import base64
from collections import deque
from collections.abc import Iterable, Sequence
from hashlib import blake2b

from streamlearn._sources.block import Block

DIGEST_BYTES = 8  # With 100,000 kept, one new id in 10^14 is taken for an old one.


def digests_of(block: Block, by_key: bool) -> list[bytes | None]:
    """Return None for an event without an id. With `by_key`, each key has ids of its own."""
    if block.ids is None:
        return [None] * len(block)
    ids = [block.ids.values[code] for code in block.ids.codes.tolist()]
    if by_key and block.keys:
        keys = [block.keys.values[code] for code in block.keys.codes.tolist()]
        ids = [id and f"{len(key)} {key}{id}" for key, id in zip(keys, ids, strict=True)]
    return [blake2b(id.encode(), digest_size=DIGEST_BYTES).digest() if id else None for id in ids]


class RecentIds:
    def __init__(self, capacity: int, state: str) -> None:
        self._capacity = capacity
        self._order: deque[bytes] = deque()
        self._all: set[bytes] = set()
        saved = base64.b64decode(state)
        starts = range(0, len(saved), DIGEST_BYTES)
        self.add(dict.fromkeys(saved[start : start + DIGEST_BYTES] for start in starts))

    def unseen(self, digests: Sequence[bytes | None]) -> list[int]:
        """Return the indices of the digests that are neither known nor earlier in the list."""
        first = {digests[i]: i for i in reversed(range(len(digests)))}
        return [
            i
            for i, digest in enumerate(digests)
            if digest is None or (first[digest] == i and digest not in self._all)
        ]

    def add(self, digests: Iterable[bytes | None]) -> None:
        for digest in filter(None, digests):
            self._order.append(digest)
            self._all.add(digest)
            if len(self._order) > self._capacity:
                self._all.remove(self._order.popleft())

    def state(self) -> str:
        return base64.b64encode(b"".join(self._order)).decode()
