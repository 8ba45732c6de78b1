"""scikit-learn estimators for tables, whose order means nothing. See docs/python.md."""

from collections.abc import Hashable
from numbers import Integral
from typing import Any, ClassVar, Self

import narwhals as nw
import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags, _safe_indexing, check_array, check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets, unique_labels
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from streamlearn._arrays import Floats, Indices
from streamlearn._estimators.base import learner_of
from streamlearn._estimators.linear import LinearRegression
from streamlearn._estimators.logistic import LogisticRegression
from streamlearn._estimators.mini_batch import MiniBatch
from streamlearn._estimators.parameters import OneOrMore
from streamlearn._kernel.losses import REGRESSION_LOSSES
from streamlearn._learner.coefficients import Coefficients
from streamlearn._learner.prediction_batch import PredictionBatch

__all__ = ["StreamClassifier", "StreamRegressor"]

_DENSE_SHARE = 0.1  # A sparse matrix's column counts as dense if it has this share of the rows.


class _StreamEstimator(BaseEstimator):
    _MODEL: ClassVar[type[LinearRegression | LogisticRegression]]

    def __init__(
        self,
        solver: str | None = None,
        *,
        learning_rate: float | None = None,
        l2: float = 0.0,
        l1: float = 0.0,
        text: OneOrMore = None,
        cross: OneOrMore = None,
        nonlinear: bool = False,
        hash: int | None = None,
        drop: OneOrMore = None,
        keep: OneOrMore = None,
        categorical: OneOrMore = None,
        missing: OneOrMore = None,
        time: OneOrMore = None,
        time_format: OneOrMore = None,
        parse_strings: bool = False,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.solver = solver
        self.learning_rate = learning_rate
        self.l2 = l2
        self.l1 = l1
        self.text = text
        self.cross = cross
        self.nonlinear = nonlinear
        self.hash = hash
        self.drop = drop
        self.keep = keep
        self.categorical = categorical
        self.missing = missing
        self.time = time
        self.time_format = time_format
        self.parse_strings = parse_strings
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    # Learning

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Start a new model, and learn the rows in one pass after a seeded shuffle."""
        for name in "model_", "classes_":
            self.__dict__.pop(name, None)
        X, y, sample_weight = self._check_batch(X, y, sample_weight)
        if not sample_weight.any():
            raise ValueError("every sample weight is zero, so there is nothing to learn")
        order = self._shuffled_order(y)
        self._learn(_safe_indexing(X, order), y[order], sample_weight[order])
        if learner_of(self.model_).solver_spec.steps_each_pass:
            self.model_.end_epoch()
        return self

    def _shuffled_order(self, y: np.ndarray) -> Indices:
        """This is the shuffle of `streamlearn fit --seed`."""
        seed = self.random_state
        if not isinstance(seed, Integral):
            seed = check_random_state(seed).randint(2**31 - 1)
        return np.argsort(np.random.default_rng(seed).random(len(y)), kind="stable")

    def _learn(self, X: Any, y: np.ndarray, sample_weight: Floats) -> None:
        if hasattr(self, "model_"):
            model = self.model_
        else:
            parameters = self.get_params(deep=False)
            del parameters["random_state"]
            model = self._MODEL(**parameters)
        model.learn_many(X, y, sample_weight)
        self.model_: LinearRegression | LogisticRegression = model

    def _check_batch(self, X: Any, y: Any, sample_weight: Any) -> tuple[Any, np.ndarray, Floats]:
        X = self._check_rows(X, y, reset=not hasattr(self, "model_"))
        y = self._check_targets(column_or_1d(y, warn=True))
        weights = np.ones(len(y)) if sample_weight is None else np.asarray(sample_weight, float)
        weights = np.full(len(y), weights) if weights.ndim == 0 else weights
        if weights.ndim != 1:
            raise ValueError(f"sample_weight must be one column, not of shape {weights.shape}")
        check_consistent_length(X, y, weights)
        return X, y, weights

    def _check_targets(self, y: np.ndarray) -> np.ndarray:
        return np.asarray(check_array(y, ensure_2d=False, dtype=float, input_name="y"))

    # Input

    def _check_rows(self, X: Any, y: Any = "no_validation", reset: bool = False) -> Any:
        """Return the rows in the form that the model learned, with their types as they are."""
        if not nw.dependencies.is_into_dataframe(X):
            X = _as_matrix(X)
        validate_data(self, X, y, reset=reset, skip_check_array=True)
        if 0 in X.shape:
            raise ValueError(f"X must have rows and columns, but has the shape {X.shape}")
        if reset:
            self._dense_columns = _dense_columns(X) if sparse.issparse(X) else None
        if self._dense_columns is not None:
            return _with_explicit_zeros(sparse.coo_array(X), self._dense_columns)
        X = X.toarray() if sparse.issparse(X) else X
        names = self._columns()
        if isinstance(X, np.ndarray):
            return (
                np.rec.fromarrays(X.T, [(name, X.dtype) for name in names])
                if isinstance(names[0], str)
                else X
            )
        frame = nw.from_native(X, eager_only=True)
        if frame.columns == names:
            return X
        return (
            X.set_axis(names, axis=1) if frame.implementation.is_pandas_like() else frame.to_numpy()
        )

    def _columns(self) -> list[Any]:
        return list(getattr(self, "feature_names_in_", range(self.n_features_in_)))

    # Predicting

    def _predict_batch(self, X: Any) -> PredictionBatch:
        check_is_fitted(self)
        learner = learner_of(self.model_)
        with learner.using_long_run():
            return MiniBatch(self._check_rows(X), learner).predict()

    def _coefficients(self) -> list[Coefficients]:
        check_is_fitted(self)
        learner = learner_of(self.model_)
        with learner.using_long_run():
            return learner.coefficients()

    @property
    def coef_names_(self) -> np.ndarray:
        """The name of each entry of `coef_`. If all columns are numbers, they are the columns."""
        weights, columns = self._coefficients()[0].weights, self._columns()
        derived = sorted(weights.keys() - set(columns), key=str)
        columns = [name for name in columns if name != vars(self).get("exposure")]
        names = [name for name in columns if name in weights or not derived] + derived
        return np.fromiter(names, object, len(names))


def _weights(coefficients: Coefficients, names: np.ndarray) -> Floats:
    return np.array([coefficients.weights.get(name, 0.0) for name in names])


def _as_matrix(X: Any) -> Any:
    if isinstance(X, list | tuple) and np.asarray(X).dtype.kind == "U":
        X = np.array(X, object)  # numpy would turn the numbers beside any text into text too.
    X = check_array(X, accept_sparse="csr", dtype=None, ensure_all_finite=False, input_name="X")
    for cell in X.flat if X.dtype == object else ():
        if not isinstance(cell, Hashable):
            raise TypeError(f"each argument must be a string, a time or a number, not {cell!r:.40}")
    return X


def _dense_columns(X: Any) -> Indices:
    counts = np.bincount(X.indices, minlength=X.shape[1])
    return np.flatnonzero(counts >= _DENSE_SHARE * X.shape[0])


def _with_explicit_zeros(X: Any, columns: Indices) -> Any:
    """What a sparse matrix leaves out is 0. But `auto` would take the absence of a value that is
    usually there for a missing value, so store the zeros of these columns.
    """
    n_rows, stored = X.shape[0], X.data != 0
    rows = np.concatenate([X.row[stored], np.repeat(np.arange(n_rows), len(columns))])
    indices = np.concatenate([X.col[stored], np.tile(columns, n_rows)])
    values = np.concatenate([X.data[stored], np.zeros(n_rows * len(columns))])
    return sparse.csr_array((values, (rows, indices)), shape=X.shape)


class StreamRegressor(RegressorMixin, _StreamEstimator):
    """Linear regression on a raw table, with no need to scale, encode or impute.

    The parameters are those of `streamlearn.LinearRegression`. `random_state` seeds the shuffle.

    >>> import pandas as pd
    >>> X = pd.DataFrame({"rooms": [1, 2, 4, 1, 3], "area": ["n", "n", "n", "s", "s"]})
    >>> model = StreamRegressor("exact").fit(X, [150, 200, 300, 180, 280])
    >>> model.predict(pd.DataFrame({"rooms": [5], "area": ["s"]})).round()
    array([380.])
    """

    _MODEL = LinearRegression

    def __init__(
        self,
        solver: str | None = None,
        *,
        learning_rate: float | None = None,
        l2: float = 0.0,
        l1: float = 0.0,
        loss: str = "squared",
        quantile: float | None = None,
        power: float | None = None,
        exposure: str | None = None,
        text: OneOrMore = None,
        cross: OneOrMore = None,
        nonlinear: bool = False,
        hash: int | None = None,
        drop: OneOrMore = None,
        keep: OneOrMore = None,
        categorical: OneOrMore = None,
        missing: OneOrMore = None,
        time: OneOrMore = None,
        time_format: OneOrMore = None,
        parse_strings: bool = False,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        arguments = locals()
        for name in self._get_param_names():
            setattr(self, name, arguments[name])

    def __sklearn_tags__(self) -> Tags:
        tags, loss = super().__sklearn_tags__(), REGRESSION_LOSSES.get(vars(self)["loss"])
        tags.target_tags.positive_only = bool(loss and loss().has_log_link)
        return tags

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Go on learning, from these rows in their own order."""
        self._learn(*self._check_batch(X, y, sample_weight))
        return self

    def predict(self, X: Any) -> Floats:
        """Return the prediction of the long-run weights for each row."""
        return self._predict_batch(X).z.copy()

    @property
    def coef_(self) -> Floats:
        """The long-run weights, in the input's units and in the order of `coef_names_`."""
        return _weights(self._coefficients()[0], self.coef_names_)

    @property
    def intercept_(self) -> float:
        return self._coefficients()[0].intercept


class StreamClassifier(ClassifierMixin, _StreamEstimator):
    """Logistic regression on a raw table, with no need to scale, encode or impute.

    The parameters are those of `streamlearn.LogisticRegression`. `random_state` seeds the shuffle.

    >>> import pandas as pd
    >>> X = pd.DataFrame({"sms": ["lunch at one", "free prize now", "see you at lunch"] * 9})
    >>> model = StreamClassifier(text="sms").fit(X, ["ham", "spam", "ham"] * 9)
    >>> model.predict(pd.DataFrame({"sms": ["a free prize"]})).tolist()
    ['spam']
    """

    _MODEL = LogisticRegression

    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Go on learning, from these rows in their own order.

        `classes` is optional, as new labels may come at any time. It reserves their columns.
        """
        self._learn(*self._check_batch(X, y, sample_weight))
        if classes is not None:
            self.classes_: np.ndarray = unique_labels(self.classes_, classes)
        return self

    def _learn(self, X: Any, y: np.ndarray, sample_weight: Floats) -> None:
        if hasattr(self, "classes_"):
            classes = np.union1d(self.classes_, y)
            unique_labels(self.classes_, y)  # It refuses a mix of text and numbers.
        else:
            classes = np.unique(y)
        super()._learn(X, y, sample_weight)
        self.classes_ = classes

    def _check_targets(self, y: np.ndarray) -> np.ndarray:
        check_classification_targets(check_array(y, ensure_2d=False, dtype=None, input_name="y"))
        return y

    def _shuffled_order(self, y: np.ndarray) -> Indices:
        """The commonest label goes first, so that which label is class 0 does not vary by seed."""
        order = super()._shuffled_order(y)
        _, firsts, counts = np.unique(y[order], return_index=True, return_counts=True)
        first = firsts[counts == counts.max()].min()
        order[: first + 1] = np.roll(order[: first + 1], 1)
        return order

    def predict(self, X: Any) -> np.ndarray:
        """Return the most probable label for each row."""
        best = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[best])

    def predict_proba(self, X: Any) -> Floats:
        """Return the long-run probabilities, with a column for each label in `classes_`."""
        outputs, codes = self._predict_batch(X).outputs, self._label_codes()
        probabilities = np.zeros((len(outputs), len(codes)))
        seen = np.array([code is not None for code in codes])
        probabilities[:, seen] = outputs[:, [code for code in codes if code is not None]]
        if not seen.all():  # Labels that have yet to come share what the others leave.
            rest = np.maximum(0, 1 - probabilities.sum(axis=1, keepdims=True))
            probabilities[:, ~seen] = rest / (~seen).sum()
        return np.asarray(probabilities / probabilities.sum(axis=1, keepdims=True))

    def predict_log_proba(self, X: Any) -> Floats:
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def _label_codes(self) -> list[int | None]:
        labels = learner_of(self.model_).task.labels
        assert labels
        return [labels.codes.get(label) for label in self.classes_.tolist()]

    def _scores(self) -> list[tuple[Coefficients, float]]:
        """Return the coefficients and a factor on them, for each row of `coef_`."""
        scores, codes = self._coefficients(), self._label_codes()
        if len(codes) <= 2:  # The one score is for code 1, and must be for the last of `classes_`.
            return [(scores[0], 1 if codes[-1] == 1 or (len(codes) == 2 and codes[0] == 0) else -1)]
        if len(scores) == 1:
            return [(scores[0], code == 1) for code in codes]
        by_label = {each.label[0]: (each, 1) for each in scores if each.label}
        return [by_label.get(label, (scores[0], 0)) for label in self.classes_.tolist()]

    @property
    def coef_(self) -> Floats:
        """The long-run weights, with one row for two labels, and otherwise a row for each."""
        names = self.coef_names_
        return np.array([factor * _weights(each, names) for each, factor in self._scores()])

    @property
    def intercept_(self) -> Floats:
        return np.array([factor * each.intercept for each, factor in self._scores()])
