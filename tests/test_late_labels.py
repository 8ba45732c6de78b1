"""Labels that come after their events."""

import pickle

import numpy as np
import pytest
from river import evaluate, metrics
from support import as_csv, features, late_rows, lines, make, mixed_rows, predictions, run

from streamlearn import LateLabels, LinearRegression

JOINING = "--id", "id", "--join-labels"


def test_a_delay_equals_rivers():
    rows = [row for row in mixed_rows(200) if row["y"] is not None]
    predicted = predictions("--solver", "sgd", "--delay", 5, stdin=as_csv(rows))
    pairs = [(features(row), row["y"]) for row in rows]
    # river reveals a label before the event that is `delay` later, and we do after it.
    steps = evaluate.iter_progressive_val_score(
        pairs, LinearRegression(solver="sgd"), metrics.MSE(), delay=6, yield_predictions=True
    )
    assert list(map(float, predicted)) == [step["Prediction"] for step in steps]


def test_labels_are_scored_against_the_prediction_on_arrival():
    text = lines("id,a,y / e0,1,4 / e1,5, / e2,6, / e2,,12 / e1,,10 / e9,,3")
    result = run(*JOINING, "--learning-rate", 0.25, "--predictions", "-", stdin=text)
    assert [(row["id"], row["prediction"]) for row in result.rows] == [
        ("e0", "0.0"),
        ("e1", "6.0"),
        ("e2", "7.0"),
    ]
    assert result.final["metrics"]["mse"] == (5**2 + 4**2) / 2


def test_expired_unmatched_and_repeated_ids_are_counted():
    text = lines("id,a,y / e1,5, / e2,6, / e2,,12 / e1,,10 / e9,,3")
    final = run(*JOINING, stdin=text).final
    assert [final[name] for name in ("events", "labelled", "unmatched")] == [2, 2, 1]
    text = lines("id,a,y / e1,1, / e2,2, / e2,3, / e3,4, / e1,,10 / e3,,10")
    final = run(*JOINING, "--max-pending", 2, stdin=text).final
    counts = [final[name] for name in ("labelled", "pending", "expired", "unmatched", "repeated")]
    assert counts == [1, 1, 1, 1, 1]


@pytest.mark.parametrize("kind", ["linear", "perceptron"])
def test_python_gives_what_the_command_line_gives(kind):
    rows, late, predicted = late_rows(mixed_rows(300, kind)), LateLabels(make(kind, "auto")), []
    for i, row in enumerate(rows):
        if row["y"] is None:
            predicted.append(str(late.predict_one(row["id"], features(row))))
        else:
            late.learn_one(row["id"], row["y"])
        if i == 200:
            late = pickle.loads(pickle.dumps(late))
    result = run("--model", kind, *JOINING, "--predictions", "-", stdin=as_csv(rows))
    assert [row["prediction"] for row in result.rows][20:] == predicted[20:]
    assert late.counts.items() <= result.final.items()


def test_auto_does_not_chase_a_level_that_is_gone_when_the_label_comes():
    random, hours = np.random.default_rng(0), np.arange(4000)
    x = random.normal(size=len(hours))
    y = 2 * x + 3 * np.sin(np.pi * hours / 24) + random.normal(0, 0.3, len(hours))
    text = as_csv([{"a": a, "y": label} for a, label in zip(x.tolist(), y.tolist(), strict=True)])
    auto, exact = (
        run("--solver", solver, "--delay", 24, stdin=text).final["recent"]["mse"]
        for solver in ("auto", "exact")
    )
    assert auto < 1.05 * exact


@pytest.mark.parametrize(
    "options", ["--join-labels", "--delay 1 --id a --join-labels", "--max-pending 5"]
)
def test_options_that_do_not_go_together(options):
    assert "--" in run(*options.split(), stdin=lines("a,y / 1,2")).error(2)
