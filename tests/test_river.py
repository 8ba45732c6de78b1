"""The models among river's own parts."""

import copy
import pickle

import numpy as np
import pytest
from river import (
    checks,
    compose,
    datasets,
    drift,
    ensemble,
    evaluate,
    feature_extraction,
    linear_model,
    metrics,
    model_selection,
    multiclass,
    preprocessing,
    time_series,
)
from support import SOLVERS, features, make, mixed_rows, progressive

from streamlearn import DivergenceError, LinearRegression, Perceptron, SettingsError

FIXED_RATE = ("sgd", "minibatch", "batch")


def score(model, dataset, metric):
    return evaluate.progressive_val_score(dataset, model, metric).get()


@pytest.mark.parametrize(("kind", "solver"), SOLVERS)
def test_check_estimator(kind, solver):
    # river's data has a column near 736,000, so a fixed rate must be tiny or have a scaler.
    rate = {"learning_rate": 1e-13} if kind == "linear" and solver in FIXED_RATE else {}
    model = make(kind, solver, **rate)
    assert not model._unit_test_skips()
    checks.check_estimator(model)


@pytest.mark.parametrize("solver", FIXED_RATE)
def test_checks_behind_a_scaler(solver):
    def failures(model):
        pipeline, names = preprocessing.StandardScaler() | model, set()
        for check in checks.yield_checks(pipeline):
            try:
                check(pipeline.clone())
            except AssertionError:
                names.add(check.__name__)
        return names

    # The scaler learns a whole frame before it scales it, which fails one check whatever follows.
    scalers_own = failures(linear_model.BayesianLinearRegression())
    assert scalers_own <= {"check_learn_many_matches_learn_one"}
    assert failures(LinearRegression(solver=solver)) <= scalers_own


def test_behind_a_scaler_in_progressive_validation():
    ours = preprocessing.StandardScaler() | LinearRegression(learning_rate=0.02)
    peer = preprocessing.StandardScaler() | linear_model.LinearRegression()
    data = datasets.TrumpApproval()
    assert score(ours, data, metrics.MSE()) == pytest.approx(score(peer, data, metrics.MSE()))


def test_a_pipeline_passes_the_weight():
    model = compose.Select("a") | LinearRegression(learning_rate=0.5)
    model.learn_one({"a": 1, "b": 1}, 1, w=3)
    assert model["LinearRegression"].weights == {"a": 1.5}


def test_one_hot_encoding_equals_our_categories():
    rows = mixed_rows(200)
    xs, ys = [{"colour": row["colour"]} for row in rows], [row["y"] for row in rows]
    encoded = preprocessing.OneHotEncoder() | LinearRegression(solver="sgd")
    expected = progressive(LinearRegression(solver="sgd"), xs, ys)
    np.testing.assert_allclose(progressive(encoded, xs, ys), expected)


@pytest.mark.parametrize("solver", ["sgd", "auto"])
def test_tfidf(solver):
    model = feature_extraction.TFIDF() | Perceptron(solver=solver)
    texts = ["win free money now", "lunch at noon today", "free prize to win", "notes from today"]
    progressive(model, texts * 10, ["spam", "ham"] * 20)
    assert list(map(model.predict_one, texts)) == ["spam", "ham"] * 2


@pytest.mark.parametrize("solver", ["sgd", "averaged", "auto"])
def test_one_versus_rest_learns_three_labels(solver):
    xs, ys = [{"a": 3, "b": 0}, {"a": 0, "b": 3}, {"a": -3, "b": -3}], ["ok", "warn", "fail"]
    model = multiclass.OneVsRestClassifier(Perceptron(solver=solver))
    assert progressive(model, xs * 20, ys * 20)[-3:] == ys


@pytest.mark.parametrize(
    "model",
    [
        ensemble.BaggingClassifier(Perceptron(solver="auto"), n_models=3, seed=0),
        drift.DriftRetrainingClassifier(Perceptron(solver="averaged")),
        model_selection.SuccessiveHalvingClassifier(
            [Perceptron(), Perceptron(solver="auto")], metrics.Accuracy(), budget=1000
        ),
    ],
    ids=str,
)
def test_classifier_wrappers(model):
    assert score(model, datasets.Phishing(), metrics.Accuracy()) > 0.84


def test_regressor_wrappers():
    choice = model_selection.GreedyRegressor(
        [LinearRegression(learning_rate=1e-15), LinearRegression()]
    )
    bagged = ensemble.BaggingRegressor(LinearRegression(), n_models=3, seed=0)
    for model in choice, bagged:
        assert score(model, datasets.TrumpApproval(), metrics.MAE()) < 0.5
    assert choice.best_model.learning_rate is None


def test_snarimax_forecasts_a_wave():
    wave = 100 + 10 * np.sin(np.arange(305) / 3)
    model = time_series.SNARIMAX(p=2, d=0, q=0, regressor=LinearRegression())
    for y in wave[:300]:
        model.learn_one(y)
    np.testing.assert_allclose(model.forecast(5), wave[300:], atol=0.5)


@pytest.mark.parametrize(("kind", "solver"), SOLVERS)
def test_copies_go_on_alike_and_apart(kind, solver):
    rows = mixed_rows(120, kind)
    xs, ys = list(map(features, rows)), [row["y"] for row in rows]
    model = make(kind, solver)
    progressive(model, xs[:50], ys[:50])
    copies = copy.deepcopy(model), pickle.loads(pickle.dumps(model)), model.clone(None, True)
    assert model.clone().weights == {}
    expected = progressive(model, xs[50:], ys[50:])
    assert [progressive(twin, xs[50:], ys[50:]) for twin in copies] == [expected] * 3


def test_mutate_reaches_the_kernel():
    model = LinearRegression(learning_rate=0.5)
    model.learn_one({"a": 1}, 1)
    model.mutate({"learning_rate": 0.25})
    model.learn_one({"a": 1}, 5)
    assert model.weights == {"a": 1.5}
    with pytest.raises(SettingsError):
        model.mutate({"learning_rate": -1})
    with pytest.raises(ValueError, match="mutable"):
        LinearRegression().mutate({"learning_rate": 0.1})
    assert model.learning_rate == 0.25


@pytest.mark.parametrize(
    "search",
    [
        model_selection.GreedyRegressor,
        lambda models: model_selection.SuccessiveHalvingRegressor(models, metrics.MAE(), 2000),
    ],
)
def test_a_diverging_candidate_need_not_abort_a_search(search):
    def candidates(**options):
        return [LinearRegression(learning_rate=1, **options), LinearRegression()]

    with pytest.raises(DivergenceError):
        score(search(candidates()), datasets.TrumpApproval(), metrics.MAE())
    choice = search(candidates(on_divergence="skip"))
    score(choice, datasets.TrumpApproval(), metrics.MAE())
    assert choice.best_model.learning_rate is None
