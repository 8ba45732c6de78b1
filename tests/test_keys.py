"""`--by`: a model for each key."""

import numpy as np
import pytest
from support import (
    SOLVERS,
    as_csv,
    lines,
    make,
    mixed_rows,
    replay,
    replayed,
    run,
)

from streamlearn import CheckpointError, load


@pytest.mark.parametrize(("kind", "solver"), SOLVERS)
def test_each_key_is_as_if_alone(kind, solver):
    rows = mixed_rows(600, kind, keys=7)
    options = "--model", kind, "--solver", solver, "--predictions", "-", "--checkpoint", "run.json"
    result = run(*replayed(rows, solver), *options, "--by", "shop")
    for key in {row["shop"] for row in rows}:
        own, model = [row for row in rows if row["shop"] == key], make(kind, solver)
        expected = replay(model, own)
        assert len(set(expected)) > 1
        predicted = [row["prediction"] for row in result.rows if row["key"] == key]
        if kind == "linear":
            assert list(map(float, predicted)) == expected
        else:
            assert predicted == [{True: "1", None: ""}.get(label, label) for label in expected]
        assert load("run.json", key).weights == model.weights
    with pytest.raises(CheckpointError, match="a model for each key"):
        load("run.json")


def test_overall_metrics_and_the_worst_keys():
    result = run("--by", "shop", "--predictions", "-", stdin=as_csv(mixed_rows(600, keys=7)))
    losses = {}
    for row in filter(lambda row: row["y"], result.rows):
        losses.setdefault(row["key"], []).append((float(row["y"]) - float(row["prediction"])) ** 2)
    losses = {key: own[1:] for key, own in losses.items()}  # Each key's first is its warm-up.
    assert result.final["warm_up"] == 7
    assert result.final["metrics"]["mse"] == pytest.approx(np.hstack([*losses.values()]).mean())
    assert result.final["worst_keys"] == [
        {"key": key, "labelled": len(losses[key]) + 1, "mse": pytest.approx(np.mean(losses[key]))}
        for key in sorted(losses, key=lambda key: -np.mean(losses[key]))[:5]
    ]


def test_a_divergence_names_the_first_line_at_which_any_key_has_one():
    text = lines("k,a,y / p,1,1 / q,1e6,1 / q,1e6,1 / p,1e6,1 / p,1e6,1")
    assert "line 4" in run("--by", "k", "--solver", "sgd", "--every", 99, stdin=text).error()


def test_the_limit_on_keys():
    text = "k,a,y\n" + "".join(f"{i},1,1\n" for i in range(100_001))
    assert "limit of 100,000 keys" in run("--by", "k", "--solver", "sgd", stdin=text).error()
