"""`StreamRegressor` and `StreamClassifier`."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from scipy.special import expit, softmax
from sklearn.linear_model import LinearRegression as LeastSquares
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks
from support import cli

from streamlearn.sklearn import StreamClassifier, StreamRegressor

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(400, 3)) * [1, 100, 0.01] + [5, 0, 0]
SIGNAL = (X - [5, 0, 0]) @ [2, 0.01, -100]
Y = SIGNAL + RANDOM.normal(0, 0.1, 400)
NOISY = SIGNAL + RANDOM.logistic(size=400)
RAW = pd.DataFrame(
    {
        "size": np.where(np.arange(400) % 9, X[:, 0], np.nan),
        "area": np.where(X[:, 1] > 0, "north", "south"),
        "code": pd.Categorical(np.digitize(X[:, 2], [-0.005, 0.005])),
        "note": np.where(SIGNAL > 0, "a fine view", "next to the road"),
    }
)

ONE_PASS = (
    "an online learner takes one step for a row of weight 2, and two steps, at different places in "
    "the shuffle, for a repeated row"
)
EXPECTED_FAILURES = {
    "check_sample_weight_equivalence_on_dense_data": ONE_PASS,
    "check_sample_weight_equivalence_on_sparse_data": ONE_PASS,
}


@parametrize_with_checks(
    [StreamRegressor(), StreamClassifier()], expected_failed_checks=lambda _: EXPECTED_FAILURES
)
def test_the_checks_of_scikit_learn(estimator, check):
    check(estimator)


def test_exact_equals_weighted_least_squares():
    weights = np.arange(400) % 3
    ours, theirs = (each.fit(X, Y, weights) for each in (StreamRegressor("exact"), LeastSquares()))
    assert ours.coef_ == pytest.approx(theirs.coef_)
    assert ours.intercept_ == pytest.approx(theirs.intercept_)


def test_a_table_sorted_by_its_target_is_learned_as_well_as_any():
    order = np.argsort(Y[:300])
    assert StreamRegressor().fit(X[order], Y[order]).score(X[300:], Y[300:]) > 0.99
    assert StreamClassifier().fit(X[order], Y[order] > 0).score(X[300:], Y[300:] > 0) > 0.9


@pytest.mark.parametrize("model", ["linear", "logistic"])
def test_fit_is_what_the_command_fit_does(model):
    y = Y if model == "linear" else np.where(NOISY > 1, "rare", "usual")
    RAW.assign(y=y).to_csv("table.csv", index=False)
    options = "--model", model, "--text", "note", "--categorical", "code", "--seed", 7
    assert cli("fit", "table.csv", *options, "--checkpoint", "fit.json").status == 0
    rows = cli("predict", "fit.json", "table.csv").rows
    if model == "linear":
        ours = StreamRegressor(text="note", random_state=7).fit(RAW, y).predict(RAW)
        assert ours == pytest.approx([float(row["prediction"]) for row in rows], rel=1e-9)
    else:
        ours = StreamClassifier(text="note", random_state=7).fit(RAW, y).predict_proba(RAW)[:, 0]
        assert ours == pytest.approx([float(row["probability"]) for row in rows], rel=1e-9)


def test_the_seed_decides_the_shuffle():
    first, again, other = (StreamRegressor(random_state=n).fit(X, Y).coef_ for n in (0, 0, 1))
    assert list(first) == list(again) != list(other)


def test_predictions_are_the_long_run_ones_and_leave_the_model_as_it_was():
    model = StreamRegressor().partial_fit(X, Y + np.cumsum(NOISY - SIGNAL))
    recent = model.model_.predict_many(X)
    assert list(model.predict(X)) == list(model.model_.frozen().predict_many(X)) != list(recent)
    assert list(model.model_.predict_many(X)) == list(recent)
    assert list(pickle.loads(pickle.dumps(model)).predict(X)) == list(model.predict(X))


@pytest.mark.parametrize("labels", [(0, 1), (1, 2), ("yes", "z"), ("b", "a"), ("c", "a", "b")])
def test_coefficients_give_the_probabilities_in_the_order_of_classes(labels):
    y = np.array(labels)[np.digitize(NOISY, [-1, 1][: len(labels) - 1])]
    model = StreamClassifier().fit(X, y)
    z = X[:50] @ model.coef_.T + model.intercept_
    expected = softmax(z, axis=1) if len(labels) > 2 else expit(np.hstack([-z, z]))
    assert list(model.classes_) == sorted(labels)
    assert model.predict_proba(X[:50]) == pytest.approx(expected)
    assert model.score(X, y) > 0.6


def test_partial_fit_goes_on_and_reserves_classes():
    model = StreamClassifier().partial_fit(X[:9], ["b"] * 9, classes=["a", "b", "c"])
    assert model.predict_proba(X[:1]).shape == (1, 3)
    assert model.coef_.shape == (3, 3)
    assert list(model.predict(X[:2])) == ["b", "b"]
    whole = StreamRegressor().partial_fit(X, Y)
    halves = StreamRegressor().partial_fit(X[:99], Y[:99]).partial_fit(X[99:], Y[99:])
    assert list(whole.coef_) == list(halves.coef_)


def test_raw_frames_with_categories_gaps_and_text():
    model = StreamRegressor(text="note").fit(RAW[:300], Y[:300])
    assert model.score(RAW[300:], Y[300:]) > 0.8
    assert list(model.feature_names_in_) == list(RAW)
    assert model.coef_names_[0] == "size"
    assert {"area=north", "code=2", "note:view"} < set(model.coef_names_)
    assert len(model.coef_) == len(model.coef_names_)
    polars = pl.from_pandas(RAW.drop(columns="code"))
    ours, theirs = (StreamRegressor().fit(each, Y) for each in (polars, polars.to_pandas()))
    assert list(ours.coef_) == list(theirs.coef_)


def test_columns_match_by_position_if_only_one_side_has_names():
    frame = pd.DataFrame(X, columns=["c", "a", "b"])
    for learned, asked in (frame, X), (X, frame), (X, pl.from_pandas(frame)):
        model = StreamRegressor().fit(learned, Y)
        with pytest.warns(UserWarning, match="feature names"):
            assert list(model.predict(asked)) == list(model.predict(learned))


def test_what_a_sparse_matrix_leaves_out_is_zero():
    dense = np.where(np.random.default_rng(1).random(X.shape) < [0.8, 0.6, 0.05], X, 0)
    y = dense @ [2, 0.01, -100] + 1
    model = StreamRegressor().fit(sparse.csr_array(dense), y)
    assert list(model.predict(dense)) == list(model.predict(sparse.csc_array(dense)))
    assert model.predict(dense) == pytest.approx(dense @ model.coef_ + model.intercept_, abs=0.05)


def test_in_a_pipeline_a_cross_validation_and_a_parallel_search():
    assert cross_val_score(make_pipeline(StandardScaler(), StreamRegressor()), X, Y).min() > 0.99
    search = GridSearchCV(StreamClassifier(), {"drop": [["note", "size"], None]}, n_jobs=2, cv=2)
    assert search.fit(RAW, SIGNAL > 0).best_params_ == {"drop": None}


@pytest.mark.parametrize("estimator", [StreamRegressor, StreamClassifier])
def test_keep_chooses_the_columns(estimator):
    model = estimator(keep="area").fit(RAW, SIGNAL > 0)
    assert sorted(model.coef_names_) == ["area=north", "area=south"]
