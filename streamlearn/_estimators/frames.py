"""Data frames, of any library that narwhals knows, as blocks for the kernel and back."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import narwhals as nw
import numpy as np

from streamlearn._arrays import Codes, Floats, factorise
from streamlearn._errors import DataError
from streamlearn._kernel.features import Features
from streamlearn._kernel.replay import Effects, Replay
from streamlearn._learner.learner import Learner
from streamlearn._learner.said import Said
from streamlearn._sources.cells.dicts import DictReader, Pairs


class Frame:
    def __init__(self, native: Any, learner: Learner) -> None:
        self._frame: nw.DataFrame[Any] = nw.from_native(native, eager_only=True)
        self._learner = learner
        self._schema = self._frame.schema

    def learn(self, y: Any, w: Any) -> None:
        learner = self._learner
        with learner.all_or_nothing():
            if coded := self._coded_columns():
                categorical = (*learner.meaning.categorical, *coded)
                learner.mean(replace(learner.meaning, categorical=categorical))
            if labels := learner.task.labels:
                codes, distinct = self._labels(y)
                targets = np.array([labels.add(label) for label in distinct], float)[codes]
            else:
                targets = self._numbers(y, "y")
            self._run(self._replay(targets, self._numbers(w, "w")))

    def said(self) -> Said:
        count = len(self._frame)
        with self._learner.door:
            replay = self._replay(np.broadcast_to(np.nan, count), np.broadcast_to(1.0, count))
            replay.record(None, self._learner.task.outputs, 0, False)
            self._run(replay)
        return Said(replay.lines)

    def _replay(self, y: Floats, weights: Floats) -> Replay:
        learner, keys = self._learner, np.broadcast_to(np.intc(0), len(y))
        features, rows = self._features(learner.reader), np.arange(len(y))
        if (awaited := learner.door.awaited) and awaited.names and not np.isnan(y[:1]).all():
            awaited.look(features.groups(()), len(y))
        return Replay(features, rows, y, weights, keys, [learner.model], None, Effects())

    def _run(self, replay: Replay) -> None:
        _, error = replay.run(np.arange(len(self._frame)))
        if error:
            raise error

    def _coded_columns(self) -> list[str]:
        """Return the categorical columns of numbers that the model would take for quantities."""
        typed = [name for name, kind in self._schema.items() if kind in (nw.Categorical, nw.Enum)]
        quantities = set(self._learner.model.names) if typed else ()
        return [
            str(name)
            for name in typed
            if self._learner.reader.is_plain(name)
            and name not in quantities
            and not all(isinstance(each, str) for each in self._column(name).drop_nulls().unique())
        ]

    def _column(self, name: Any) -> nw.Series[Any]:
        return self._frame.get_column(name)

    def _features(self, reader: DictReader) -> Features:
        frame, names = self._frame, self._schema.keys()
        is_plain = {
            name: _holds_numbers(kind) and (reader.is_literal or reader.keeps(name, names))
            for name, kind in self._schema.items()
        }
        numeric = [name for name in names if is_plain[name]]
        others = [name for name in names if not (is_plain[name] or reader.is_unused(name, names))]
        if _is_pandas(frame):  # All at once, since pandas is slow to hand out each column.
            chosen = frame.to_native().iloc[:, list(is_plain.values())]
            numbers = chosen.to_numpy(float, na_value=np.nan).T
        else:
            numbers = [_to_floats(self._column(name), f"feature {name!r}") for name in numeric]
        cells: list[Pairs] = []
        codes = np.empty((len(frame), len(others)), np.intc)
        for position, name in enumerate(others):
            own_codes, distinct = factorise(_to_list(self._column(name)))
            codes[:, position] = own_codes + len(cells)
            cells += [reader.pairs(name, value, names) for value in distinct]
        starts = np.arange(len(frame) + 1) * len(others)
        return Features(numeric, numbers, cells, starts, codes.ravel())

    def _numbers(self, values: Any, role: str) -> Floats:
        """Return one finite number for each row, given a series, a sequence or a single number."""
        series = nw.from_native(values, series_only=True, pass_through=True)
        numbers = _to_floats(series, role)
        if numbers.ndim:
            self._check_length(numbers, role)
        if np.isnan(numbers).any():
            raise DataError(f"{role} holds a missing value")
        return np.broadcast_to(numbers, len(self._frame))

    def _labels(self, values: Any) -> tuple[Codes, list[Any]]:
        """Return a code for each row's label, and the distinct labels in the order they come."""
        series = nw.from_native(values, series_only=True, pass_through=True)
        if (
            isinstance(series, nw.Series)
            and _holds_numbers(series.dtype)
            and not series.null_count()
        ):
            distinct = series.unique(maintain_order=True).to_list()
            order = np.argsort(distinct).astype(np.intc)
            coded = order[np.searchsorted(np.sort(distinct), series.to_numpy())], distinct
        else:
            coded = factorise(_to_list(series) if isinstance(series, nw.Series) else values)
        self._check_length(coded[0], "y")
        return coded

    def _check_length(self, values: Any, role: str) -> None:
        if len(values) != len(self._frame):
            raise DataError(f"X has {len(self._frame)} rows, but {role} has {len(values)}")

    def series(self, values: Any) -> Any:
        """Return values in the caller's library, under the caller's index."""
        if _is_pandas(self._frame):
            pandas = nw.get_native_namespace(self._frame)
            return pandas.Series(values, index=self._frame.to_native().index)
        return nw.new_series("prediction", values, backend=self._frame.implementation).to_native()

    def table(self, columns: Mapping[Any, Floats]) -> Any:
        if _is_pandas(self._frame):
            pandas = nw.get_native_namespace(self._frame)
            return pandas.DataFrame(columns, index=self._frame.to_native().index)
        named = {str(name): column for name, column in columns.items()}
        return nw.from_dict(named, backend=self._frame.implementation).to_native()


def _is_pandas(frame: nw.DataFrame[Any]) -> bool:
    return bool(frame.implementation.is_pandas_like())


def _holds_numbers(kind: nw.dtypes.DType) -> bool:
    return kind.is_numeric() or kind == nw.Boolean


def _to_list(series: nw.Series[Any]) -> list[Any]:
    missing = series.is_null().to_list()
    return [None if gap else value for value, gap in zip(series.to_list(), missing, strict=True)]


def _to_floats(values: Any, role: str) -> Floats:
    if isinstance(values, nw.Series):
        values = (
            values.cast(nw.Float64).to_numpy() if _holds_numbers(values.dtype) else _to_list(values)
        )
    array = np.asarray(values)
    if array.dtype.kind not in "biuf":
        raise DataError(f"{role} must hold numbers, and no missing values")
    return array.astype(np.float64, copy=False)
