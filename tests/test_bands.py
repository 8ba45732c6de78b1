"""`--interval`: bands hold their share, are as sharp as past errors allow, and obey the law."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import as_csv, cli, features, late_rows, mixed_rows, run

from streamlearn import LateLabels, LinearRegression, SettingsError, load

COUNT, WARM_UP = 6000, 300


def stream(noise):
    random = np.random.default_rng(0)
    a, draws = random.uniform(0, 10, COUNT), random.normal(size=COUNT)
    errors = {
        "normal": draws,
        "skewed": random.exponential(size=COUNT),
        "heavy": random.standard_t(2, COUNT),
        "growing with y": draws * (0.2 + a),
        "in spells": draws * np.where(np.arange(COUNT) // 400 % 2, 5, 1),
        "falling": draws * np.where(np.arange(COUNT) < 2000, 100, 1),
        "with a glitch": draws + 1e9 * (np.arange(COUNT) == 1000),
    }[noise]
    return pd.DataFrame({"a": a, "y": 5 * a + errors}).to_csv(index=False)


def predicted(result):
    return pd.DataFrame(result.rows).replace("", np.nan).astype(float)


def interval_score(y, lower, upper, share):
    outside = np.maximum(lower - y, 0) + np.maximum(y - upper, 0)
    return np.sort((upper - lower + 2 / (1 - share) * outside)[WARM_UP:])[:-1].mean()


@pytest.mark.parametrize(
    ("noise", "share", "delay", "at_most"),
    [
        ("normal", 0.9, 0, 1.01),
        ("normal", 0.5, 0, 1.01),
        ("normal", 0.99, 0, 1.02),
        ("skewed", 0.9, 50, 1.01),
        ("heavy", 0.9, 0, 1.01),
        ("growing with y", 0.9, 50, 0.9),
        ("in spells", 0.9, 0, 0.85),
        ("falling", 0.9, 0, 0.9),
        ("with a glitch", 0.9, 0, 1.02),
    ],
)
def test_a_band_holds_its_share_and_rivals_the_last_errors(noise, share, delay, at_most):
    result = run("--interval", share, "--delay", delay, "--predictions", "-", stdin=stream(noise))
    _, y, z, lower, upper = predicted(result).to_numpy().T
    held = (lower <= y) & (y <= upper)
    assert held[WARM_UP:].mean() == pytest.approx(share, abs=min(0.02, (1 - share) / 2))
    assert (lower <= z).all()
    assert (z <= upper).all()
    assert result.final["metrics"]["coverage"] == pytest.approx(held[delay + 1 :].mean())
    assert result.final["metrics"]["width"] == pytest.approx((upper - lower)[delay + 1 :].mean())

    window = pd.Series(y - z).shift(delay + 1).rolling(1000, min_periods=1)
    ends = [z + window.quantile(q).to_numpy() for q in ((1 - share) / 2, (1 + share) / 2)]
    assert interval_score(y, lower, upper, share) < at_most * interval_score(y, *ends, share)


@pytest.mark.parametrize("solver", ["auto", "sgd", "exact"])
def test_python_gives_the_same_band_and_the_predictions_are_unchanged(solver):
    rows = mixed_rows(200)
    options = "--solver", solver, "--predictions", "-"
    banded = predicted(
        run(*options, "--interval", 0.8, "--checkpoint", "m.json", stdin=as_csv(rows))
    )
    assert banded["prediction"].equals(predicted(run(*options, stdin=as_csv(rows)))["prediction"])

    model, ends = LinearRegression(solver=solver, interval=0.8), []
    for row in rows:
        ends.append(list(model.predict_interval_one(features(row))))
        if row["y"] is not None:
            model.learn_one(features(row), row["y"])
        model = pickle.loads(pickle.dumps(model)) if len(ends) == 77 else model
    assert ends == banded[["lower", "upper"]].to_numpy().tolist()

    (row,) = cli("predict", "m.json", "--recent", stdin=as_csv([features(rows[0])])).rows
    expected = float(row["lower"]), float(row["upper"])
    assert load("m.json").predict_interval_one(features(rows[0])) == expected
    assert model.predict_interval_one(features(rows[0])) == expected


@pytest.mark.parametrize("late", [[], ["--delay", 7], ["--id", "id", "--join-labels"]], ids=str)
def test_a_resumed_run_goes_on_exactly(late):
    rows = mixed_rows(300, keys=3)
    text = as_csv(late_rows(rows) if "--id" in late else rows)
    options = "--by", "shop", "--interval", 0.9, *late
    whole = run(*options, "--predictions", "-", stdin=text)
    for end in (text.index("\n", len(text) // 2) + 1, len(text)):
        Path("a.csv").write_text(text[:end])
        resumed = run("a.csv", *options, "--checkpoint", "c.json", "--predictions", "p.csv")
    assert Path("p.csv").read_text() == whole.out
    assert resumed.final == whole.final
    assert 0.8 < whole.final["metrics"]["coverage"] < 0.97


def test_a_late_label_is_set_against_the_band_that_its_event_was_given():
    rows = [row for row in mixed_rows(200) if row["y"] is not None]
    run("--interval", 0.9, "--delay", 5, "--checkpoint", "m.json", stdin=as_csv(rows))
    late = LateLabels(LinearRegression(interval=0.9))
    for i, row in enumerate(rows):
        late.predict_one(i, features(row))
        if i >= 5:
            late.learn_one(i - 5, rows[i - 5]["y"])
    x = features(rows[0])
    assert late.model.predict_interval_one(x) == load("m.json").predict_interval_one(x)


def test_what_has_no_band_says_so():
    for share in (0, 1, 90):
        assert "above 0, and below 1" in run("--interval", share).error(2)
    assert "would ignore --interval" in run("--interval", 0.9, "--model", "perceptron").error(2)
    with pytest.raises(SettingsError, match="has no band"):
        LinearRegression().predict_interval_one({})
