"""Standard errors, against statsmodels and against simulated streams."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from support import cli

from streamlearn import LinearRegression, LogisticRegression, load

TRUTH = {"a": 1.0, "b": -0.02, "c": 0.0}


def features(random, count):
    a, b, c = random.normal(size=(3, count))
    frame = pd.DataFrame({"a": a, "b": 100 + 30 * (a + b), "c": c / 50})
    return frame, 2 + frame @ pd.Series(TRUTH)


def test_exact_equals_weighted_least_squares():
    random = np.random.default_rng(0)
    frame, mean = features(random, 80)
    frame["town"] = random.choice(["p", "q", "r"], 80)
    y, weights = mean + random.normal(size=80), random.uniform(0.5, 3, 80)
    model = LinearRegression(solver="exact")
    model.learn_many(frame, y, weights)
    (reference,) = [name for name, error in model.standard_errors.items() if error is None]
    design = pd.get_dummies(frame, prefix_sep="=", dtype=float).drop(columns=reference)
    expected = dict(sm.WLS(y, sm.add_constant(design), weights).fit().bse)
    assert model.intercept_standard_error == pytest.approx(expected.pop("const"), rel=1e-9)
    found = dict(model.standard_errors)
    del found[reference]
    assert found == pytest.approx(expected, rel=1e-9)

    model.save("m.json")
    (shown,) = cli("inspect", "m.json", "--json").reports
    assert shown["standard_errors"] == model.standard_errors
    assert f"{expected['a']:.4g}" in cli("inspect", "m.json").out


@pytest.mark.parametrize("count", [100, 3000])
@pytest.mark.parametrize("estimator", [LinearRegression, LogisticRegression])
def test_the_intervals_of_auto_hold_the_true_weights(estimator, count):
    random, held = np.random.default_rng(1), []
    for _ in range(200):
        frame, z = features(random, count)
        noisy = z + 3 * random.normal(size=count)
        model = estimator()
        model.learn_many(
            frame, noisy if estimator is LinearRegression else z > random.logistic(size=count)
        )
        model = model.frozen()
        found = model.weights | {"": model.intercept}
        errors = model.standard_errors | {"": model.intercept_standard_error}
        held += [
            abs(found[name] - w) < 1.96 * errors[name] for name, w in (TRUTH | {"": 2}).items()
        ]
    assert 0.9 <= np.mean(held) <= 0.99


@pytest.mark.parametrize("loss", ["poisson", "gamma", "huber", "quantile"])
def test_the_intervals_hold_under_the_other_losses(loss):
    random, held = np.random.default_rng(2), []
    for _ in range(200):
        frame, z = features(random, 500)
        draws = {"poisson": random.poisson(np.exp(z)), "gamma": random.gamma(2, np.exp(z) / 2)}
        model = LinearRegression(loss=loss)
        model.learn_many(frame, draws.get(loss, z + random.standard_t(4, 500)))
        weights, errors = model.frozen().weights, model.standard_errors
        held += [abs(weights[name] - w) < 1.96 * errors[name] for name, w in TRUTH.items()]
    assert np.mean(held) >= 0.9
    assert np.mean(held) <= 0.99 or loss == "quantile"  # It underrates the density on purpose.


def test_a_log_link_has_factors_and_the_errors_of_a_glm():
    random = np.random.default_rng(3)
    frame, z = features(random, 2000)
    years = random.uniform(0.5, 2, 2000)
    y = random.poisson(years * np.exp(z - 1))
    text = frame.assign(years=years, y=y).to_csv(index=False)
    cli("fit", "--loss", "poisson", "--exposure", "years", "--checkpoint", "m.json", stdin=text)
    (shown,) = cli("inspect", "m.json", "--json").reports
    glm = sm.GLM(y, sm.add_constant(frame), sm.families.Poisson(), exposure=years).fit()
    assert shown["standard_errors"] == pytest.approx(dict(glm.bse[1:]), rel=0.2)
    assert shown["factors"] == pytest.approx(
        {name: np.exp(shown["weights"][name]) for name in TRUTH}
    )
    assert f"{shown['factors']['a']:.6g}" in cli("inspect", "m.json").out


def test_none_is_given_where_none_is_known():
    models = LinearRegression(0.1), LinearRegression(solver="exact"), LinearRegression()
    for model in models:
        model.learn_one({"a": 1}, 2)
        assert model.standard_errors is model.intercept_standard_error is None
    for i in range(600):
        model.learn_one({"a": i % 7, "id": f"n{i}"}, i % 7 + i % 3)
    assert model.standard_errors["a"] > 0
    assert model.standard_errors["id=n599"] is None
    model.save("m.json")
    assert cli("inspect", "m.json", "--json", "--recent").reports[0]["standard_errors"] is None


@pytest.mark.parametrize("epochs", [1, 3])
@pytest.mark.parametrize("solver", ["auto", "exact"])
@pytest.mark.parametrize("command", ["fit", "run"])
def test_none_is_given_after_several_passes(command, solver, epochs):
    random = np.random.default_rng(4)
    frame, mean = features(random, 200)
    frame.assign(y=mean + random.normal(size=200)).to_csv("a.csv", index=False)
    Path("b.csv").write_text("a,b,c,y\n0,100,0,0\n")
    cli(command, "a.csv", "--solver", solver, "--epochs", epochs, "--checkpoint", "m.json")
    for _ in range(2):
        (shown,) = cli("inspect", "m.json", "--json").reports
        model = load("m.json")
        found = shown["standard_errors"], model.standard_errors, model.frozen().standard_errors
        assert [each is None for each in found] == [epochs > 1] * 3
        cli("run", "b.csv", "--checkpoint", "m.json")


def test_a_key_or_a_merged_model_has_none_after_several_passes():
    text = "k,a,y\n" + "".join(f"p,{i},{i % 3}\n" for i in range(30))
    cli(
        "fit", "--solver", "exact", "--by", "k", "--epochs", 2, "--checkpoint", "m.json", stdin=text
    )
    replayed, model = load("m.json", key="p"), LinearRegression(solver="exact")
    model.merge(replayed)
    assert replayed.weights
    assert replayed.standard_errors is model.standard_errors is None
