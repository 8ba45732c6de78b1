"""The predictions for some events: a view of the records that the kernel writes."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from streamlearn._arrays import Codes, Floats, Indices
from streamlearn._startup import frozen_dataclass

# The fields of `Record` in _kernel/model/record.pxi.
ROW, EVENT, LABELLED_AT, KEY, WEIGHT, Y, CLASS_INDEX, Z, REST = range(9)


@frozen_dataclass
class PredictionBatch:
    records: Floats
    n_baselines: int = 0
    ids: list[str] | None = None  # Of joined events, whose own rows may be in earlier blocks.

    def __len__(self) -> int:
        return len(self.records)

    def having(self, column: int) -> "PredictionBatch":
        """Return the records that hold a number in this column."""
        if not np.count_nonzero(unknown := np.isnan(self.records[:, column])):
            return self
        return PredictionBatch(self.records[~unknown], self.n_baselines)

    def ignoring(self, events: NDArray[np.bool_]) -> "PredictionBatch":
        """Return the same batch, in which these events have a weight of 0."""
        if not np.count_nonzero(events):
            return self
        records = self.records.copy()
        records[events, WEIGHT] = 0
        return PredictionBatch(records, self.n_baselines, self.ids)

    def renumbered(self, events: Floats) -> "PredictionBatch":
        records = self.records.copy()
        records[:, EVENT] = events
        return PredictionBatch(records, self.n_baselines)

    @cached_property
    def rows(self) -> Indices:
        """The row of each event in its block or, for a late label, the row of that label."""
        return self.records[:, ROW].astype(np.intp)

    @property
    def events(self) -> Floats:
        return self.records[:, EVENT]

    @property
    def answered(self) -> Floats:
        """How many events had come when each label did."""
        return self.records[:, LABELLED_AT]

    @cached_property
    def keys(self) -> Codes:
        return self.records[:, KEY].astype(np.intc)

    @property
    def weights(self) -> Floats:
        return self.records[:, WEIGHT]

    @property
    def y(self) -> Floats:
        """A number or a label's code, or NaN."""
        return self.records[:, Y]

    @property
    def class_index(self) -> Floats:
        """The same, as each key's model numbers its labels."""
        return self.records[:, CLASS_INDEX]

    @property
    def z(self) -> Floats:
        return self.records[:, Z]

    @property
    def baseline_predictions(self) -> Floats:
        """A column for each baseline."""
        return self.records[:, REST : REST + self.n_baselines]

    @property
    def outputs(self) -> Floats:
        """The solver's outputs besides z. For a classifier, a column for each label's code."""
        return self.records[:, REST + self.n_baselines :]
