"""Takes the rows of a table through a learner's one model."""

from contextlib import ExitStack
from dataclasses import replace
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np

from streamlearn._arrays import Coded, Floats, first_appearances
from streamlearn._errors import DataError
from streamlearn._estimators.tables import NUMBERS, table_of, values_of
from streamlearn._kernel.model import BatchLoop, UpdateStats
from streamlearn._learner.labels import Labels
from streamlearn._learner.learner import Learner
from streamlearn._learner.prediction_batch import PredictionBatch


class Many:
    def __init__(self, rows: Any, learner: Learner) -> None:
        self.rows, self._learner = table_of(rows), learner

    def learn(self, y: Any, w: Any) -> None:
        learner, labels = self._learner, self._learner.task.labels
        with learner.adapter, ExitStack() as undo:  # After an error, none of the rows is learned.
            undo.callback(learner.set_schema, learner.schema)
            if labels:
                undo.callback(labels.restore, labels.state())
            self._take_up_categories()
            known = len(learner.model.names)
            targets = self._codes(y, labels) if labels else self._numbers(y, "y")
            replay = self._replay(targets, self._numbers(w, "w"))
            undo.callback(learner.prepare_rollback(replay, self.rows.length, self.rows.values))
            replay.learn_all()
            undo.pop_all()
            learner.reader.notice(learner.model.names[known:])

    def predict(self) -> PredictionBatch:
        with self._learner.adapter:
            replay = self._replay(self._filled(np.nan), self._filled(1.0))
            replay.keep_records(None, self._learner.task.outputs, 0, False)
            _, error = replay.run(np.arange(self.rows.length))
        if error:
            raise error
        return PredictionBatch(replay.records)

    def _take_up_categories(self) -> None:
        """A column that the model already knows as a quantity stays one."""
        learner, coded = self._learner, self.rows.coded_columns()
        if coded := [name for name in coded if learner.reader.is_plain(name)]:
            new = [str(name) for name in coded if name not in learner.model.names]
            learner.set_schema(
                replace(learner.schema, categorical=(*learner.schema.categorical, *new))
            )

    def _replay(self, y: Floats, weights: Floats) -> BatchLoop:
        learner, keys = self._learner, self._filled(np.intc(0))
        features, rows = self.rows.features(learner.reader), np.arange(len(y))
        if (
            (awaited := learner.adapter.expected_columns)
            and awaited.names
            and not np.isnan(y[:1]).all()
        ):
            awaited.look(features.groups(()), len(y))
        return BatchLoop(features, rows, y, weights, keys, [learner.model], None, UpdateStats())

    def _filled(self, value: Any) -> Any:
        return np.broadcast_to(value, self.rows.length)

    def _column(self, column: Any, role: str) -> np.ndarray:
        values = values_of(column, role)
        if values.ndim and len(values) != self.rows.length:
            raise DataError(f"X has {self.rows.length} rows, but {role} has {len(values)}")
        return values

    def _numbers(self, column: Any, role: str) -> Floats:
        values = self._column(column, role)
        if values.dtype.kind not in NUMBERS and not all(
            isinstance(value, Real | Decimal | np.bool_) for value in values.flat
        ):
            raise DataError(f"{role} must hold numbers, and no missing values")
        numbers = values.astype(float, copy=False)
        if np.isnan(numbers).any():
            raise DataError(f"{role} holds a missing value")
        return np.broadcast_to(numbers, self.rows.length)

    def _codes(self, column: Any, labels: Labels) -> Floats:
        """Return each row's code, taking the labels in as they come."""
        values = self._filled(self._column(column, "y"))
        if values.dtype.kind in NUMBERS:
            found = np.unique(values)
            coded = Coded(np.searchsorted(found, values).astype(np.intc), found.tolist())
        else:
            coded = Coded.of(values.tolist())
        ours = np.empty(len(coded.values))
        for code in coded.codes[first_appearances(coded.codes)].tolist():
            ours[code] = labels.add(coded.values[code])
        return np.asarray(ours[coded.codes])
