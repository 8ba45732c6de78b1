"""Using a saved model from the command line."""

from pathlib import Path

import numpy as np
import pytest
from support import SOLVERS, as_csv, cli, features, lines, mixed_rows, replayed, run

from streamlearn import LinearRegression, load


def predicted(*arguments, stdin):
    return [row["prediction"] for row in cli("predict", "run.json", *arguments, stdin=stdin).rows]


@pytest.mark.parametrize(("kind", "solver"), SOLVERS)
def test_predict_equals_predict_one_and_learns_nothing(kind, solver):
    options = "--model", kind, "--solver", solver, "--checkpoint", "run.json"
    run(*replayed(mixed_rows(200, kind), solver), *options)
    before, rows = Path("run.json").read_bytes(), mixed_rows(50, kind, seed=1)
    expected = [str(load("run.json").predict_one(features(row))) for row in rows]
    assert len(set(expected)) > 1
    convert = float if kind == "linear" else str
    for text in as_csv(rows), as_csv(list(map(features, rows))):
        assert list(map(convert, predicted("--recent", stdin=text))) == list(map(convert, expected))
    assert Path("run.json").read_bytes() == before


def test_predict_reads_columns_as_the_run_did_and_scores_a_target():
    text = lines("y,zip,note,shop / 10,1,x,p / 20,2,y,p / 7,1,z,q")
    options = "-t", "y", "--categorical", "zip", "--drop", "note", "--by", "shop"
    run(*options, "--solver", "exact", "--checkpoint", "run.json", stdin=text)
    assert predicted(stdin=lines("SHOP;ZIP / p;2 / q;1")) == ["20.0", "7.0"]
    assert cli("predict", "run.json", "--json", stdin=text).final["metrics"]["mse"] == 0
    assert "no model" in cli("predict", "run.json", stdin=lines("shop,zip / new,1")).err


def test_predict_with_a_model_saved_in_python():
    model = LinearRegression(learning_rate=0.5)
    model.learn_one({"a": 1, "c": "x"}, 2)
    model.save("run.json")
    assert predicted(stdin=lines("c,a / x,3")) == ["5.0"]


def test_long_run_ignores_the_recent_level():
    random = np.random.default_rng(0)
    x, level = random.normal(size=3050), 5 * np.sin(np.arange(3050) * np.pi / 100)
    rows = [{"a": a, "y": 2 * a + b} for a, b in zip(x.tolist(), level.tolist(), strict=True)]
    run("--checkpoint", "run.json", stdin=as_csv(rows))
    assert float(*predicted("--recent", stdin="a\n1\n")) == pytest.approx(7, abs=0.3)
    assert predicted(stdin="a\n1\n") == predicted("--long-run", stdin="a\n1\n")
    assert float(*predicted("--long-run", stdin="a\n1\n")) == pytest.approx(2, abs=0.3)


def test_inspect_orders_weights_by_importance():
    x = np.random.default_rng(0).normal(size=(200, 2)) * [0.01, 100]
    rows = [{"tiny": a, "huge": b, "y": 50 * a + 0.1 * b + 4} for a, b in x.tolist()]
    final = run("--solver", "exact", "--checkpoint", "run.json", stdin=as_csv(rows)).final
    (found,) = cli("inspect", "run.json", "--json").reports
    assert list(found["weights"]) == ["huge", "tiny"]
    assert [*found["weights"].values(), found["intercept"]] == pytest.approx([0.1, 50, 4])
    assert found["importance"]["huge"] == pytest.approx(0.1 * x[:, 1].std())
    assert (found["metrics"], found["columns"]) == (final["metrics"], ["tiny", "huge"])
    table = [line.split()[:2] for line in cli("inspect", "run.json").out.splitlines()[-3:]]
    assert table == [["huge", "0.1"], ["tiny", "50"], ["(intercept)", "4"]]


@pytest.mark.parametrize("options", ["linear", "linear --solver sgd", "perceptron", "logistic"])
def test_the_weights_reproduce_predict_with_gaps_too(options):
    kind = options.split()[0]
    rows = [row | {"a": row["a"] + 5} for row in mixed_rows(300, kind)]
    if kind == "logistic":
        rows = [row | {"y": "eggs"} if row["b"] is None else row for row in rows]
    run("--model", *options.split(), "--checkpoint", "run.json", stdin=as_csv(rows))
    (found,) = cli("inspect", "run.json", "--json").reports

    def score(row, weights, intercept, if_missing):
        z = intercept + weights.get(f"colour={row['colour']}", 0)
        return z + sum(
            if_missing.get(c, 0) if row[c] is None else weights[c] * row[c] for c in "ab"
        )

    new = [
        {"a": a, "b": b, "colour": c} for a in (5.5, None) for b in (-1, None) for c in ("c1", None)
    ]
    output = cli("predict", "run.json", "--predictions-format", "jsonl", stdin=as_csv(new)).reports
    parts = [found[name] for name in ("weights", "intercept", "if_missing")]
    for row, predicted in zip(new, output, strict=True):
        if kind == "logistic":
            odds = {y: np.exp(score(row, *(part[y] for part in parts))) for y in found["intercept"]}
            assert max(odds, key=odds.get) == predicted["prediction"]
            expected = {y: each / sum(odds.values()) for y, each in odds.items()}
            assert predicted["probabilities"] == pytest.approx(expected)
        else:
            assert predicted.get("score", predicted["prediction"]) == pytest.approx(
                score(row, *parts)
            )


def test_inspect_a_key():
    text = lines("k,a,y / p,1,2 / q,1,4")
    run("--by", "k", "--learning-rate", 0.5, "--checkpoint", "run.json", stdin=text)
    assert cli("inspect", "run.json", "--key", "q", "--json").reports[0]["weights"] == {"a": 2}
    assert "--key" in cli("inspect", "run.json").out
    assert "'p', 'q'" in cli("inspect", "run.json", "--key", "r").error()
