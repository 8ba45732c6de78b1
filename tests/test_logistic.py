"""Logistic regression: the rule, labels met as they come, and what is reported of them."""

import json
import pickle
import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from river import evaluate, metrics
from sklearn import linear_model as scikit
from sklearn import metrics as scores
from support import as_csv, cli, dicts, late_rows, lines, progressive, read_rows, run, weight_vector

from streamlearn import DataError, LateLabels, LogisticRegression, SettingsError, load

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(3000, 3)).round(3)
W = RANDOM.uniform(0.2, 2, len(X)).round(2)
RARE = (X @ [2, -1, 0.5] - 4 + RANDOM.logistic(size=len(X)) > 0).astype(int)
FOUR = np.array(["up", "left", "down", "right"])[
    np.argmax(X @ RANDOM.normal(0, 2, (3, 4)) + RANDOM.gumbel(size=(len(X), 4)), axis=1)
]
SOLVERS = pytest.mark.parametrize("solver", ["sgd"])


def rows_of(y, count=None, **more):
    table = {name: np.asarray(column).tolist() for name, column in (more | {"y": y}).items()}
    rows = [x | {name: table[name][i] for name in table} for i, x in enumerate(dicts(X))]
    return rows[:count]


def logistic(*options, rows):
    arguments = "--model", "logistic", "--predictions", "out", "--predictions-format", "jsonl"
    final = run(*arguments, *options, stdin=as_csv(rows)).final
    return final, pd.DataFrame(map(json.loads, Path("out").read_text().splitlines()))


def test_by_hand():
    model = LogisticRegression(learning_rate=1)
    model.learn_one({"a": 2}, True)  # σ(0) is a half, and so is the error.
    assert (model.weights, model.intercept) == ({"a": 1}, 0.5)
    assert model.predict_proba_one({"a": np.log(3) - 0.5}) == pytest.approx(
        {True: 0.75, False: 0.25}
    )


@pytest.mark.parametrize("l2", [0, 0.5])
def test_two_labels_equal_scikit_learn(l2):
    peer = scikit.SGDClassifier(
        "log_loss",
        penalty="l2" if l2 else None,
        alpha=l2,
        learning_rate="constant",
        eta0=0.01,
        shuffle=False,
    ).partial_fit(X, RARE, classes=[0, 1], sample_weight=W)
    model = LogisticRegression(solver="sgd", l2=l2)
    model.learn_many(pd.DataFrame(dicts(X)), pd.Series(RARE), W)
    np.testing.assert_allclose(
        [*weight_vector(model), model.intercept], [*peer.coef_[0], *peer.intercept_]
    )
    said = model.predict_proba_many(pd.DataFrame(dicts(X)))
    np.testing.assert_allclose(said[[0, 1]], peer.predict_proba(X))


@pytest.mark.parametrize("l2", [0, 0.5])
def test_more_labels_equal_a_plain_softmax(l2):
    model, weights = LogisticRegression(0.1, l2=l2), {}
    for x, event, label, w in zip(
        np.column_stack([X, np.ones(len(X))]), dicts(X), FOUR, W, strict=True
    ):
        weights.setdefault(label, np.zeros(4))
        if len(weights) < 3:  # Two labels share one score, so they only introduce themselves.
            model.learn_one(event, label, 0)
            continue
        odds = {each: np.exp(own @ x) for each, own in weights.items()}
        for each, own in weights.items():
            own[:3] *= 1 - 0.1 * l2
            own += 0.1 * w * ((each == label) - odds[each] / sum(odds.values())) * x
        model.learn_one(event, label, w)
    for label, own in weights.items():
        assert [*model.weights[label].values(), model.intercept[label]] == pytest.approx(own)


def test_a_third_label_keeps_the_odds_of_the_first_two():
    model = LogisticRegression(0.5)
    progressive(model, [{"a": 1}, {"a": -1}] * 3, ["ham", "spam"] * 3)
    before = model.predict_proba_one({"a": 2})
    model.learn_one({"a": 0}, "eggs", 0)
    after = model.predict_proba_one({"a": 2})
    assert after["ham"] / after["spam"] == pytest.approx(before["ham"] / before["spam"])
    assert list(model.weights) == ["ham", "spam", "eggs"]
    assert model.debug_one({"a": 2}).startswith("for the label 'ham'")


@SOLVERS
def test_it_never_names_a_label_that_it_has_not_met(solver):
    model = LogisticRegression(solver=solver)
    assert (model.predict_one({"a": 1}), model.predict_proba_one({"a": 1})) == (None, {})
    model.learn_one({"a": 1}, "ham")
    assert (model.predict_one({"a": -9}), model.predict_proba_one({"a": -9})) == ("ham", {"ham": 1})
    assert model.predict_proba_many(pd.DataFrame({"a": [1]})).to_dict("list") == {"ham": [1]}
    metric = metrics.MacroF1()
    evaluate.progressive_val_score(zip(dicts(X), FOUR, strict=True), model.clone(), metric)
    assert set(metric.cm.classes) == set(FOUR)


@SOLVERS
def test_the_figures_for_two_labels_equal_scikit_learns(solver):
    final, said = logistic("--solver", solver, "--weight", "w", rows=rows_of(RARE, w=W))
    flagged, found = said.prediction == "1", final["metrics"]
    assert found["auc"] == pytest.approx(
        scores.roc_auc_score(RARE, said.probability, sample_weight=W), abs=3e-4
    )
    for name, score, guess in [
        ("log_loss", scores.log_loss, said.probability),
        ("mse", scores.brier_score_loss, said.probability),
        ("precision", scores.precision_score, flagged),
        ("recall", scores.recall_score, flagged),
    ]:
        assert found[name] == pytest.approx(score(RARE, guess, sample_weight=W))
    assert len(final["thresholds"]) == 8
    for at in final["thresholds"]:
        flagged = said.probability >= at["threshold"]
        assert at["flagged"] == pytest.approx(np.average(flagged, weights=W))
        assert at["recall"] == pytest.approx(scores.recall_score(RARE, flagged, sample_weight=W))


@pytest.mark.parametrize(("scale", "rate"), [(1, 1), (1e9, 1), (1e-3, 1e-9)])
def test_the_perceptrons_auc_holds_at_any_scale(scale, rate):
    rows = [x | {"y": y} for x, y in zip(dicts(X * scale), RARE.tolist(), strict=True)] * 3
    options = "--model", "perceptron", "--solver", "averaged", "--learning-rate", rate
    result = run(*options, "--predictions", "-", stdin=as_csv(rows))
    expected = scores.roc_auc_score([*RARE] * 3, [float(row["score"]) for row in result.rows])
    assert result.final["metrics"]["auc"] == pytest.approx(expected, abs=1e-3)


@SOLVERS
def test_the_figures_for_many_labels_equal_scikit_learns(solver):
    final, said = logistic("--solver", solver, rows=rows_of(FOUR))
    labels, guesses = list(final["classes"]), said.prediction.fillna("")
    precision, recall, f1, count = scores.precision_recall_fscore_support(
        FOUR, guesses, labels=labels
    )
    assert pd.DataFrame(final["classes"]).T.to_numpy() == pytest.approx(
        np.c_[count, precision, recall]
    )
    assert final["metrics"]["macro_f1"] == pytest.approx(f1.mean())
    assert final["metrics"]["accuracy"] == pytest.approx(np.mean(guesses == FOUR))
    surprises = [-np.log(max(row.probabilities.get(row.y, 0), 1e-6)) for row in said.itertuples()]
    assert final["metrics"]["log_loss"] == pytest.approx(np.mean(surprises), abs=28 / len(X))
    assert (final["positive"], final["metrics"]["auc"]) == (None, None)
    assert said.probability[50:].isna().all()
    assert [row.probabilities[row.prediction] for row in said[1:].itertuples()] == [
        *said.confidence[1:]
    ]
    (y, prediction), times = next(said[guesses != FOUR].value_counts(["y", "prediction"]).items())
    assert final["confusions"][0] == {"y": y, "prediction": prediction, "weight": times}
    assert final["baselines"]["last"]["accuracy"] == pytest.approx(
        np.sum(FOUR[1:] == FOUR[:-1]) / len(X)
    )


def test_the_majority_by_hand():
    text = lines("a,y / 0,b / 0,c / 0,c / 0,d / 0,c / 0,b")  # Its guesses: none, b, c, c, c, c.
    assert (
        run("--model", "logistic", stdin=text).final["baselines"]["majority"]["accuracy"] == 2 / 6
    )


@SOLVERS
def test_a_threshold_changes_the_predictions_and_not_the_learning(solver):
    rows, options = rows_of(RARE, 1000), ("--solver", solver, "--checkpoint")
    _, plain = logistic(*options, "plain.json", rows=rows)
    final, eager = logistic(*options, "eager.json", "--threshold", 0.1, rows=rows)
    assert eager.probability.equals(plain.probability)
    assert (eager.prediction == "1")[100:].equals((eager.probability >= 0.1)[100:])
    assert final["metrics"]["recall"] == pytest.approx(
        scores.recall_score(RARE[:1000], eager.prediction == "1")
    )

    said = cli("predict", "plain.json", "--threshold", 0.1, stdin=as_csv(rows)).rows
    model = load("plain.json")
    model.mutate({"threshold": 0.1})
    for other in model, load("eager.json"):
        assert [int(row["prediction"]) for row in said] == [*map(other.predict_one, rows)]


def test_positive_picks_one_of_many_labels():
    final, said = logistic("--positive", "DOWN", "--threshold", 0.3, rows=rows_of(FOUR))
    assert final["positive"].lower() == "down"
    assert (said.prediction == "down")[50:].equals((said.probability >= 0.3)[50:])
    expected = scores.roc_auc_score(said.y == "down", said.probability)
    assert final["metrics"]["auc"] == pytest.approx(expected, abs=1e-3)
    text = as_csv(rows_of(FOUR, 50))
    assert (
        "--positive has not come"
        in cli("run", "--model", "logistic", "--positive", "x", stdin=text).out
    )


def test_the_summary_leads_with_what_matters():
    out = cli("run", "--model", "logistic", stdin=as_csv(rows_of(RARE))).out
    assert out.index("Precision") < out.index("Accuracy") < out.index("--threshold")
    assert "Precision" in cli("run", "--model", "perceptron", stdin=as_csv(rows_of(RARE))).out
    mirrored = cli("run", "--model", "logistic", stdin=as_csv(rows_of(1 - RARE))).out
    for_each = [
        re.search(r"Precision (.*), log loss .* for '(.)'", text) for text in (out, mirrored)
    ]
    assert (for_each[0][2], for_each[1][2], for_each[0][1]) == ("1", "0", for_each[1][1])
    assert "behind" not in out + mirrored
    result = cli(
        "run", "--model", "perceptron", "--predictions", "-", stdin=as_csv(rows_of(1 - RARE))
    )
    y, predicted = (
        np.array([row[name] == "0" for row in result.rows]) for name in ("y", "prediction")
    )
    hits = (y & predicted).sum()
    assert f"Precision {hits / predicted.sum():.1%}, recall {hits / y.sum():.1%}" in result.err
    many = cli("run", "--model", "logistic", stdin=as_csv(rows_of(FOUR))).out
    assert "worst of 4 labels" in many and "most often mistaken" in many
    assert max(map(len, (out + many).splitlines())) <= 80


@pytest.mark.parametrize(
    ("y", "titles"),
    [
        (RARE, {"Precision against recall, for '1'", "Reliability; larger dots hold more events"}),
        (FOUR, {"Confusion matrix", "left"}),
    ],
)
def test_plots(y, titles):
    Path("matplotlibrc").write_text("svg.fonttype: none")  # It is read on import.
    text = as_csv(rows_of(y, 300))
    assert run("--model", "logistic", "--plot", "a.svg", stdin=text, fresh=True).err == ""
    assert titles <= set(ElementTree.parse("a.svg").getroot().itertext())


@SOLVERS
@pytest.mark.parametrize("extra", ["", "--by shop", "--delay 7", "--by shop --id id --join-labels"])
def test_many_labels_hold_the_law(solver, extra):
    y = np.where(
        np.arange(len(X)) % 97 == 96,
        np.char.add("new", (np.arange(len(X)) // 200).astype(str)),
        FOUR,
    )
    rows = rows_of(y, 700, shop=RARE)
    records = as_csv(late_rows(rows) if "join" in extra else rows).splitlines(keepends=True)
    options = ["a.csv", "--model", "logistic", "--solver", solver, "--drift", *extra.split()]
    options += ["--label-rows"] * ("join" in extra) + ["--predictions-format", "jsonl"]
    ends = []
    for name, stops in ("whole", [None]), ("cut", [2, 3, 150, 400, None]):
        for stop in stops:
            Path("a.csv").write_text("".join(records[:stop]))
            every = ["--every", 13] * (name == "cut")
            final = run(
                *options, *every, "--checkpoint", name, "--predictions", f"{name}.out"
            ).final
        content = json.loads(Path(name).read_text())["content"]
        ends.append(
            (final, Path(f"{name}.out").read_text(), content["model"], content.get("keyed"))
        )
    assert ends[0] == ends[1]


@SOLVERS
def test_each_key_meets_its_own_labels_as_python_would(solver):
    rows = rows_of(FOUR, 600, shop=np.arange(len(X)) % 5)
    options = "--solver", solver, "--by", "shop", "--no-pool", "--checkpoint", "run.json"
    _, said = logistic(*options, rows=rows)
    for shop in range(5):
        model = LogisticRegression(solver=solver, drop="shop")
        for i in range(shop, 600, 5):
            x = {name: value for name, value in rows[i].items() if name != "y"}
            assert model.predict_one(x) == (said.prediction[i] if i >= 5 else None)
            if len(chances := model.predict_proba_one(x)) > 1:
                assert said.probabilities[i] == chances
            model.learn_one(x, FOUR[i])
        assert load("run.json", shop).weights == model.weights


@SOLVERS
def test_late_labels_in_python_equal_the_command_lines(solver):
    rows, late, said = (
        late_rows(rows_of(FOUR, 200)),
        LateLabels(LogisticRegression(solver=solver)),
        [],
    )
    for row in rows:
        if row["y"] is None:
            said.append(
                late.predict_one(row["id"], {name: row[name] for name in ("x0", "x1", "x2")})
            )
        else:
            said.append(late.learn_one(row["id"], row["y"]))
        late = pickle.loads(pickle.dumps(late)) if len(said) % 50 == 0 else late
    options = (
        "--model",
        "logistic",
        "--solver",
        solver,
        "--id",
        "id",
        "--join-labels",
        "--label-rows",
    )
    written = run(*options, "--predictions", "-", stdin=as_csv(rows)).rows
    assert [(out["id"], out["y"] or None, out["prediction"] or None) for out in written] == [
        (row["id"], row["y"], guess) for row, guess in zip(rows, said, strict=True)
    ]
    assert all(int(out["event"]) == int(out["id"][1:]) + 1 for out in written)


def test_inspect_trace_and_compare_on_many_labels():
    text, options = as_csv(rows_of(FOUR, 200)), ("--model", "logistic", "--solver", "sgd")
    result = run(*options, "--trace", "--checkpoint", "run.json", stdin=text)
    (found,), model = cli("inspect", "run.json", "--json").reports, load("run.json")
    assert (found["weights"], found["intercept"]) == (model.weights, model.intercept)
    assert "for 'left'" in cli("inspect", "run.json").out
    last = result.reports[-2]
    assert last["weight_changes"][f"{FOUR[199]}: x0"] == pytest.approx(
        0.01 * last["error"] * X[199, 0]
    )
    rows = cli("compare", "-c", "perceptron", "-c", "logistic:sgd", "--json", stdin=text).final[
        "candidates"
    ]
    assert ("-c logistic" in rows[0]["error"], rows[1]["metrics"]) == (
        True,
        result.final["metrics"],
    )


@pytest.mark.parametrize("spelling", ["order-{}", "{}.5"])
def test_an_id_or_a_quantity_is_refused(spelling):
    text = "a,y\n" + "".join(f"{i % 7},{spelling.format(i)}\n" for i in range(200_000))
    message = run("--model", "logistic", stdin=text).error()
    assert all(words in message for words in ("line 1002", "1,000 labels", "quantity", "id"))
    with pytest.raises(DataError, match="1,000 labels"):
        LogisticRegression().learn_many(pd.DataFrame({"a": range(1001)}), range(1001))


def test_settings_of_other_models_are_refused():
    assert "would ignore --threshold" in run("--threshold", 0.5).error(2)
    assert "would ignore --threshold" in cli("compare", "--threshold", 0.5).error(2)
    assert "at most 1" in run("--model", "logistic", "--threshold", 2).error(2)
    with pytest.raises(SettingsError, match="at most 1"):
        LogisticRegression(threshold=50)


@pytest.mark.parametrize("model", ["linear", "perceptron", "logistic"])
def test_json_lines_have_the_csvs_fields(model):
    text = lines("id,k,a,y / e1,p,1,0 / ,q,2,1 / e3,p,3, / e4,p,4,1")
    options = "--model", model, "--id", "id", "--by", "k", "--predictions", "-"
    written = run(*options, "--predictions-format", "jsonl", stdin=text).out.splitlines()
    for line, row in zip(written, run(*options, stdin=text).rows, strict=True):
        found = json.loads(line)
        found.pop("probabilities", None)
        assert {name: "" if value is None else str(value) for name, value in found.items()} == row
    assert json.loads(written[2])["y"] is None


def test_a_resumed_file_keeps_its_format():
    options = "--checkpoint", "run.json", "--predictions", "out"
    run(*options, "--predictions-format", "jsonl", stdin=lines("a,y / 1,2"))
    run(*options, stdin=lines("a,y / 2,4"))
    assert "contradicts out" in run(*options, "--predictions-format", "csv").error(2)
    assert [json.loads(line)["y"] for line in Path("out").read_text().splitlines()] == [2, 4]


def test_a_spreadsheet_does_not_run_ids_or_labels():
    formulas = ["=1+0", "@SUM(A1)", "+SUM(A1)", "-2+3", "-cmd|' /C calc'!A0"]
    texts = ["-a7", "-5", "+44 20", "-1e+5", "a=b", "-"]
    text = as_csv([{"id": id, "a": 1, "y": id} for id in formulas + texts])
    options = "--model", "logistic", "--id", "id", "--predictions", "-"
    written = read_rows(run(*options, stdin=text).out)
    expected = ["'" + formula for formula in formulas] + texts
    assert [row["id"] for row in written] == [row["y"] for row in written] == expected
    assert written[1]["prediction"] == "'=1+0"
    as_json = run(*options, "--predictions-format", "jsonl", stdin=text).out.splitlines()
    assert [json.loads(line)["id"] for line in as_json] == formulas + texts
