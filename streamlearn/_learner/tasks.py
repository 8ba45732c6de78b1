"""A task defines what a target is, and how a solver's output becomes a prediction."""

import math
import sys
from collections.abc import Callable, Hashable, Iterator
from dataclasses import field
from typing import Any, ClassVar

import numpy as np

from streamlearn._arrays import Coded, Floats, first_appearances
from streamlearn._errors import DataError, EventError
from streamlearn._kernel.losses import Loss, Squared
from streamlearn._kernel.model import Baselines, MajorityOfTwo
from streamlearn._kernel.pooling import Pooled
from streamlearn._kernel.solver import Solver
from streamlearn._learner.config import ModelConfig
from streamlearn._learner.labels import Labels
from streamlearn._learner.prediction_batch import PredictionBatch
from streamlearn._sources.block import Block
from streamlearn._sources.block_builder import TargetType
from streamlearn._sources.cells.schema import Schema
from streamlearn._startup import frozen_dataclass

Column = Floats | Coded[str]

SETTLING_LABELS = 100  # After so many labels of two classes, class 1 stays even if a third comes.


@frozen_dataclass
class Targets:
    """Each event's number or label code. If there is an error, they end before its event."""

    y: Floats  # It is infinite for a label that is refused.
    reasons: dict[int, str] = field(default_factory=dict)  # Why, by the label's code in the block.
    error: DataError | None = None


class Task:
    """The target is a number, and ŷ = z."""

    target: ClassVar[TargetType] = TargetType.NUMBER
    baselines: ClassVar[type[Baselines]] = Baselines
    boundary: ClassVar[float | None] = None  # The z at which class 1 begins.
    converges: ClassVar[bool] = False  # Whether a pass without a mistake ends the learning.
    loss: Loss = Squared()  # A regression's.
    labels: Labels | None = None
    keeps_positive_class = False  # Set when a third label comes into a long binary stream.
    # Gives each key's model its own classes. Without it, a solver learns the codes as numbers.
    assign_class: Callable[[list[int], int], int] | None = None

    @property
    def outputs(self) -> int:
        """How many numbers the solver gives besides z."""
        return 0

    def wrap(self, new_solver: Callable[[], Solver], schema: Schema) -> Solver:
        """Return a new solver for one key, inside any other that the task needs."""
        return new_solver()

    def pooled(self, new_solver: Callable[[], Solver]) -> tuple[Solver, Pooled]:
        """Return one solver for all the keys, and the pool, which is that or is inside it."""
        pool = Pooled(new_solver, None)
        return pool, pool

    def adjust_schema(self, schema: Schema) -> Schema:
        """Return the schema with any change that the task needs."""
        return schema

    def check_schema(self, schema: Schema) -> None:
        """Raise `SettingsError` if a column that the task needs has not been named."""

    def reconfigure(self, config: ModelConfig) -> None:
        """Apply the settings that do not affect learning, such as a threshold."""

    def note_third_label(self, n_earlier_labels: int) -> None:
        self.keeps_positive_class |= n_earlier_labels >= SETTLING_LABELS

    def targets(self, block: Block) -> Targets:
        return Targets(block.y)

    def is_target(self, y: float) -> bool:
        return y == y

    def link(self, output: float) -> float:
        """Return the z that a solver's output stands for."""
        if not self.loss.has_log_link:
            return output
        return math.log(max(output, sys.float_info.min))

    def estimates(self, batch: PredictionBatch) -> Floats:
        """Return ŷ for labelled events, as a number or a label code like their `y`."""
        return batch.z

    def trace_values(self, batch: PredictionBatch) -> tuple[float, float]:
        """Return one event's ŷ and y, as the update rule uses them."""
        return float(batch.z[0]), float(batch.class_index[0])

    def columns(self, batch: PredictionBatch) -> dict[str, Column]:
        """Return the fields of a row of predictions."""
        return {"y": batch.y, "prediction": batch.z}

    def objects(self, batch: PredictionBatch) -> dict[str, Iterator[Any]]:
        """Return the further fields that only JSON output can hold."""
        return {}

    def predictions(self, batch: PredictionBatch) -> list[Any]:
        """Return the predictions as Python values."""
        return list(batch.z.tolist())


class Classification(Task):
    """The target is a label. This base class lets a regression learn two labels as 0 and 1."""

    target = TargetType.LABEL
    baselines: ClassVar[type[Baselines]] = MajorityOfTwo
    boundary = 0.5
    labels: Labels

    def __init__(self, labels: Labels) -> None:
        self.labels = labels

    def targets(self, block: Block) -> Targets:
        if block.labels is None:
            return Targets(block.y)
        codes, values = block.labels.codes, block.labels.values
        y, reasons = np.full(len(values), np.nan), {}
        for i in first_appearances(codes):
            if label := values[codes[i]]:
                try:
                    y[codes[i]] = self.labels.add(self.labels.match(label[0]), label[1])
                except EventError as error:
                    y[codes[i]], reasons[int(codes[i])] = np.inf, str(error)
                except DataError as error:
                    return Targets(y[codes[:i]], reasons, error)
        return Targets(y[codes], reasons)

    def is_target(self, y: float) -> bool:
        return y in self.labels.codes.values()

    @property
    def has_positive_class(self) -> bool:
        return len(self.labels.codes) <= 2 or self.is_positive_class_fixed

    @property
    def is_positive_class_fixed(self) -> bool:
        """Whether there is a class 1 even among many labels."""
        return self.labels.positive is not None or self.keeps_positive_class

    def class_of(self, estimates: Floats) -> Floats:
        return np.where(estimates >= 0.5, 1.0, 0.0)

    def errors(self, y: Floats, estimates: Floats) -> Floats:
        return y - estimates

    def ranks(self, batch: PredictionBatch) -> Floats:
        """Return a number for each labelled event that is higher as class 1 is more likely."""
        return np.where(batch.class_index == batch.y, batch.z, -batch.z)

    def _as_text(self, codes: Floats) -> Coded[str]:
        texts = self.labels.texts
        return Coded(np.nan_to_num(codes, nan=len(texts)).astype(np.intc), [*texts, ""])


class BinaryClassification(Classification):
    """Two labels, and ŷ = step(z)."""

    boundary = 0.0
    converges = True

    def __init__(self, positive: Hashable) -> None:
        super().__init__(Labels(positive))
        self.assign_class = self.labels.class_after

    @property
    def outputs(self) -> int:
        return 2

    def estimates(self, batch: PredictionBatch) -> Floats:
        return np.where((batch.z >= 0) ^ (batch.class_index != batch.y), 1.0, 0.0)

    def trace_values(self, batch: PredictionBatch) -> tuple[float, float]:
        return int(batch.z[0] >= 0), float(batch.class_index[0])

    def columns(self, batch: PredictionBatch) -> dict[str, Column]:
        """Write each prediction using only the labels that its model had seen at the time."""
        seen = ~np.isnan(batch.outputs)
        known = self.labels.codes.values()
        early = [[], [0] * (0 in known), [1] * (1 in known)]
        texts = [text for codes in early for text in self.labels.subset(codes).texts]
        sides = np.where(seen[:, 0] & seen[:, 1], batch.outputs[:, 1] == 1, batch.z >= 0)
        codes = (2 * seen[:, 0] + 4 * seen[:, 1] + sides).astype(np.intc)
        texts = [*texts, *self.labels.texts, ""]
        prediction = Coded(np.where(np.isnan(batch.z), np.intc(len(texts) - 1), codes), texts)
        return {"y": self._as_text(batch.y), "prediction": prediction, "score": batch.z}

    def predictions(self, batch: PredictionBatch) -> list[Any]:
        return [self.labels.names[side] for side in (batch.z >= 0).tolist()]
