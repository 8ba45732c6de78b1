"""`auto` on streams so long that its long-run filters learn in batches."""

import pickle

import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn import linear_model
from support import make

N, HALF = 120_000, 60_013  # The second falls inside a batch.
RANDOM = np.random.default_rng(0)
X, WEIGHTS = RANDOM.normal(size=(N, 6)), RANDOM.normal(size=6)
NOISE, DRAWS = RANDOM.normal(size=N), RANDOM.random(N)
TARGETS = {"linear": X @ WEIGHTS + NOISE, "logistic": (expit(X @ WEIGHTS) > DRAWS).astype(int)}
SOLVED = {"linear": linear_model.LinearRegression(), "logistic": linear_model.LogisticRegression()}


def learned(kind, x, y, model=None):
    model = model or make(kind, "auto")
    model.learn_many(x, y)
    return model


@pytest.mark.parametrize("kind", TARGETS)
def test_the_weights_are_those_of_a_batch_fit(kind):
    weights = np.array([*learned(kind, X, TARGETS[kind]).frozen().weights.values()])
    expected = SOLVED[kind].fit(X, TARGETS[kind]).coef_.ravel()
    factor = weights @ expected / (expected @ expected)
    assert weights / factor == pytest.approx(expected, abs=0.02)
    # A classifier's mixture calibrates it by the latest events, which scales all weights alike.
    assert factor == pytest.approx(1, abs=0.002 if kind == "linear" else 0.1)


@pytest.mark.parametrize("kind", TARGETS)
def test_a_copy_made_inside_a_batch_goes_on_alike(kind):
    y = TARGETS[kind]
    copy = pickle.loads(pickle.dumps(learned(kind, X[:HALF], y[:HALF])))
    assert learned(kind, X[HALF:], y[HALF:], copy).weights == learned(kind, X, y).weights


@pytest.mark.parametrize(
    "column",
    [np.zeros(HALF), X[:HALF, 0], X[:HALF, 1] / 10],
    ids=["was silent", "was a duplicate", "was smaller"],
)
def test_a_feature_that_changes_late_is_learned_at_once(column):
    x = X.copy()
    x[:HALF, 1] = column
    y, seen = x @ WEIGHTS + NOISE, HALF + 2000
    model = learned("linear", x[:seen], y[:seen])
    assert np.mean((model.predict_many(x[seen:]) - x[seen:] @ WEIGHTS) ** 2) < 0.02


def test_a_third_label_may_come_inside_a_batch():
    truth = softmax(np.column_stack([np.zeros(N), X @ WEIGHTS, 2 * X[:, 0]]), axis=1)
    y = (truth.cumsum(axis=1) < DRAWS[:, None]).sum(axis=1)
    y[:HALF] = TARGETS["logistic"][:HALF]
    model = learned("logistic", X[:-5000], y[:-5000])
    found, best = (
        -np.log(p[np.arange(5000), y[-5000:]]).mean()
        for p in (model.predict_proba_many(X[-5000:]), truth[-5000:])
    )
    assert found < 1.1 * best
