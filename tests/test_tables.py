"""What Python users hold: arrays, sparse matrices, odd numbers, and threads."""

import copy
import pickle
import threading
import tracemalloc
import warnings
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from support import SOLVERS, make, progressive

from streamlearn import (
    DataError,
    LinearRegression,
    LogisticRegression,
    Perceptron,
    StreamlearnError,
)

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(60, 12)) * (RANDOM.random((60, 12)) < 0.4)
Y = X.sum(axis=1)


@pytest.mark.parametrize(("kind", "solver"), SOLVERS)
@pytest.mark.parametrize("form", [np.array, np.ndarray.tolist, sparse.csr_matrix, sparse.coo_array])
def test_arrays_equal_dicts_of_their_values(kind, solver, form):
    y = Y if kind == "linear" else np.where(Y > 0, "up", "down")
    stored = sparse.issparse(form(X))
    xs = [{j: value for j, value in enumerate(row) if value or not stored} for row in X.tolist()]
    one, many = make(kind, solver), make(kind, solver)
    for x, label in zip(xs, y.tolist(), strict=True):
        one.learn_one(x, label)
    many.learn_many(form(X), y)
    for model in one, many:
        model.end_epoch()
    assert many.weights == one.weights and any(one.weights.values())
    predicted = many.predict_many(form(X))
    assert isinstance(predicted, np.ndarray)
    assert predicted.tolist() == list(map(one.predict_one, xs))


@pytest.mark.parametrize("model", [Perceptron(), LogisticRegression()], ids=str)
def test_probabilities_of_an_array_are_in_order_of_label(model):
    model.learn_many(X, np.where(Y > 0, "a", "b"))
    chances = model.predict_proba_one(dict(enumerate(X[3])))
    assert model.predict_proba_many(X)[3].tolist() == [chances["a"], chances["b"]]


@pytest.mark.parametrize(
    "form",
    [
        *(list, pd.Series, pl.Series, pd.DataFrame),
        lambda y: pl.DataFrame({"y": y}),
        lambda y: y[:, None],
        lambda y: [Decimal(each) for each in y],
        lambda y: pd.Series(y, dtype="Float64"),
    ],
)
def test_kinds_of_target(form):
    expected, model = LinearRegression(), LinearRegression()
    expected.learn_many(X, Y)
    model.learn_many(X, form(Y))
    assert model.weights == expected.weights


def test_kinds_of_array():
    model = LinearRegression(learning_rate=1)
    model.learn_many(np.array([(2, "red")], [("a", "i2"), ("c", "U3")]), [1])
    assert model.weights == {"a": 2, "c=red": 1}
    for rows in (
        np.ma.array([[1, 5]], mask=[[0, 1]]),
        np.array([[True, None]]),
        np.float32([[1, np.nan]]),
    ):
        model = model.clone()
        model.learn_many(rows, [1])
        assert model.weights == {0: 1}
    model = LinearRegression(learning_rate=1, categorical=1, drop=2)
    model.learn_many(sparse.csr_array([[2, 7, 3]]), [1])
    assert model.weights == {0: 2, "1=7": 1}


@pytest.mark.parametrize(
    ("rows", "y", "cause"),
    [
        (X[0], Y, "shape"),
        (X[None], Y, "shape"),
        ([{"a": 1}], [1], "shape"),
        (X * 1j, Y, "complex"),
        (sparse.csr_array(X * 1j), Y, "complex"),
        (sparse.csr_array([[np.inf]]), [1], "not finite"),
        (pl.LazyFrame({"a": [1]}), [1], "LazyFrame"),
        (pd.Series([1]), [1], "Series"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), [1], "unique"),
        (None, Y, "NoneType"),
        (X, X, "one column"),
        (X, pd.DataFrame(X), "one column"),
        (X, None, "y must hold numbers"),
        (X, ["1"] * 60, "y must hold numbers"),
    ],
)
def test_what_cannot_be_taken_raises_our_own_error(rows, y, cause):
    model = LinearRegression()
    with pytest.raises(DataError, match=cause):
        model.learn_many(rows, y)
    assert model.weights == {}


def test_an_event_is_a_dict_and_a_label_is_hashable():
    with pytest.raises(DataError, match="not a ndarray"):
        LinearRegression().learn_one(X[0], 1)
    with pytest.raises(DataError, match="list cannot be a label"):
        Perceptron().learn_one({"a": 1}, [1])


def test_a_decimal_is_a_number():
    model = LinearRegression(learning_rate=1)
    model.learn_one({"a": Decimal("1.5"), "b": Decimal("NaN"), "c": pd.NA}, Decimal(2), Decimal(1))
    assert model.weights == {"a": 3}


@pytest.mark.parametrize(
    ("settings", "count"), [({}, 1), ({"parse_strings": True}, 0), ({"categorical": "a"}, 0)]
)
def test_numbers_as_strings_earn_one_warning(settings, count):
    texts = [str(i / 8) for i in range(500)]
    with warnings.catch_warnings(record=True, action="always") as caught:
        model = LinearRegression(**settings)
        for text in texts:
            model.learn_one({"a": text}, 3)
        model.clone().learn_many(pd.DataFrame({"a": texts}), [3] * 500)
    assert ["parse_strings=True" in str(each.message) for each in caught] == [True] * 2 * count


def test_threads_take_turns():
    model, wide = LinearRegression(solver="exact"), RANDOM.normal(size=(3000, 30))

    def one_by_one():
        for i in range(400):  # New features, so that the arrays move.
            model.learn_one({f"new{i % 100}": 1.0}, 0.0)
            model.predict_one({f"new{i % 100}": 1.0})

    thread = threading.Thread(target=one_by_one)
    thread.start()
    for _ in range(5):
        model.learn_many(wide, wide @ np.arange(30))
    thread.join()
    assert [model.weights[j] for j in range(30)] == pytest.approx(range(30), abs=1e-9)
    assert len(model.weights) == 130


@pytest.mark.parametrize(
    "settings",
    [{}, *({"solver": name, "l2": l2} for name in ("sgd", "minibatch", "batch") for l2 in (0, 9))],
)
@pytest.mark.parametrize("count", [3, 40])
def test_a_few_rows_that_fail_leave_a_wide_model_as_it_was(settings, count):
    model = LinearRegression(**settings)
    model.learn_one(dict.fromkeys(range(5000), 0.01), 1)
    model.end_epoch()
    twin, rows = copy.deepcopy(model), pd.DataFrame({7: 1.0, "new": 2.0}, range(count))
    last = {7: 1e30 if settings else np.inf, "newer": 1}  # The one diverges, the other is refused.
    with pytest.raises(StreamlearnError):
        model.learn_many(pd.concat([rows, pd.DataFrame([last])]), [2] * (count + 1))
    assert pickle.dumps(model) == pickle.dumps(twin)
    model.learn_many(rows.rename(columns={"new": "other"}), [2] * count)
    progressive(twin, [{7: 1.0, "other": 2.0}] * count, [2] * count)
    assert pickle.dumps(model) == pickle.dumps(twin)


@pytest.mark.parametrize("solver", ["auto", "sgd"])
def test_a_few_rows_do_not_copy_a_wide_model(solver):
    model = LinearRegression(solver=solver)
    model.learn_one(dict.fromkeys(range(200_000), 0.001), 1)
    model.learn_many(X[:5], Y[:5])
    tracemalloc.start()
    model.learn_many(X[:5], Y[:5])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 200_000
