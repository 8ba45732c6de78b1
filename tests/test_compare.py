"""Seeing the difference between the models: `compare`, `--trace` and `--plot`."""

import os
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from support import ROOT, as_csv, cli, lines, mixed_rows, run


def compare(*arguments, stdin=""):
    final = cli("compare", "--json", *arguments, stdin=stdin).final
    return final, {row["name"]: row for row in final["candidates"]}


def run_alone(name, *arguments, stdin=""):
    kind, solver = name.split(":")
    return run("--model", kind, "--solver", solver, *arguments, stdin=stdin)


@pytest.mark.parametrize("extra", ["--window 30", "--by shop", "--delay 3"])
def test_on_numbers_each_row_equals_its_run(extra):
    text = as_csv(mixed_rows(300, keys=2))
    final, rows = compare(*extra.split(), stdin=text)
    assert list(rows) == ["linear:auto", "linear:sgd", "linear:minibatch", "linear:exact"]
    for name, row in rows.items():
        alone = run_alone(name, *extra.split(), stdin=text).final
        for field in "metrics", "recent", "updates":
            assert row[field] == alone[field]
        # They are the first candidate's. Only a pooled one has baselines for a key's first event.
        if name == "linear:auto" or "--by" not in extra:
            assert final["baselines"] == alone["baselines"]


def test_on_two_labels_each_row_equals_its_run():
    path = ROOT / "streams/separable.csv"
    _, rows = compare(path)
    assert list(rows) == ["perceptron:sgd", "perceptron:auto", "linear:sgd", "linear:auto"]
    for name, row in rows.items():
        alone = run_alone(name, path, "--predictions", "-")
        hits = [(float(out["prediction"]) >= 0.5) == float(out["y"]) for out in alone.rows]
        assert row["metrics"]["accuracy"] == sum(hits) / len(hits)
        errors = [(float(out["prediction"]) - float(out["y"])) ** 2 for out in alone.rows]
        assert row["metrics"]["mse"] == pytest.approx(sum(errors) / len(errors))


def test_updates_by_hand_on_text_labels():
    text = lines("a,y / 0,yes / 0.75,no / 0.75,no / 0.75,no")
    _, rows = compare("-c", "perceptron:sgd", "-c", "linear,learning-rate=0.5", stdin=text)
    perceptron, linear = rows.values()
    # The perceptron errs once, and steps by (0.75, 1), which has length 1.25.
    assert (perceptron["update_share"], perceptron["mean_update"]) == (0.25, 1.25)
    errors = [0.5 * (1 - 0.5 * 1.25**2) ** n for n in range(3)]
    assert linear["update_share"] == 1
    assert linear["mean_update"] == pytest.approx((0.5 + 0.5 * 1.25 * sum(errors)) / 4)


def test_one_that_diverges_is_marked_and_the_rest_go_on():
    path = ROOT / "streams/sensors.csv"
    final, rows = compare(path)
    assert [row["diverged"] for row in rows.values()] == [False, True, True, False]
    assert (final["events"], rows["linear:sgd"]["metrics"]["mse"]) == (1000, None)
    out = cli("compare", path).out
    assert "diverged at event 2" in out
    assert "(last label)" in out


def test_epochs_add_batch():
    path = ROOT / "streams/linear.csv"
    _, rows = compare(path, "--epochs", 3)
    for name in "linear:batch", "linear:minibatch":
        assert rows[name]["metrics"] == run_alone(name, path, "--epochs", 3).final["metrics"]


def test_what_cannot_be_compared():
    assert "candidate 'tree'" in cli("compare", "-c", "tree").error(2)
    assert "'ok', 'warn'" in cli("compare", stdin=lines("a,y / 1,ok / 2,warn / 3,fail")).error()
    assert "no events" in cli("compare", stdin="a,y\n").error()


def test_the_perceptrons_trace_by_hand():
    options = "--trace", "--model", "perceptron", "--solver", "sgd"
    out = cli("run", *options, stdin=lines("a,y / 2,1 / 2,0 / 3,1 / 1,")).out
    assert [" ".join(line.split()) for line in out.splitlines()[1:5]] == [
        "1 0 1 1 0 correct none",
        "2 0 1 0 -1 false positive a -2, (b) -1",
        "3 -7 0 1 1 false negative a +3, (b) +1",
        "4 1 1 - - none",
    ]


def test_regressions_trace_by_hand():
    result = run("--trace", "--learning-rate", 0.5, stdin=lines("a,y / 2,3 / 1,2.5"))
    assert result.reports[1] == {
        "event": 2,
        "z": 4.5,
        "prediction": 4.5,
        "y": 2.5,
        "error": -2,
        "weight_changes": {"a": -1},
        "intercept_change": -1,
    }


@pytest.mark.parametrize(
    ("command", "texts"),
    [
        (
            "run drifting.csv --drift --drop b --solver sgd",
            ["Fitted line", "drift alarm", "running mean"],
        ),
        ("compare separable.csv", ["Decision boundary", "perceptron:auto", "majority label"]),
        ("compare sensors.csv", ["RMSE so far", "linear:exact"]),
        ("run xor.csv --model perceptron --epochs 2", ["Accuracy so far in each pass"]),
    ],
)
def test_plots(command, texts):
    name, stream, *options = command.split()
    Path("matplotlibrc").write_text("svg.fonttype: none")  # It is read on import.
    arguments = name, ROOT / "streams" / stream, *options, "--json"
    assert cli(*arguments, "--plot", "a.svg", fresh=True).final == cli(*arguments).final
    assert set(texts) <= set(ElementTree.parse("a.svg").getroot().itertext())


def test_a_plot_of_one_event():
    assert run("--plot", "a.png", stdin=lines("a,$y$ / 1,0")).err == ""
    assert Path("a.png").read_bytes().startswith(b"\x89PNG")


def test_a_plot_that_cannot_be_made_is_refused_before_the_run():
    assert ".png or .svg" in run("--plot", "a.txt").error(2)
    Path("matplotlib.py").write_text("raise ModuleNotFoundError(name='matplotlib')")
    result = run(
        "--plot", "a.png", env=os.environ | {"PYTHONPATH": os.pathsep.join([".", *sys.path])}
    )
    assert "`plot` extra" in result.error(2)
