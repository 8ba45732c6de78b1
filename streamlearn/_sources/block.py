"""A block of events: all the complete records that had arrived when it was read."""

from bisect import bisect_right
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamlearn._arrays import Coded, Floats, Indices
from streamlearn._kernel.features import Features
from streamlearn._sources.table import Fault, Locations
from streamlearn._sources.transports.positions import Position
from streamlearn._startup import frozen_dataclass

Label = tuple[Hashable, str]  # A label's value, and its text in the input.


@frozen_dataclass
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
    locations: Locations
    faults: Sequence[Fault]  # In order, from the end of the previous block up to `position`.
    position: Position
    text: Callable[[int], str]  # Returns the original text of a row of `features`, for --rejects.
    numbers: Floats | None = None  # Each event's number in the input, if they are out of order.

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def parts(self) -> Sequence["Block"]:
        """Its rows as a block for each source, with that source's faults and position."""
        return (self,)

    @property
    def is_labelled(self) -> NDArray[np.bool_]:
        if self.labels is None:
            return ~np.isnan(self.y)
        return np.array([label is not None for label in self.labels.values])[self.labels.codes]

    def event(self, i: int) -> dict[str, Any]:
        return self.features.event(self.rows[i])

    def where(self, i: int) -> str:
        return f"{self.source}, line {self.locations.lines[i]}"

    def rejecting(self, rejected: Iterable[tuple[int, str | None, str]]) -> "Block":
        """Return the block with a skipped-row fault added for each (event, column, reason)."""
        skipped = [
            self.locations.fault(i, reason, column, self.text(self.rows[i]))
            for i, column, reason in rejected
        ]
        return replace(self, faults=sorted([*self.faults, *skipped], key=lambda fault: fault.end))

    def split(self, count: int) -> tuple["Block", "Block"]:
        """Return the first `count` events, at least one, and the rest."""
        offset, line = self.locations.after(count - 1)
        cut = bisect_right(self.faults, offset, key=lambda fault: fault.end)
        position = replace(self.position, offset=offset, line=line)
        head = self._part(slice(count), self.faults[:cut], position)
        return head, self._part(slice(count, None), self.faults[cut:], self.position)

    def only(self, events: slice | Indices) -> "Block":
        return self._part(events, self.faults, self.position)

    def _part(
        self, events: slice | Indices, faults: Sequence[Fault], position: Position
    ) -> "Block":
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
            self.locations[events],
            faults,
            position,
            self.text,
            None if self.numbers is None else self.numbers[events],
        )
