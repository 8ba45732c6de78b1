"""`predict --explain`, `explain_one`, and the curves of `--plot`."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import SOLVERS, as_csv, cli, features, lines, make, mixed_rows, replay, run

from streamlearn import LinearRegression, LogisticRegression, load
from streamlearn._estimators.base import learner_of
from streamlearn._learner.explain import Explanation, FeatureGroups


def reasons(row):
    pairs = [(row[f"reason_{k}"], row[f"effect_{k}"]) for k in (1, 2, 3)]
    return {reason: float(effect) for reason, effect in pairs if reason}


def test_worked_by_hand():
    """y = 2·kelvin + 10 if red. The typical row has 301 kelvin, and is a quarter red."""
    rows = "kelvin,colour,y / 300,red,610 / 300,blue,600 / 302,blue,604 / 302,blue,604"
    run("--solver", "exact", "--checkpoint", "m.json", stdin=lines(rows))
    result = cli("predict", "m.json", "--explain", stdin=lines("kelvin,colour / 303,red / ,blue"))
    hot, gap = result.rows
    assert float(hot["typical"]) == pytest.approx(604.5)
    assert list(reasons(hot)) == ["colour=red", "kelvin"]
    assert reasons(hot) == pytest.approx({"colour=red": 7.5, "kelvin": 4})
    assert reasons(gap) == pytest.approx({"no kelvin": -602, "colour=blue": -2.5})
    assert not result.err


@pytest.mark.parametrize(("kind", "solver"), [each for each in SOLVERS if each[0] != "logistic"])
@pytest.mark.parametrize("bits", [None, 3])
def test_the_effects_add_up_to_the_score(kind, solver, bits):
    rows = [row | {"t": "ab c d e"[i % 6 :]} for i, row in enumerate(mixed_rows(300, kind))]
    model = make(kind, solver, text="t", cross=["t,colour", "a,b"], hash=bits)
    replay(model, rows)
    score, xs = getattr(model, "decision_one", model.predict_one), list(map(features, rows[-20:]))
    typical = [score(x) - sum(model.explain_one(x).values()) for x in xs]
    assert np.std(list(map(score, xs))) > 0
    assert np.ptp(typical) < 1e-9


def test_auto_measures_from_the_mean_and_agrees_with_python():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"big": 1e4 + random.normal(size=900), "small": random.normal(size=900)})
    model = LinearRegression()
    model.learn_many(frame, frame.big + 5 * frame.small)
    model.save("m.json")
    options = "predict", "m.json", "--explain", "--predictions-format", "jsonl"
    row = json.loads(cli(*options, stdin=lines("big,small / 10001,-1")).out)
    assert reasons(row) == pytest.approx({"small": -5, "big": 1}, abs=0.3)
    assert reasons(row) == model.explain_one({"big": 10001, "small": -1})
    assert (row["reason_3"], row["effect_3"]) == (None, None)
    assert model.explain_one({"small": 1}) == pytest.approx({"small": 5, "no big": 0}, abs=0.3)


def test_many_labels_explain_the_predicted_one():
    texts = {"card": "my card", "loan": "my loan", "cash": "my cash"}
    rows = [{"t": text, "y": label} for label, text in texts.items()] * 100
    run("--model", "logistic", "--text", "t", "--checkpoint", "m.json", stdin=as_csv(rows))
    for row in cli("predict", "m.json", "--explain", "--recent", stdin=as_csv(rows[:3])).rows:
        assert reasons(row)[f"t:{row['y']}"] > 0
        own = load("m.json").explain_one({"t": texts[row["y"]]})
        assert list(reasons(row).items()) == list(own.items())[:3]


def test_each_key_has_its_own_and_an_unknown_key_none():
    rows = lines("k,a,y / p,0,0 / p,2,2 / q,0,0 / q,4,-8")
    run("--by", "k", "--solver", "exact", "--checkpoint", "m.json", stdin=rows)
    predicted = cli("predict", "m.json", "--explain", stdin=lines("k,a / q,3 / p,3 / new,3")).rows
    assert list(map(reasons, predicted)) == [pytest.approx({"a": -2}), pytest.approx({"a": 2}), {}]


def test_a_solver_without_means_says_so_and_text_stays_text():
    run("--learning-rate", 1, "--checkpoint", "m.json", stdin=lines("=a,y / 2,1"))
    result = cli("predict", "m.json", "--explain", stdin=lines("=a / 3"))
    assert "a typical row is all 0" in result.err
    assert reasons(result.rows[0]) == {"'=a": 6}


def test_a_bucket_is_shown_as_what_fell_in_it():
    model = LogisticRegression(learning_rate=1, text="t", hash=20)
    model.learn_one({"t": "free", "c": "red"}, True)
    assert model.explain_one({"t": "free", "c": "red"}) == {"t:free": 0.5, "c=red": 0.5}
    assert "t:free" in model.debug_one({"t": "free"})


class TestBasisTerms:
    @pytest.fixture
    def frame(self):
        a, b, c = np.random.default_rng(0).normal(size=(3, 2000))
        return pd.DataFrame({"bent": a, "straight": b, "flat": c, "y": 3 * abs(a) + b + b * c})

    def test_a_numeric_feature_has_its_hinges_and_a_product_stands_alone(self, frame):
        model = LinearRegression(nonlinear=True)
        model.learn_many(frame.drop(columns="y"), frame.y)
        effects = model.explain_one({"bent": -2, "straight": 1, "flat": 2})
        (product,) = [name for name in list(effects)[:3] if "×" in name]
        assert set(product.split(" × ")) == {"straight", "flat"}
        found = [effects[name] for name in ("bent", product, "straight", "flat")]
        assert found == pytest.approx([6, 2, 1, 0], abs=0.9)

        learner, values = learner_of(model), [-2, -1, 0.5, 2]
        parts = FeatureGroups(learner.model)
        explanation = Explanation(parts, learner.coefficients()[0])
        scores = [model.predict_one(parts.typical | {"bent": value}) for value in values]
        curve = explanation.curve("bent", values)
        assert np.add(curve, explanation.typical) == pytest.approx(scores)

    @pytest.mark.parametrize("command", [["run"], ["compare", "-c", "linear", "-c", "linear:sgd"]])
    def test_the_plot_has_a_curve_for_each(self, frame, command):
        frame.to_csv("a.csv", index=False)
        bending = ["--nonlinear"] if command == ["run"] else ["-c", "linear,nonlinear=true"]
        for options, count in (bending, 1), ([], 0):
            assert not cli(*command, "a.csv", *options, "--plot", "p.svg").status
            picture = Path("p.svg").read_text()
            assert [picture.count(f"<!-- {name} -->") for name in frame.columns[:3]] == [count] * 3
