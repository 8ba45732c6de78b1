"""What was said about some events: the lines that the kernel writes, by their columns."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from streamlearn._arrays import Codes, Floats, Indices

ROW, EVENT, ANSWERED, KEY, WEIGHT, Y, OWN_Y, Z, REST = range(9)  # As in _kernel/said.pxd.


@dataclass(frozen=True)
class PredictionBatch:
    lines: Floats
    baselines: int = 0

    def __len__(self) -> int:
        return len(self.lines)

    def having(self, column: int) -> "PredictionBatch":
        """Return the lines that hold a number in this column."""
        known = ~np.isnan(self.lines[:, column])
        return self if known.all() else PredictionBatch(self.lines[known], self.baselines)

    @cached_property
    def rows(self) -> Indices:
        """In the block that brought each event or, for a late label, that label."""
        return self.lines[:, ROW].astype(np.intp)

    @property
    def events(self) -> Floats:
        return self.lines[:, EVENT]

    @property
    def answered(self) -> Floats:
        """How many events had come when each label did."""
        return self.lines[:, ANSWERED]

    @cached_property
    def keys(self) -> Codes:
        return self.lines[:, KEY].astype(np.intc)

    @property
    def weights(self) -> Floats:
        return self.lines[:, WEIGHT]

    @property
    def y(self) -> Floats:
        """A number or a label's code, or NaN."""
        return self.lines[:, Y]

    @property
    def own_y(self) -> Floats:
        """The same, as each key's model numbers its labels."""
        return self.lines[:, OWN_Y]

    @property
    def z(self) -> Floats:
        return self.lines[:, Z]

    @property
    def guesses(self) -> Floats:
        """A column for each baseline."""
        return self.lines[:, REST : REST + self.baselines]

    @property
    def outputs(self) -> Floats:
        """What the head said besides z. For a classifier, a column for each label's code."""
        return self.lines[:, REST + self.baselines :]
