"""One block made of the rows of several sources, so that merging them by time stays fast."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from streamlearn._arrays import Coded, Indices
from streamlearn._kernel.features import Features
from streamlearn._sources.block import Block
from streamlearn._sources.table import Locations
from streamlearn._startup import frozen_dataclass

T = TypeVar("T")


@frozen_dataclass
class InterleavedBlock(Block):
    """Event i is the next one of `originals[origins[i]]`. Its position is that of the last."""

    originals: Sequence[Block] = ()
    origins: Indices | None = None

    @property
    def parts(self) -> Sequence[Block]:
        return self.originals

    def _origin(self, i: int) -> tuple[int, int]:
        """Return the index of an event's original block, and its index there."""
        assert self.origins is not None
        k = int(self.origins[i])
        return k, int(np.count_nonzero(self.origins[:i] == k))

    def where(self, i: int) -> str:
        k, own = self._origin(i)
        return self.originals[k].where(own)

    def rejecting(self, rejected: Iterable[tuple[int, str | None, str]]) -> Block:
        by_part: list[list[tuple[int, str | None, str]]] = [[] for _ in self.originals]
        for i, column, reason in rejected:
            k, own = self._origin(i)
            by_part[k].append((own, column, reason))
        parts = [part.rejecting(each) for part, each in zip(self.originals, by_part, strict=True)]
        return replace(self, originals=parts, faults=[f for part in parts for f in part.faults])

    def split(self, count: int) -> tuple[Block, Block]:
        assert self.origins is not None
        counts = np.bincount(self.origins[:count], minlength=len(self.originals)).tolist()
        halves = [
            (part, part) if n in (0, len(part)) else part.split(n)
            for part, n in zip(self.originals, counts, strict=True)
        ]
        heads, tails = zip(*halves, strict=True)
        return self._slice(slice(count), heads), self._slice(slice(count, None), tails)

    def _slice(self, events: slice, parts: Sequence[Block]) -> Block:
        assert self.origins is not None
        used, origins = np.unique(self.origins[events], return_inverse=True)
        return _with_parts(self.only(events), [parts[k] for k in used], origins)


def interleaved(parts: Sequence[Block], order: Indices) -> Block:
    """Join blocks of tabular rows. `order` indexes their events, as if they were end to end."""
    if len(parts) == 1:
        return parts[0]
    locations = zip(*(vars(part.locations).values() for part in parts), strict=True)
    joined = replace(
        parts[0],
        features=_joined_features(parts),
        rows=np.arange(len(order)),
        y=np.concatenate([part.y for part in parts]),
        labels=_joined([part.labels for part in parts]),
        target=next((part.target for part in parts if part.target), ""),
        weights=np.concatenate([part.weights for part in parts]),
        ids=_joined([part.ids for part in parts]),
        keys=_joined([part.keys for part in parts]),
        locations=Locations(*map(np.concatenate, locations)),
    )
    origins = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
    return _with_parts(joined.only(order), parts, origins[order])


def _with_parts(block: Block, parts: Sequence[Block], origins: Indices) -> Block:
    last, faults = parts[origins[-1]], [fault for part in parts for fault in part.faults]
    own = {"source": last.source, "position": last.position, "faults": faults}
    return InterleavedBlock(**vars(block) | own, originals=parts, origins=origins)


def _joined(columns: Sequence[Coded[T] | None]) -> Coded[T] | None:
    values: list[T] = []
    codes = []
    for column in columns:
        if column is None:
            return None
        used, own = np.unique(column.codes, return_inverse=True)
        codes.append(own + len(values))
        values += map(column.values.__getitem__, used.tolist())
    return Coded(np.concatenate(codes).astype(np.intc), values)


def _joined_features(parts: Sequence[Block]) -> Features:
    """A column that a source lacks is missing in its rows."""
    numbers, cells, sizes = {}, [], []
    total, start = sum(map(len, parts)), 0
    for part in parts:
        features, end = part.features, start + len(part)
        for j, array in enumerate(features.arrays):
            if (name := features.names[j]) not in numbers:
                numbers[name] = np.full(total, np.nan)
            numbers[name][start:end] = array[part.rows]
        starts = np.asarray(features.starts)
        sizes.append(size := starts[part.rows + 1] - starts[part.rows])
        entries = np.repeat(starts[part.rows] - (size.cumsum() - size), size) + np.arange(
            size.sum()
        )
        cells.append(Coded(np.asarray(features.codes)[entries], features.cells))
        start = end
    coded = _joined(cells)
    assert coded
    starts = np.append(0, np.concatenate(sizes).cumsum())
    return Features([*numbers], numbers.values(), coded.values, starts, coded.codes)
