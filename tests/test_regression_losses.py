"""Counts, costs and quantiles, against scikit-learn and known truths, through every interface."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import SGDClassifier, SGDRegressor, TweedieRegressor
from sklearn.metrics import mean_pinball_loss, mean_poisson_deviance, mean_tweedie_deviance
from support import cli, run

import streamlearn
from streamlearn import Forecaster, LinearRegression, LogisticRegression, SettingsError
from streamlearn.sklearn import StreamRegressor

LOSSES = ["huber", "quantile", "poisson", "gamma", "tweedie"]
WEIGHTS = [0.5, -0.3, 0.0]
POISSON = "--loss", "poisson", "--exposure", "years"


def features(n, seed=0):
    rng = np.random.default_rng(seed)
    return rng, pd.DataFrame(rng.normal(size=(n, 3)), columns=list("abc"))


def claims(n=3000, rate=0.5):
    rng, table = features(n)
    mean = rate * np.exp(table.to_numpy() @ WEIGHTS)
    table["years"] = rng.uniform(0, 2, n) * (rng.random(n) > 0.05)
    return table.assign(y=rng.poisson(mean * table.years))


def amounts(n=3000):
    rng, X = features(n)
    return X, rng.gamma(2, np.exp(X.to_numpy() @ WEIGHTS) / 2)


def predictions(*arguments, stdin):
    done = cli("run", *arguments, "--predictions", "-", "--json", stdin=stdin)
    return pd.DataFrame(done.rows), done.final


# The textbook rules

CONSTANT = {"learning_rate": "constant", "eta0": 0.01, "shuffle": False}


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ({"loss": "huber"}, {"loss": "huber", "penalty": None}),
        ({"l1": 0.05}, {"penalty": "l1", "alpha": 0.05}),
        ({"l1": 0.05, "l2": 0.05}, {"penalty": "elasticnet", "alpha": 0.1, "l1_ratio": 0.5}),
    ],
)
def test_sgd_equals_sgd_regressor(ours, theirs):
    rng, X = features(500)
    y = X.to_numpy() @ WEIGHTS + rng.normal(size=500) / 10
    model = LinearRegression(0.01, **ours)
    model.learn_many(X, y)
    peer = SGDRegressor(**theirs, **CONSTANT).partial_fit(X, y)
    assert list(model.weights.values()) == pytest.approx(peer.coef_, abs=1e-12)
    assert model.intercept == pytest.approx(peer.intercept_[0], abs=1e-12)
    assert (model.weights["c"] == 0) == ("l1" in ours)


def test_logistic_l1_equals_sgd_classifier():
    _, X = features(500)
    y = (X.a > X.b).astype(int)
    model = LogisticRegression(0.01, l1=0.05)
    model.learn_many(X, y)
    peer = SGDClassifier("log_loss", penalty="l1", alpha=0.05, **CONSTANT).partial_fit(X, y, [0, 1])
    assert list(model.weights.values()) == pytest.approx(peer.coef_[0], abs=1e-12)


def test_a_poisson_step_by_hand():
    model = LinearRegression(0.1, loss="poisson", exposure="years")
    model.learn_one({"a": 2, "years": 3}, 5)  # ŷ = 3·exp(0), so y − ŷ = 2.
    assert (model.weights, model.intercept) == (pytest.approx({"a": 0.4}), pytest.approx(0.2))
    assert model.predict_one({"a": 1, "Years": 2}) == pytest.approx(2 * np.exp(0.6))
    assert model.debug_one({"a": 1, "years": 2}).split()[-4:] == [
        *["score", "0.6", "prediction", f"{2 * np.exp(0.6):.6g}"]
    ]


# auto


@pytest.mark.parametrize(("loss", "power"), [("poisson", 1), ("tweedie", 1.5), ("gamma", 2)])
def test_auto_finds_the_weights_of_a_glm(loss, power):
    X, y = amounts()
    model = StreamRegressor(loss=loss).fit(X, y)
    peer = TweedieRegressor(power=power, alpha=0, link="log").fit(X, y)
    assert model.coef_ == pytest.approx(peer.coef_, abs=0.015)
    assert model.predict(X).sum() == pytest.approx(y.sum(), rel=0.03)


@pytest.mark.parametrize("loss", LOSSES)
def test_auto_needs_no_scale(loss):
    X, y = amounts(1500)
    small, large = (StreamRegressor(loss=loss).fit(X, y * k).predict(X) / k for k in (1e-6, 1e9))
    assert small == pytest.approx(large, rel=0.01, abs=0.01)


def test_the_total_of_rare_claims_is_right():
    table = claims(30_000, rate=0.02)
    X = table.drop(columns="y")
    model = StreamRegressor(loss="poisson", exposure="years").fit(X, table.y)
    assert list(model.coef_names_) == list("abc")
    assert model.predict(X).sum() == pytest.approx(table.y.sum(), rel=0.05)


@pytest.mark.parametrize("quantile", [0.1, 0.5, 0.9])
def test_a_quantile_has_its_share_of_new_targets_below_it(quantile):
    X, y = amounts(6000)
    model = StreamRegressor(loss="quantile", quantile=quantile).fit(X[:3000], y[:3000])
    assert (y[3000:] < model.predict(X[3000:])).mean() == pytest.approx(quantile, abs=0.03)


@pytest.mark.parametrize("quantile", [0.05, 0.9])
def test_a_quantile_is_close_although_the_signal_dwarfs_the_noise(quantile):
    rng, X = features(5000)
    signal = 30 * X.to_numpy() @ WEIGHTS
    y = signal + rng.normal(size=5000)
    found = StreamRegressor(loss="quantile", quantile=quantile).fit(X, y).predict(X)
    best = signal + np.quantile(y - signal, quantile)
    assert mean_pinball_loss(y, found, alpha=quantile) < 1.1 * mean_pinball_loss(
        y, best, alpha=quantile
    )


@pytest.mark.parametrize("loss", ["huber", "quantile"])
def test_a_robust_loss_recovers_from_several_glitches_among_the_first_targets(loss):
    rng, X = features(3000)
    y = X["a"] + rng.normal(size=3000)
    y[[0, 2, 5, *rng.integers(3000, size=150)]] = 9999
    model = LinearRegression(loss=loss)
    model.learn_many(X, y)
    assert model.frozen().predict_one({"a": 1, "b": 0, "c": 0}) == pytest.approx(1, abs=0.3)


@pytest.mark.parametrize("row", [0, 1, 7, 8])
@pytest.mark.parametrize("loss", ["poisson", "gamma"])
def test_an_early_glitch_leaves_no_trace_under_a_log_link(loss, row):
    X, y = amounts()
    y[row] = 999_999
    model = LinearRegression(loss=loss)
    model.learn_many(X, y)
    assert model.frozen().predict_one({"a": 0, "b": 0, "c": 0}) == pytest.approx(1, abs=0.1)


def test_the_first_cost_does_not_make_up_the_tweedie_deviance():
    rows = "".join(f"1,{1000 * (i % 10 == 9)}\n" for i in range(2000))
    report = run("--loss", "tweedie", stdin="a,y\n" + rows).final
    constant = mean_tweedie_deviance([0] * 9 + [1000], [100] * 10, power=1.5)
    assert report["warm_up"] == 2
    assert report["baselines"]["mean"]["deviance"] == pytest.approx(constant, rel=0.05)


def test_huber_is_not_pulled_by_a_tenth_of_outliers():
    rng, X = features(4000)
    y = X.to_numpy() @ WEIGHTS + rng.normal(size=4000) / 10 + 50 * (rng.random(4000) < 0.1)
    model = StreamRegressor(loss="huber").fit(X, y)
    assert [*model.coef_, model.intercept_] == pytest.approx([*WEIGHTS, 0], abs=0.06)


# Reports


@pytest.mark.parametrize("options", [(), ("--delay", 5), ("--by", "shop"), ("--interval", 0.9)])
def test_the_deviance_is_that_of_the_predictions(options):
    table = claims(800).assign(shop=["north", "south"] * 400)
    rows, report = predictions("-t", "y", *POISSON, *options, stdin=table.to_csv(index=False))
    predicted, scored = rows.prediction.astype(float), slice(report["warm_up"], None)
    if "--by" not in options:
        expected = mean_poisson_deviance(table.y[scored], np.maximum(predicted[scored], 1e-6))
        assert report["metrics"]["deviance"] == pytest.approx(expected)
    assert (predicted[table.years == 0] == 0).all()
    assert report["metrics"]["deviance"] < report["baselines"]["mean"]["deviance"]
    assert next(iter(report["recent"])) == "deviance"
    if "--interval" in options:
        assert rows.lower.astype(float).min() == 0


def test_the_mean_baseline_is_a_rate():
    report = run(*POISSON, stdin="years,y\n2,4\n1,2\n10,20\n").final
    assert report["baselines"]["mean"] == {"deviance": pytest.approx(0)}


@pytest.mark.parametrize(
    ("options", "name", "measure"),
    [
        ("quantile --quantile 0.8", "pinball", lambda y, p: mean_pinball_loss(y, p, alpha=0.8)),
        ("tweedie --power 1.2", "deviance", lambda y, p: mean_tweedie_deviance(y, p, power=1.2)),
        ("gamma", "deviance", lambda y, p: mean_tweedie_deviance(y, p, power=2)),
    ],
)
def test_each_report_gives_its_own_loss(options, name, measure):
    X, y = amounts(300)
    data, options = X.assign(y=y).to_csv(index=False), ("--loss", *options.split())
    rows, report = predictions(*options, stdin=data)
    assert report["metrics"][name] == pytest.approx(
        measure(y[1:], rows.prediction[1:].astype(float))
    )
    means = np.cumsum(y)[:-1] / np.arange(1, 300)
    assert report["baselines"]["mean"][name] == pytest.approx(measure(y[1:], means))
    assert f"Baselines ({name})" in cli("run", *options, stdin=data).out
    assert cli("compare", *options, stdin=data).out.split("\n")[2].split()[1] == name


# Everywhere


@pytest.mark.parametrize("solver", ["auto", "sgd"])
@pytest.mark.parametrize("loss", LOSSES)
def test_python_and_a_resumed_command_learn_the_same(loss, solver, tmp_path):
    table = claims(600).eval("y = y + 0.1 * years + 0.01")
    X, saved = table.drop(columns="y"), tmp_path / "model"
    model = LinearRegression(solver=solver, loss=loss, exposure="years")
    model.learn_many(X[:300], table.y[:300])
    model = pickle.loads(pickle.dumps(model))
    for x, y in zip(X[300:].to_dict("records"), table.y[300:], strict=True):
        model.learn_one(x, y)
    options = "--solver", solver, "--loss", loss, "--exposure", "years"
    run(*options, "--checkpoint", saved, stdin=table[:100].to_csv(index=False))
    run("--checkpoint", saved, stdin=table[100:].to_csv(index=False))
    assert streamlearn.load(saved).weights == model.weights
    assert list(model.weights) == list("abc")
    assert "years" not in str(model.explain_one(X.iloc[0].to_dict()))


@pytest.mark.parametrize("loss", LOSSES)
def test_a_forecast_follows_a_cycle_under_each_loss(loss):
    rng, means = np.random.default_rng(0), np.array([20, 40, 80, 30])
    model = Forecaster(4, cycle=4, loss=loss)
    for y in rng.poisson(np.tile(means, 300)):
        model.learn_one(y)
    assert model.forecast(4) == pytest.approx(means, abs=5)


def test_a_forecast_of_a_quantile_has_its_share():
    y = np.random.default_rng(0).poisson(np.tile([20, 40, 80, 30], 600))
    options = "--horizon", 2, "--cycle", 4, "--loss", "quantile", "--quantile", 0.9
    rows, _ = predictions(*options, stdin=pd.DataFrame({"y": y}).to_csv(index=False))
    assert (y < rows.prediction.astype(float))[400:].mean() == pytest.approx(0.9, abs=0.03)


# Refusals


@pytest.mark.parametrize(
    ("loss", "row", "reason"),
    [
        ("poisson", "1,1,-1", "-1.0 is below 0"),
        ("gamma", "1,1,0", "0.0 is not above 0"),
        ("poisson", "1,-2,1", "-2.0 cannot be an exposure"),
        ("poisson", "1,,1", "cannot be an exposure"),
    ],
)
def test_a_bad_row_is_named_and_teaches_nothing(loss, row, reason):
    options, data = ("--loss", loss, "--exposure", "years"), f"a,years,y\n1,1,1\n{row}\n2,1,3\n"
    line = cli("run", *options, "--strict", stdin=data).error()
    assert reason in line
    assert "line 3" in line
    for command in "run", "fit", "compare":
        assert cli(command, *options, "--json", stdin=data).final["skipped"] == 1


def test_a_late_label_needs_no_exposure_and_json_may_quote_one():
    data = '{"id": 1, "years": "2", "a": 1}\n{"id": 2, "years": 1}\n{"id": 1, "y": 3}\n'
    report = run("-t", "y", "--id", "id", "--join-labels", *POISSON, stdin=data).final
    assert (report["events"], report["labelled"], report["skipped"]) == (2, 1, 0)


def test_a_bad_row_leaves_a_batch_unlearned():
    model = LinearRegression(loss="poisson", exposure="years")
    with pytest.raises(ValueError, match="negative"):
        model.learn_many(pd.DataFrame({"a": [1, 2], "years": [1, -1]}), [1, 1])
    with pytest.raises(ValueError, match="only targets of 0 or more"):
        model.learn_one({"a": 1, "years": 1}, -1)
    assert model.weights == {}


def test_an_exposure_of_zero_teaches_nothing():
    model = LinearRegression(0.1, loss="poisson", exposure="years")
    model.learn_one({"a": 1, "years": 0}, 3)
    assert (model.predict_one({"a": 1, "years": 1}), model.predict_one({"years": 0})) == (1, 0)


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"loss": "absolute"}, "is one of squared"),
        ({"loss": "poisson", "solver": "exact"}, "is least squares"),
        ({"quantile": 0.9}, "is for --loss quantile"),
        ({"loss": "tweedie", "power": 3}, "at most 2"),
        ({"l1": 0.1}, "would ignore l1"),
    ],
)
def test_settings_that_cannot_work_are_refused(settings, reason):
    with pytest.raises(SettingsError, match=reason):
        LinearRegression(**settings)


def test_events_that_wait_in_a_checkpoint_keep_their_exposure():
    rows = [f"{i % 7},{1 + i % 3},{i % 5}\n" for i in range(60)]
    options = *POISSON, "--delay", 5, "--checkpoint"
    expected = run(*options, "whole.json", stdin="".join(["a,years,y\n", *rows])).final
    for part in rows[:30], rows[30:]:
        found = run(*options, "parts.json", stdin="".join(["a,years,y\n", *part])).final
    assert found == expected
    assert found["baselines"]["mean"]["deviance"] > 0
