"""The ids of the latest events learned, so that a retry is not learned twice."""

import base64
from collections import OrderedDict
from collections.abc import Sequence
from hashlib import blake2b
from operator import itemgetter

from streamlearn._serving.events import RequestError
from streamlearn._sources.block import Block
from streamlearn._storage import State

DIGEST_BYTES = 8  # With 100,000 kept, one new id in 10^14 is taken for an old one.
UNKNOWN = bytes(DIGEST_BYTES)  # Stands for a content that was not kept.


def digests_of(block: Block, by_key: bool) -> list[bytes | None]:
    """Return None for an event without an id. With `by_key`, each key has ids of its own."""
    if block.ids is None:
        return [None] * len(block)
    ids = [block.ids.values[code] for code in block.ids.codes.tolist()]
    if by_key and block.keys:
        keys = [block.keys.values[code] for code in block.keys.codes.tolist()]
        ids = [id and f"{len(key)} {key}{id}" for key, id in zip(keys, ids, strict=True)]
    return [blake2b(id.encode(), digest_size=DIGEST_BYTES).digest() if id else None for id in ids]


def content_of(block: Block, i: int) -> bytes:
    """Return a digest of what an event teaches, however its fields were ordered or spelled."""
    label = block.labels and block.labels.at(i)
    y = str(label[0]).casefold() if label else float(block.y[i])
    text = repr((sorted(block.event(i).items(), key=itemgetter(0)), y, float(block.weights[i])))
    return blake2b(text.encode(errors="replace"), digest_size=DIGEST_BYTES).digest()


class RecentIds:
    def __init__(self, capacity: int, state: State) -> None:
        self._capacity = capacity
        self._all = OrderedDict[bytes, bytes]()  # The digest of each one's content.
        ids, contents = base64.b64decode(state["ids"]), base64.b64decode(state["contents"])
        for start in range(0, len(ids), DIGEST_BYTES):
            own = slice(start, start + DIGEST_BYTES)
            if ids[own] not in self._all:
                self.add(ids[own], contents[own] or UNKNOWN)

    def check(self, block: Block, digests: Sequence[bytes | None]) -> None:
        """Refuse an id that was, or is earlier in the block, that of another event."""
        first: dict[bytes, int] = {}
        for i, digest in enumerate(digests):
            if digest and (first.setdefault(digest, i) < i or digest in self._all):
                before = self._all.get(digest) or content_of(block, first[digest])
                if before not in (UNKNOWN, content_of(block, i)):
                    raise RequestError(409, f"{block.where(i)}: another event has had this id")

    def unseen(self, digests: Sequence[bytes | None]) -> list[int]:
        """Return the indices of the digests that are neither known nor earlier in the list."""
        first = {digests[i]: i for i in reversed(range(len(digests)))}
        return [
            i
            for i, digest in enumerate(digests)
            if digest is None or (first[digest] == i and digest not in self._all)
        ]

    def add(self, digest: bytes, content: bytes) -> None:
        self._all[digest] = content
        if len(self._all) > self._capacity:
            self._all.popitem(last=False)

    def forget(self, digests: Sequence[bytes | None]) -> None:
        for digest in filter(None, digests):
            self._all.pop(digest, None)

    def state(self) -> State:
        parts = {"ids": [*self._all], "contents": [*self._all.values()]}
        return {name: base64.b64encode(b"".join(each)).decode() for name, each in parts.items()}
