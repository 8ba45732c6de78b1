"""`--by`: a model for each key."""

import json
import subprocess
import sys

import numpy as np
import pytest
from support import (
    SOLVERS,
    Result,
    as_csv,
    cli,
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
    result = run(*replayed(rows, solver), *options, "--by", "shop", "--no-pool")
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
    options = "--by", "shop", "--no-pool", "--predictions", "-"
    result = run(*options, stdin=as_csv(mixed_rows(600, keys=7)))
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


@pytest.mark.parametrize("solver", ["sgd", "auto"])
def test_the_limit_on_keys_is_an_error_only_without_pooling(solver):
    """The real limit would take a gigabyte."""
    lowered = "import streamlearn._learner.keys as k, runpy; k.MAX_KEYS = 300; "
    program = sys.executable, "-c", lowered + "runpy.run_module('streamlearn', run_name='__main__')"
    text = "k,a,y\n" + "".join(f"{i},1,1\n" for i in range(301))
    options = "run", "--json", "--by", "k", "--solver", solver
    done = subprocess.run([*program, *options], input=text, capture_output=True, text=True)
    result = Result(done.returncode, done.stdout, done.stderr)
    if solver == "auto":
        assert (result.final["keys"], result.final["evicted"]) == (300, 1)
    else:
        assert "limit of 300 keys" in result.error()


SEVERAL = [("p", "q", 2), ("p", "r", 3), ("a/b", "c", 4), ("a", "b/c", 5), ("a\\", "/c", 6)]
JOINED = ["p/q", "p/r", "a\\/b/c", "a/b\\/c", "a\\\\/\\/c"]


@pytest.mark.parametrize("form", ["csv", "jsonl", "nested"])
def test_a_key_of_several_columns(form):
    rows = [{"b": b, "x": 1, "a": a, "y": y} for a, b, y in SEVERAL]
    extra = {"more": {"z": 1}} if form == "nested" else {}
    text = as_csv(rows) if form == "csv" else "".join(json.dumps(extra | r) + "\n" for r in rows)
    options = "--by", "a", "--by", "B", "-t", "y", "--solver", "exact", "--checkpoint", "m.json"
    assert [row["key"] for row in run(*options, "--predictions", "-", stdin=text).rows] == JOINED
    for key, (_, _, y) in zip(JOINED, SEVERAL, strict=True):
        assert load("m.json", key).predict_one({"x": 1}) == pytest.approx(y, rel=1e-3)
    swapped = cli("predict", "m.json", "--by", "b", "--by", "a", stdin=text)
    assert [row["key"] for row in swapped.rows] == JOINED


def test_every_column_of_a_key_is_needed():
    run("--by", "a", "--by", "b", "--checkpoint", "m.json", stdin=lines("a,b,x,y / p,q,1,2"))
    assert "no column 'b'" in cli("predict", "m.json", stdin=lines("a,x / p,1")).error(2)
    assert "keys of 'a', 'b'" in cli("predict", "m.json", "--by", "a", stdin="a\np\n").error(2)
