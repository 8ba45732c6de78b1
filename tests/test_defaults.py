"""Small inputs on which the command line's defaults must give the right answer."""

import json
from pathlib import Path

import numpy as np
import pytest
from support import as_csv, cli, lines, run

from streamlearn import LateLabels, LogisticRegression

LEVEL = "x,y\n" + "".join(f"{i % 10},{1000 + i % 10}\n" for i in range(200))


def test_the_prediction_before_any_label_is_not_scored():
    final = run("--checkpoint", "m.json", stdin=LEVEL).final
    assert (final["labelled"], final["warm_up"]) == (200, 1)
    assert final["metrics"]["r2"] > 0.9
    assert all(baseline["mse"] < 10 for baseline in final["baselines"].values())
    scored = cli("predict", "m.json", "--json", stdin=LEVEL).final
    assert scored["warm_up"] == 0
    assert all(baseline["mse"] < 10 for baseline in scored["baselines"].values())


@pytest.mark.parametrize(
    ("options", "warm_up"),
    [
        ("--delay 5", 6),
        ("--by x", 1),
        ("--by x --no-pool", 10),
        ("--horizon 4", 4),
        ("--epochs 2", 0),
        ("--weight x", 2),
    ],
)
def test_the_warm_up_lasts_until_a_label_is_learned(options, warm_up):
    Path("a.csv").write_text(LEVEL)
    final = run("a.csv", *options.split()).final
    assert final["warm_up"] == warm_up
    assert final["metrics"]["mse"] < 100


def test_a_stray_third_label_does_not_end_class_one():
    random = np.random.default_rng(0)
    x = random.normal(size=900).round(2)
    rows = [
        {"x": a, "y": "spam" if a > b else "ham"}
        for a, b in zip(x, random.normal(size=900), strict=True)
    ]
    rows[0]["y"], rows[600]["y"] = "ham", "maybe"
    options = "--model", "logistic", "--threshold", 0.2, "--checkpoint", "m.json"
    result = run(*options, "--predictions", "-", stdin=as_csv(rows))
    metrics = result.final["metrics"]
    assert result.final["positive"] == "spam"
    assert min(metrics["precision"], metrics["recall"], metrics["auc"]) > 0.5
    for row in result.rows[601:] + cli("predict", "m.json", stdin=as_csv(rows[:50])).rows:
        assert (float(row["probability"]) >= 0.2) == (row["prediction"] == "spam")
    assert json.loads(cli("export", "m.json").out)["positive"] == "spam"


@pytest.mark.parametrize("way", ["one", "many", "late"])
@pytest.mark.parametrize(("third_at", "prediction"), [(99, "ham"), (100, "spam")])
def test_a_threshold_outlasts_a_stray_third_label_in_python(way, third_at, prediction):
    model = LogisticRegression(threshold=0.1)
    late, labels = LateLabels(model), ["ham", "ham", "spam"] * 50
    labels[third_at] = "maybe"
    if way == "many":
        model.learn_many(np.ones((50, 1)), labels[:50])
        model.learn_many(np.ones((100, 1)), labels[50:])
    for i, label in enumerate(labels):
        if way == "one":
            model.learn_one({0: 1}, label)
        elif way == "late":
            late.predict_one(i, {0: 1})
            late.learn_one(i, label)
    probabilities = model.predict_proba_one({0: 1})
    assert 0.1 < probabilities["spam"] < probabilities["ham"]
    assert model.predict_one({0: 1}) == model.frozen().predict_one({0: 1}) == prediction


@pytest.mark.parametrize(
    "arguments",
    [
        "run -t a -t b",
        "run --target=a -t a",
        "fit --seed 1 --seed 2",
        "generate xor -n 1 --events 2",
        "predict m.json --long-run --recent",
    ],
)
def test_an_option_with_one_value_cannot_be_given_twice(arguments):
    assert "given 2 times" in cli(*arguments.split(), stdin=lines("a,b / 1,2")).error(2)


def test_a_trace_selects_the_textbook_rule():
    text = lines("a,y / 2,0 / -1,1")
    result = run("--model", "perceptron", "--trace", stdin=text)
    assert result.final["solver"] == "sgd"
    assert result.reports[0]["weight_changes"] == {"a": -2}
    assert run("--solver", "auto", "--trace", stdin=text).final["solver"] == "auto"


def test_predict_counts_the_categories_that_it_has_not_met():
    text = lines("colour,size,note,y / red,S,fine day,1 / blue,M,fine night,2")
    run("--text", "note", "--checkpoint", "m.json", stdin=text)
    assert not cli("predict", "m.json", "--json", stdin=text).final["unseen"]
    new = lines("colour,size,note / rde,S,new / rde,, / red,XL,new / green,M,fine")
    result = cli("predict", "m.json", "--json", stdin=new)
    assert result.final["unseen"] == {"colour": 3, "size": 1}
    (warning,) = [line for line in result.err.splitlines() if line.startswith("warning")]
    assert "3 in 'colour', such as 'rde'" in warning


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ('x\n1\n""\n3\n', ["2", "0", "6"]),
        ("x\n1\n\n3\n", ["2", "0", "6"]),
        ("x\n\n3\n", ["0", "6"]),
        ("x,y\n1,\n,\n\n3,\n", ["2", "0", "6"]),
        ("x,y\n1,\n1,2,3\n1,no\n3,\n1,2,3\n", ["2", "", "", "6", ""]),
        ('{"x": \n{"x": 1}\n{}\n{"x": 3}\n', ["", "2", "", "6"]),
    ],
)
def test_predict_writes_a_row_for_each_row(text, expected):
    run("--learning-rate", 1, "--checkpoint", "m.json", stdin=lines("x,y / 1,2 / 0,0"))
    rows = cli("predict", "m.json", stdin=text).rows
    assert [row["prediction"].removesuffix(".0") for row in rows] == expected
    assert [int(row["event"]) for row in rows] == list(range(1, len(rows) + 1))
    objects = cli("predict", "m.json", "--predictions-format", "jsonl", stdin=text).reports
    assert [each["prediction"] for each in objects] == [float(p) if p else None for p in expected]


@pytest.mark.parametrize("column", ["x", "y"])
def test_a_placeholder_is_named_and_a_heavy_tail_is_not(column):
    random = np.random.default_rng(0)
    values = random.normal(20, 1, 3000).round(2), random.lognormal(0, 2, 3000).round(2)
    rows = [{"x": x, "tail": tail, "y": x + 1} for x, tail in zip(*values, strict=True)]
    assert not run(stdin=as_csv(rows)).err
    for i in 700, 1500:
        rows[i][column] = -999.9
    (warning,) = run(stdin=as_csv(rows)).err.splitlines()
    assert f"line 702, column {column!r}: -999.9 " in warning
    assert not run(warning.split()[-1], stdin=as_csv(rows)).err
