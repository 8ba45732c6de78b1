"""`frozen()`: a copy that predicts from the long-run weights, and does not learn."""

import copy
import pickle

import numpy as np
import pytest
from support import as_csv, cli, run

from streamlearn import Forecaster, LateLabels, LinearRegression, SettingsError, load

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=600).round(3).tolist()
LEVEL = 3 * np.sin(np.arange(600) / 25)  # It wanders, so the recent correction is large.
ROWS = [{"x": x, "y": round(x + level, 3)} for x, level in zip(X, LEVEL.tolist(), strict=True)]
NEW = [{"x": x} for x in (-1.0, 0.5, 2.0)]


def predicted(*options):
    rows = cli("predict", "run.json", *options, stdin=as_csv(NEW)).rows
    return [float(row["prediction"]) for row in rows]


@pytest.fixture
def model():
    model = LinearRegression()
    for row in ROWS:
        model.learn_one({"x": row["x"]}, row["y"])
    return model


@pytest.mark.parametrize("options", [(), ("--interval", 0.9)])
def test_it_equals_predict_and_the_original_equals_predict_recent(options):
    assert run("--checkpoint", "run.json", *options, stdin=as_csv(ROWS)).final
    model = load("run.json")
    frozen = list(map(model.frozen().predict_one, NEW))
    assert frozen == predicted()
    assert list(map(model.predict_one, NEW)) == predicted("--recent") != frozen


def test_a_forecaster_keeps_its_correction_as_predict_does():
    assert run("--checkpoint", "run.json", "--horizon", 1, stdin=as_csv(ROWS)).final
    assert list(map(load("run.json").frozen().predict_one, NEW)) == predicted()


def test_it_is_a_copy_and_stays_frozen_in_its_own_copies(model):
    frozen = model.frozen()
    expected = frozen.predict_one(NEW[0])
    model.learn_one(NEW[0], 5)
    frozen.save("frozen.json")
    copies = load("frozen.json"), pickle.loads(pickle.dumps(frozen)), copy.deepcopy(frozen)
    for each in frozen, frozen.clone(include_attributes=True), *copies:
        assert each.predict_one(NEW[0]) == expected
        with pytest.raises(SettingsError, match="frozen"):
            each.learn_one(NEW[0], 1)
    frozen.clone().learn_one(NEW[0], 1)


def test_every_way_to_learn_is_refused():
    frozen, forecaster = LinearRegression(solver="exact").frozen(), Forecaster().frozen()
    late = LateLabels(frozen)
    late.predict_one("id", NEW[0])
    for learn in (
        lambda: frozen.learn_many([[1]], [1]),
        lambda: frozen.merge(LinearRegression(solver="exact")),
        frozen.end_epoch,
        lambda: late.learn_one("id", 1),
        lambda: forecaster.learn_one(None),
    ):
        with pytest.raises(SettingsError, match="frozen"):
            learn()
