"""A row means the same through every interface."""

import json
import pickle
import subprocess
import sys
from datetime import datetime, timedelta
from decimal import Decimal
from pathlib import Path

import pandas as pd
import polars as pl
import pytest
from river import compose, metrics
from support import (
    PROGRAM,
    ROOT,
    as_csv,
    cli,
    lines,
    make,
    predictions,
    progressive,
    read_rows,
    run,
)

from streamlearn import LateLabels, LinearRegression, Perceptron, load, read_events
from streamlearn._evaluation.checkpoint import CheckpointOverrides
from streamlearn._running.options import InputOptions, ReportOptions, RunOptions
from streamlearn._running.run import run as run_without_click
from streamlearn._settings import Overrides

MEANING = {"categorical": "zip", "missing": -200, "drop": "note"}
FLAGS = [f"--{name}={value}" for name, value in MEANING.items()]
CODES = lines("k,y / 8,100 / 9,0 / 8,100 / 9,0")


def raw_row(i, kind):
    when = datetime(2025, 3, 1) + timedelta(hours=5 * i)
    level = i * 37 % 23 / 4
    y = 2 * level + when.hour / 4 + i % 3
    return {
        "when": when,
        "zip": 1000 + i % 3,
        "level": -200 if i % 9 == 4 else level,
        "site": ["north", "south", None][i % 7 % 3],
        "open": i % 2 == 0,
        "note": f"n{i}",
        "y": y if kind == "linear" else "high" if y > 9 else "low",
    }


@pytest.mark.parametrize("kind", ["linear", "perceptron", "logistic"])
def test_the_same_raw_rows_through_every_interface(kind):
    rows, unseen = ([raw_row(i, kind) for i in part] for part in (range(150), range(150, 180)))
    ys, xs = [row["y"] for row in rows], [{k: row[k] for k in [*row][:-1]} for row in rows]
    convert = float if kind == "linear" else str
    Path("a.csv").write_text(as_csv(rows))
    predicted = predictions("a.csv", "--model", kind, *FLAGS, "--checkpoint", "run.json")
    expected = list(map(convert, predicted[10:]))

    typed, late = make(kind, "auto", **MEANING), LateLabels(make(kind, "auto", **MEANING))
    assert progressive(typed, xs, ys)[10:] == expected
    as_text = make(kind, "auto", **MEANING, parse_strings=True)
    assert progressive(as_text, read_rows(as_csv(xs)), ys)[10:] == expected
    expanded = list(zip(*read_events("a.csv", **MEANING), strict=True))
    assert progressive(make(kind, "auto"), *expanded)[10:] == expected
    answered = [
        (late.predict_one(0, x), late.learn_one(0, y))[0] for x, y in zip(xs, ys, strict=True)
    ]
    assert answered[10:] == expected
    framed = [make(kind, "auto", **MEANING) for _ in range(2)]
    for model, library in zip(framed, (pd, pl), strict=True):
        model.learn_many(library.DataFrame(xs), ys)
    typed.save("saved.json")

    Path("b.csv").write_text(as_csv(unseen))
    frozen, again = (
        cli("predict", path, "b.csv", "--recent").rows for path in ("run.json", "saved.json")
    )
    expected = [convert(row["prediction"]) for row in frozen]
    assert [convert(row["prediction"]) for row in again] == expected
    loaded = load("run.json")
    for model in loaded, pickle.loads(pickle.dumps(loaded)), typed, as_text, late.model, *framed:
        assert list(map(model.predict_one, unseen)) == expected
    for spelled in read_rows(as_csv(unseen)), [x for x, _ in read_events("b.csv", **MEANING)]:
        assert list(map(loaded.predict_one, spelled)) == expected
    for frame in pd.read_csv("b.csv"), pl.read_csv("b.csv"), pd.DataFrame(unseen):
        assert loaded.predict_many(frame).to_list() == expected


def test_a_loaded_model_does_not_learn_the_columns_with_other_uses():
    text = lines("id,shop,w,A,y / e1,p,1,1,2")
    options = "--id", "id", "--by", "shop", "--weight", "w", "--learning-rate", 0.5
    run(*options, "--checkpoint", "run.json", stdin=text)
    model = load("run.json", "p")
    for each in model, model.clone():
        each.learn_one({"id": "e2", "shop": "p", "w": 1, "a": 1, "y": 5}, 5)
        assert list(each.weights) == ["A"]


def test_codes_are_categories_however_they_are_typed():
    run("--categorical", "k", "--solver", "exact", "--checkpoint", "k.json", stdin=CODES)
    assert [load("k.json").predict_one({"k": k}) for k in (9, 9.0, "9", Decimal(9))] == [0] * 4
    predicted = cli("predict", "k.json", stdin=lines("k / 9 / 9.0")).rows
    assert [row["prediction"] for row in predicted] == ["0.0", "0.0"]
    model = LinearRegression(categorical="k")
    progressive(model, [{"k": "01234"}, {"k": "1.10"}], [1, 2])
    assert list(model.weights) == ["k=01234", "k=1.10"]


def test_a_timestamp_is_expanded_in_python_too():
    path = ROOT / "streams/sensors.csv"
    run(path, "--checkpoint", "run.json")
    row, model = read_rows(path.read_text())[77], load("run.json")
    expected = float(cli("predict", "run.json", path, "--recent").rows[77]["prediction"])
    for time in row["time"], datetime.fromisoformat(row["time"]), pd.Timestamp(row["time"]):
        assert model.predict_one(row | {"time": time}) == expected
    assert model.predict_one(row | {"time": pd.NaT}) != expected


def test_a_categorical_column_of_numbers_holds_categories():
    frame, model = (
        pd.DataFrame({"k": pd.Categorical([10, 20, 30])}),
        LinearRegression(solver="exact"),
    )
    model.learn_many(frame, [5, 50, 5])
    assert model.predict_many(frame).to_list() == pytest.approx([5, 50, 5])
    assert model.predict_one({"k": 20}) == pytest.approx(50)


def test_strings_that_python_taught_as_categories_stay_so_on_the_command_line():
    model = LinearRegression(solver="exact")
    progressive(model, [{"zip": "01234"}, {"zip": "9.0"}], [10, 20])
    model.save("model.json")
    predicted = cli("predict", "model.json", stdin=lines("zip / 01234 / 9.0")).rows
    assert [float(row["prediction"]) for row in predicted] == pytest.approx([10, 20])


def test_none_is_never_a_label():
    model = compose.Select("a") | Perceptron()
    model.learn_one({"a": 1}, "ham")
    assert list(model.predict_proba_one({"a": 1})) == ["ham"]
    assert "ham" in model.debug_one({"a": 1})
    assert Perceptron().predict_one({"a": 1}) is True
    metric, named = metrics.MacroF1(), Perceptron(positive="spam")
    for a, label in [(1, "spam"), (-1, "ham")] * 3:
        metric.update(label, named.predict_one({"a": a}))
        named.learn_one({"a": a}, label)
    assert set(metric.cm.classes) == {"ham", "spam"}


def test_unknown_keys_cost_predict_no_memory():
    run("--by", "k", "--checkpoint", "run.json", stdin=lines("k,a,y / p,1,2"))
    measure = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True); "
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    peaks = []
    for keys in 20_000, 200_000:  # Both files have as many rows, and blocks as large.
        Path("a.csv").write_text("k,a\n" + "".join(f"{i % keys:06},1\n" for i in range(200_000)))
        command = *PROGRAM, "predict", "run.json", "a.csv", "--predictions", "out.csv"
        done = subprocess.run(
            [sys.executable, "-c", measure, *command], capture_output=True, text=True
        )
        assert "200,000 events had a key with no model" in done.stderr
        peaks.append(int(done.stdout))
    assert peaks[1] < 1.5 * peaks[0]


def test_a_run_needs_no_click(capfd):
    Path("a.csv").write_text(CODES)
    overrides = CheckpointOverrides(model=Overrides({"solver": "exact"}))
    run_without_click(
        RunOptions(overrides, InputOptions(("a.csv",)), reports=ReportOptions(json=True))
    )
    report = json.loads(capfd.readouterr().out.splitlines()[-1])
    assert report == run("a.csv", "--solver", "exact").final
