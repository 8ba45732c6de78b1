"""`learn_many` and `predict_many`: takes the rows of a table through a learner's one model."""

from collections.abc import Callable, Hashable
from contextlib import ExitStack
from copy import deepcopy
from dataclasses import replace
from decimal import Decimal
from functools import partial
from itertools import chain
from numbers import Integral, Real
from typing import Any

import numpy as np

from streamlearn import _memory
from streamlearn._arrays import Coded, Floats, first_appearances
from streamlearn._errors import DataError
from streamlearn._estimators.tables import NUMERIC_KINDS, table_of, values_of
from streamlearn._kernel.model import BatchLoop, UpdateStats
from streamlearn._learner.labels import Labels
from streamlearn._learner.learner import Learner
from streamlearn._learner.prediction_batch import PredictionBatch

COPY_COST = 4  # Copying this many features costs about as much as a dry run of one value.


class MiniBatch:
    def __init__(self, rows: Any, learner: Learner) -> None:
        self.table, self._learner = table_of(rows), learner

    def learn(self, y: Any, sample_weight: Any) -> None:
        """After an error, none of the rows is learned."""
        learner, labels = self._learner, self._learner.task.labels
        with learner.adapter, ExitStack() as rollback:
            learner.adapter.check_not_frozen()
            rollback.callback(learner.set_schema, learner.schema)
            if labels:
                rollback.callback(labels.restore, labels.state())
            self._adopt_categorical_columns()
            n_known = learner.model.n_features
            n_outputs, n_events = learner.task.outputs, learner.model.solver.events
            targets = self._codes(y, labels) if labels else self._numbers(y, "y")
            loop = self._loop(targets, self._numbers(sample_weight, "w"))
            rollback.callback(self._snapshot(loop))
            loop.learn_all()
            rollback.pop_all()
            if n_outputs == 2 < learner.task.outputs:
                learner.task.note_third_label(n_events + int(np.argmax(targets > 1)))
            learner.reader.notice(learner.model.iter_names(n_known))

    def predict(self) -> PredictionBatch:
        with self._learner.adapter:
            self._check_column_names()
            loop = self._loop(self._repeated(np.nan), self._repeated(1.0))
            loop.keep_records(None, self._learner.task.outputs, 0, False)
            _, error = loop.run(np.arange(self.table.length))
        if error:
            raise error
        return PredictionBatch(loop.records)

    def _snapshot(self, loop: BatchLoop) -> Callable[[], None]:
        """Return a function that puts the model back as it is now, should the loop fail.

        A small batch for a wide model is checked by a dry run. Only a divergence can then fail it,
        so it is enough to save the slots that the batch uses.
        """
        model, labels = self._learner.model, self._learner.task.labels
        solver, n_features = model.solver, model.n_features
        has_new_labels = len(model.label_codes) != len(labels.codes if labels else ())
        if n_features > COPY_COST * self.table.n_values and not has_new_labels:
            slots, n_unseen = loop.dry_run()
            growth = 2 * solver.memory_usage(n_features + n_unseen) if n_unseen else 0
            if n_features + n_unseen <= solver.max_features and _memory.has_room(growth):
                if not solver.can_diverge:
                    return lambda: None
                if solver.has_sparse_updates(self.table.length):
                    restore_slots = solver.snapshot(slots)

                    def roll_back() -> None:
                        restore_slots()
                        model.truncate(n_features)

                    return roll_back
        lists = {"features": model.names, "label_codes": list(model.label_codes)}
        return partial(self._learner.replace_model, lists | {"solver": deepcopy(solver.state())})

    def _check_column_names(self) -> None:
        """Refuse to score an array after named columns, or the reverse: no feature would match."""
        learner, numbered = self._learner, self.table.is_numbered
        if numbered is None:
            return
        example = None
        for name in chain(learner.model.iter_names(), learner.columns, learner.config.text):
            if (kind := _is_numbered(name, learner.config.text)) == numbered:
                return
            if example is None and kind is not None:
                example = name
        if example is not None and numbered:
            raise DataError(
                f"X has no column names, but the model learned named features, such as "
                f"{example!r:.40}; pass the data frame itself, and not its values"
            )
        if example is not None:
            raise DataError(
                "X has named columns, but the model learned the numbered columns of an array; "
                "pass an array, such as X.to_numpy()"
            )

    def _adopt_categorical_columns(self) -> None:
        """A column that the model already knows as a number stays one."""
        learner, coded = self._learner, self.table.coded_columns()
        if coded := [name for name in coded if learner.reader.is_plain(name)]:
            known = set(learner.model.iter_names())
            new = [str(name) for name in coded if name not in known]
            categorical = (*learner.schema.categorical, *new)
            learner.set_schema(replace(learner.schema, categorical=categorical))

    def _loop(self, y: Floats, weights: Floats) -> BatchLoop:
        learner, keys = self._learner, self._repeated(np.intc(0))
        features, rows = self.table.features(learner.reader), np.arange(len(y))
        expected, is_learning = learner.adapter.expected_columns, not np.isnan(y[:1]).all()
        if expected and expected.names and is_learning:
            expected.observe(features.groups(()), len(y))
        return BatchLoop(features, rows, y, weights, keys, [learner.model], None, UpdateStats())

    def _repeated(self, value: Any) -> Any:
        return np.broadcast_to(value, self.table.length)

    def _column(self, column: Any, role: str) -> np.ndarray:
        values = values_of(column, role)
        if values.ndim and len(values) != self.table.length:
            raise DataError(f"X has {self.table.length} rows, but {role} has {len(values)}")
        return values

    def _numbers(self, column: Any, role: str) -> Floats:
        values = self._column(column, role)
        if values.dtype.kind not in NUMERIC_KINDS and not all(
            isinstance(value, Real | Decimal | np.bool_) for value in values.flat
        ):
            raise DataError(f"{role} must hold numbers, and no missing values")
        numbers = values.astype(float, copy=False)
        if np.isnan(numbers).any():
            raise DataError(f"{role} holds a missing value")
        return np.broadcast_to(numbers, self.table.length)

    def _codes(self, column: Any, labels: Labels) -> Floats:
        """Return each row's label code. New labels are added in the order that they come."""
        values = self._repeated(self._column(column, "y"))
        if values.dtype.kind in NUMERIC_KINDS:
            distinct = np.unique(values)
            coded = Coded(np.searchsorted(distinct, values).astype(np.intc), distinct.tolist())
        else:
            coded = Coded.of(values.tolist())
        label_codes = np.empty(len(coded.values))
        for code in coded.codes[first_appearances(coded.codes)].tolist():
            label_codes[code] = labels.add(coded.values[code])
        return np.asarray(label_codes[coded.codes])


def _is_numbered(name: Hashable, text_columns: tuple[str, ...]) -> bool | None:
    """Return whether a feature is from a column that is known by its position, or None if unclear.

    Such a column gives `3`, or with categories `"3=red"` or `"3.hour=09"`.
    """
    if not isinstance(name, str):
        return True if isinstance(name, Integral) else None
    column, equals, _ = name.partition("=")
    return bool(equals or name in text_columns) and column.partition(".")[0].isdigit()
