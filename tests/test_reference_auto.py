"""The compiled `auto` against the same algorithm in plain numpy."""

import numpy as np
import pytest
import reference_auto
from scipy.special import expit

from streamlearn import LinearRegression, LogisticRegression

EVENTS = 700  # The compiled solver takes no shortcut in the first 1,000.


def dense(random):
    x = random.normal(size=(EVENTS, 4)) @ random.normal(size=(4, 4)) * [1, 50, 0.01, 1] + [
        0,
        1e3,
        0,
        5,
    ]
    return [dict(zip("abcd", row, strict=True)) for row in x.tolist()], (x - x.mean(0)) @ [
        1,
        0.02,
        0,
        -1,
    ]


def drifting(random):
    rows, z = dense(random)
    return rows, z * np.linspace(1, -1, EVENTS) + np.cumsum(random.normal(0, 0.5, EVENTS))


def sparse(random):
    """More words than some of the filters have a full covariance for."""
    effects, words = random.normal(size=150), random.integers(150, size=(EVENTS, 3))
    rows = [{f"w{word:03}": random.uniform(0.5, 2) for word in row} for row in words]
    return rows, np.array(
        [sum(effects[int(w[1:])] * value for w, value in row.items()) for row in rows]
    )


def messy(random):
    """Gaps, a category, a feature that comes late, and outliers that come once and twice."""
    rows, z = dense(random)
    for i, row in enumerate(rows):
        row[f"site {i % 3}"], row["late"] = 1.0, random.normal()
        del row["late" if i < 100 else "a" if i % 7 == 0 else f"site {i % 3}"]
    rows[200]["b"], rows[450]["d"], rows[470]["d"] = 1e9, 400, 500
    z[[300, 500]] += 300
    return rows, z


@pytest.mark.parametrize("stream", [dense, drifting, sparse, messy])
@pytest.mark.parametrize("classifies", [False, True], ids=["squared", "logistic"])
def test_the_kernel_agrees_with_plain_numpy(classifies, stream):
    random = np.random.default_rng(1)
    rows, z = stream(random)
    if classifies:
        model, reference = LogisticRegression(), reference_auto.Auto(reference_auto.Logistic())
        targets = [0, 1, *(random.random(EVENTS) < expit(z))[2:].astype(int).tolist()]
    else:
        model, reference = LinearRegression(), reference_auto.Auto(reference_auto.Squared())
        targets = (z + random.normal(0, 0.5, EVENTS)).tolist()

    def ours(model, row):
        return model.predict_proba_one(row)[1] if classifies else model.predict_one(row)

    link = expit if classifies else float
    for i, (row, y) in enumerate(zip(rows, targets, strict=True)):
        if i >= 2:
            assert ours(model, row) == pytest.approx(link(reference.score(row)), abs=1e-4), i
        model.learn_one(row, y)
        reference.learn(row, y)
    assert ours(model.frozen(), rows[0]) == pytest.approx(
        link(reference.score(rows[0], long_run=True))
    )
