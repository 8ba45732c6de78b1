"""A block of events: whatever whole records had arrived."""

from bisect import bisect_right
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar

import numpy as np

from streamlearn._arrays import Codes, Floats, Indices
from streamlearn._kernel.features import Features
from streamlearn._sources.table import Fault, Spots
from streamlearn._sources.transports.places import Place

T = TypeVar("T")
Label = tuple[Hashable, str]  # Its value, and how the input spelled it.


@dataclass(frozen=True)
class Coded(Generic[T]):
    """Event i has `values[codes[i]]`."""

    codes: Codes
    values: Sequence[T]

    def __getitem__(self, events: slice | Indices) -> "Coded[T]":
        return Coded(self.codes[events], self.values)

    def trimmed(self) -> "Coded[T]":
        """Return the same, without most of the values if this is a small part of a large block."""
        if len(self.codes) * 4 > len(self.values):
            return self
        used, codes = np.unique(self.codes, return_inverse=True)
        return Coded(codes.astype(np.intc), [self.values[code] for code in used.tolist()])

    def at(self, i: int) -> T:
        return self.values[int(self.codes[i])]


@dataclass(frozen=True)
class Block:
    source: str
    features: Features
    rows: Indices  # Each event's row in `features`.
    y: Floats  # NaN where the target is missing or is text.
    labels: Coded[Label | None] | None  # None when targets are read as numbers only.
    target: str  # The column's name.
    weights: Floats
    ids: Coded[str] | None
    keys: Coded[str] | None
    spots: Spots
    faults: Sequence[Fault]  # In order, from the end of the block before up to `place`.
    place: Place
    text: Callable[[int], str]  # Of a row of `features`, for the rejects.

    def __len__(self) -> int:
        return len(self.rows)

    def event(self, i: int) -> dict[str, Any]:
        return self.features.event(self.rows[i])

    def where(self, i: int) -> str:
        return f"{self.source}, line {self.spots.lines[i]}"

    def rejecting(self, refusals: Iterable[tuple[int, str | None, str]]) -> "Block":
        """Return the block with a skipped row among its faults for each (event, column, reason)."""
        skipped = [
            self.spots.fault(i, reason, column, self.text(self.rows[i]))
            for i, column, reason in refusals
        ]
        return replace(self, faults=sorted([*self.faults, *skipped], key=lambda fault: fault.end))

    def split(self, count: int) -> tuple["Block", "Block"]:
        """Return the first `count` events, at least one, and the rest."""
        offset, line = self.spots.after(count - 1)
        cut = bisect_right(self.faults, offset, key=lambda fault: fault.end)
        place = replace(self.place, offset=offset, line=line)
        head = self._part(slice(count), self.faults[:cut], place)
        return head, self._part(slice(count, None), self.faults[cut:], self.place)

    def only(self, events: Indices) -> "Block":
        return self._part(events, self.faults, self.place)

    def _part(self, events: slice | Indices, faults: Sequence[Fault], place: Place) -> "Block":
        return Block(
            self.source,
            self.features,
            self.rows[events],
            self.y[events],
            self.labels and self.labels[events],
            self.target,
            self.weights[events],
            self.ids and self.ids[events],
            self.keys and self.keys[events],
            self.spots[events],
            faults,
            place,
            self.text,
        )
