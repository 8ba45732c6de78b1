"""Values, labels, settings and data frames in the Python interface."""

import inspect
import json
import math
import pickle
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pytest
from support import SOLVERS, features, make, mixed_rows, progressive

from streamlearn import (
    DataError,
    Forecaster,
    LinearRegression,
    LogisticRegression,
    Perceptron,
    SettingsError,
)
from streamlearn._estimators.parameters import OPTIONS
from streamlearn._learner.catalogue import foreign_settings

each_solver = pytest.mark.parametrize(("kind", "solver"), SOLVERS)


@each_solver
def test_nan_and_none_are_missing(kind, solver):
    states = set()
    for gap in {"t": math.nan}, {"t": None}, {}:
        model = make(kind, solver)
        predicted = progressive(model, [{"t": 1}, gap, {"t": 3}], [5, 5, 5])
        assert np.isfinite(
            [*predicted[kind == "logistic" :], *model.weights.values(), model.intercept]
        ).all()
        states.add(pickle.dumps(model))
    assert len(states) == 1


def test_exact_extrapolates_a_line():
    model = LinearRegression(solver="exact")
    progressive(model, [{"a": a} for a in (1, 2, 3, 4)], [10, 20, 30, 40])
    assert model.predict_one({"a": 5}) == pytest.approx(50)


def test_kinds_of_value():
    model = LinearRegression(learning_rate=1)
    x = {
        "f": np.float32(2),
        "i": np.int8(3),
        "b": np.True_,
        "q": Fraction(1, 2),
        "s": "red",
        7: True,
    }
    model.learn_one(x | {"s=red": 2}, np.int64(1))
    assert model.weights == {"f": 2, "i": 3, "b": 1, "q": 0.5, "s=red": 3, 7: 1}


@each_solver
@pytest.mark.parametrize("value", [math.inf, -math.inf, 10**400, [1], b"1", 1j])
def test_a_bad_value_is_named_and_changes_nothing(kind, solver, value):
    model = make(kind, solver)
    model.learn_one({"a": 1.0, "odd": 1.0}, 0)
    before = pickle.dumps(model)
    for x in {"a": 2.0, "odd": value}, {"new": 1, "odd": value}:
        with pytest.raises(DataError, match="'odd'"):
            model.learn_one(x, 1)
        with pytest.raises(DataError, match="'odd'"):
            model.predict_one(x)
    assert pickle.dumps(model) == before


@pytest.mark.parametrize(
    ("y", "w"), [(None, 1), (math.nan, 1), (math.inf, 1), ("3", 1), (1, -1), (1, None)]
)
def test_a_bad_target_or_weight_changes_nothing(y, w):
    model = LinearRegression()
    with pytest.raises(DataError, match=r"target|weight"):
        model.learn_one({"a": 1}, y, w)
    assert pickle.dumps(model) == pickle.dumps(LinearRegression())


@each_solver
def test_predicting_and_weightless_events_change_nothing(kind, solver):
    model = make(kind, solver)
    progressive(model, [{"a": 1}, {"a": 2}], [0, 1])
    before = pickle.dumps(model)
    model.predict_one({"a": 1e9, "new": "x"})
    model.debug_one({"a": 5, "new": 2})
    model.learn_one({"a": 3, "new": 1}, 1, w=0)
    assert pickle.dumps(model) == before


@pytest.mark.parametrize("solver", ["sgd", "averaged", "auto"])
@pytest.mark.parametrize(
    "labels", [(1, -1), (1, 2), (2, 1), (0, 1), ("spam", "ham"), (True, False), ("no", "yes")]
)
def test_predictions_keep_the_callers_spelling(solver, labels):
    model = Perceptron(solver=solver)
    progressive(model, [{"a": 1}, {"a": -1}] * 5, labels * 5)
    predicted = model.predict_one({"a": 1}), model.predict_one({"a": -1})
    assert repr(predicted) == repr(labels)
    assert set(model.predict_proba_one({"a": 1})) == set(labels)


@pytest.mark.parametrize(
    ("labels", "positive", "expected"),
    [
        ((1, 2), None, 1),
        ((2, 1), None, 1),
        (("Yes", "No"), None, "Yes"),
        (("ham", "spam"), None, "spam"),
        (("ham", "spam"), "ham", "ham"),
        ((1, 0), 0, 0),
    ],
)
def test_which_label_is_class_one(labels, positive, expected):
    model = Perceptron(positive=positive)
    events = [{"a": 1 if label == expected else -1} for label in labels]
    progressive(model, events * 3, labels * 3)
    assert model.decision_one({"a": 1}) >= 0 > model.decision_one({"a": -1})


def test_a_third_label_lists_all_three():
    with pytest.raises(DataError, match="'ok', 'warn' and 'fail'"):
        progressive(Perceptron(), [{"a": 1}] * 3, ["ok", "warn", "fail"])


def test_a_positive_label_that_is_neither():
    with pytest.raises(DataError, match="positive label is 'spma'"):
        progressive(Perceptron(positive="spma"), [{"a": 1}] * 2, ["ham", "spam"])


def test_probabilities_rise_with_the_score_and_do_not_saturate():
    model = Perceptron()
    model.learn_one({"a": -500}, False)
    shares = [model.predict_proba_one({"a": a})[True] for a in (-900, -400, 1, 400, 900)]
    assert 0.01 < shares[0] < shares[1] < 0.5 < shares[2] < shares[3] < shares[4] < 0.99


@pytest.mark.parametrize(
    ("model", "settings", "cause"),
    [
        (LinearRegression, {"solver": "exact", "learning_rate": 0.1}, "ignore learning_rate"),
        (LinearRegression, {"l2": 0.1}, "ignore l2"),
        (LinearRegression, {"learning_rate": 0.1, "batch_size": 4}, "ignore batch_size"),
        (LinearRegression, {"solver": "averaged"}, "no solver"),
        (LinearRegression, {"learning_rate": 0}, "above 0"),
        (LinearRegression, {"learning_rate": math.nan}, "above 0"),
        (LinearRegression, {"solver": "minibatch", "batch_size": 2.5}, "whole number"),
        (Perceptron, {"solver": "auto", "margin": 0}, "ignore margin"),
        (Perceptron, {"margin": -1}, "from 0 up"),
    ],
)
def test_settings_that_make_no_sense(model, settings, cause):
    with pytest.raises(SettingsError, match=cause):
        model(**settings)


@each_solver
@pytest.mark.parametrize("library", [pd, pl])
def test_frames_equal_single_events(kind, solver, library):
    rows = [row for row in mixed_rows(150, kind) if row["y"] is not None]
    xs, ys = [features(row) | {"on": row["a"] > 1} for row in rows], [row["y"] for row in rows]
    weights = np.linspace(0, 2, len(rows))
    one, many = make(kind, solver), make(kind, solver)
    for x, y, w in zip(xs, ys, weights, strict=True):
        one.learn_one(x, y, w)
    many.learn_many(library.DataFrame(xs), library.Series(ys), library.Series(weights))
    assert pickle.dumps(many) == pickle.dumps(one)
    predicted = many.predict_many(library.DataFrame(xs))
    assert isinstance(predicted, library.Series)
    assert predicted.to_list() == [one.predict_one(x) for x in xs]


def test_learn_many_steps_through_the_rows():
    model = LinearRegression(learning_rate=0.125)
    model.learn_many(pd.DataFrame({"a": [1, 2, 3]}), pd.Series([2, 4, 6]))
    # The errors are 2, 3.25 and 2.15625.
    assert (model.weights, model.intercept) == ({"a": 1.87109375}, 0.92578125)


def test_frames_keep_the_index_and_take_nullable_columns():
    frame = pd.DataFrame({"a": pd.array([1, None, -2], "Int64"), 5: [0.0, 1, 2]}, index=[7, 8, 9])
    model = Perceptron()
    model.learn_many(frame, pd.Series([-1, 1, 1]))
    assert model.predict_many(frame).to_dict() == {7: -1, 8: 1, 9: 1}
    assert list(model.predict_proba_many(frame).index) == [7, 8, 9]


@pytest.mark.parametrize(
    ("model", "a", "y", "cause"),
    [
        (LinearRegression(), [1, 2, math.inf], [1, 2, 3], "'a'"),
        (LinearRegression(), [1, 2, 3], [1, 2, None], "missing"),
        (LinearRegression(), [1, 2, 3], [1, 2], "3 rows"),
        (Perceptron(), [1, 2, 3], [0, 1, 2], "0, 1 and 2"),
    ],
)
def test_a_bad_frame_teaches_nothing(model, a, y, cause):
    with pytest.raises(DataError, match=cause):
        model.learn_many(pd.DataFrame({"a": a}), pd.Series(y))
    assert pickle.dumps(model) == pickle.dumps(model.clone())


def test_debug_one_adds_up():
    model = LinearRegression(learning_rate=0.5)
    model.learn_one({"a": 2, "c": "x"}, 3)
    assert [line.split() for line in model.debug_one({"a": 4, "c": "x"}).splitlines()[1:]] == [
        ["a", "4", "3", "12"],
        ["c=x", "1", "1.5", "1.5"],
        ["intercept", "1", "1.5", "1.5"],
        ["score", "15"],
    ]


@pytest.mark.parametrize(
    "estimator", [LinearRegression, LogisticRegression, Perceptron, Forecaster]
)
def test_every_keyword_setting_is_a_parameter_and_an_attribute(estimator):
    keywords = {name for name, option in OPTIONS.items() if option.spec.keyword}
    parameters, model = inspect.signature(estimator).parameters, estimator()
    keywords -= {"exposure"} if estimator is Forecaster else set()  # A forecast takes none.
    assert keywords - foreign_settings(estimator._MODEL) <= parameters.keys() <= {*OPTIONS, "init"}
    assert {name: getattr(model, name) for name in parameters} == {
        name: parameter.default for name, parameter in parameters.items()
    }


def test_weights_are_read_only_and_otherwise_a_dict():
    model, many = LinearRegression(0.5), LogisticRegression()
    model.learn_one({"a": 1}, 2)
    progressive(many, [{"a": 1}] * 3, "xyz")
    for shown in model.weights, many.weights, many.weights["x"], many.intercept:
        with pytest.raises(TypeError, match="read-only"):
            shown["a"] = 9
        with pytest.raises(TypeError, match="read-only"):
            shown.update(a=9)
    with pytest.raises(AttributeError):
        model.weights = {"a": 9}
    assert json.dumps(model.weights) == '{"a": 1.0}'
    assert type(pickle.loads(pickle.dumps(model.weights))) is type(model.weights.copy()) is dict


@pytest.mark.parametrize("values", [[1.0, 2.0], ["red", "blue"]])
def test_an_array_and_named_columns_cannot_stand_in_for_each_other(values):
    frame, named, numbered = pd.DataFrame({"a": values}), LinearRegression(), LinearRegression()
    named.learn_many(frame, [1, 2])
    numbered.learn_many(frame.values, [1, 2])
    for rows in frame.values, pd.DataFrame(frame.values):
        with pytest.raises(DataError, match="X has no column names"):
            named.predict_many(rows)
        assert list(numbered.predict_many(rows)) == list(named.predict_many(frame))
    with pytest.raises(DataError, match="X has named columns"):
        numbered.predict_many(frame)
