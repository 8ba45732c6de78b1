"""--init: starting from given weights, or from another model under new settings."""

import json
from pathlib import Path

import numpy as np
import pytest
from servers import serving
from support import SOLVERS, as_csv, cli, lines, make, mixed_rows, run

from streamlearn import LinearRegression, LogisticRegression, load


def learn(model, rows):
    for row in rows:
        if row["y"] is not None:
            model.learn_one({name: row[name] for name in row if name != "y"}, row["y"])
    return model


@pytest.mark.parametrize("source", ["auto", "sgd"])
@pytest.mark.parametrize(("kind", "solver"), [each for each in SOLVERS if "exact" not in each])
def test_a_model_starts_with_the_given_scores_and_can_be_saved(kind, solver, source):
    rows = mixed_rows(300, kind)
    old = learn(make(kind, source, cross="a,b"), rows).frozen()
    old.save("old.json")
    new = make(kind, solver, cross="a,b", init="old.json")
    assert new.weights == pytest.approx(old.weights)
    assert new.intercept == pytest.approx(old.intercept)
    event = {"a": 0.3, "b": -1, "colour": "c2"}
    assert new.predict_one(event) == pytest.approx(old.predict_one(event))
    learn(new, rows[:3]).save("new.json")
    assert learn(load("new.json"), rows).weights == learn(new, rows).weights


def test_labels_keep_their_scores_in_any_order():
    random = np.random.default_rng(0)
    for labels, positive in (["ham", "spam"], "ham"), (["ham", "spam", "egg"], "egg"):
        rows = [{"a": a, "y": labels[int(a) % len(labels)]} for a in random.uniform(0, 3, 99)]
        old = learn(LogisticRegression(positive="spam"), rows).frozen()
        old.save("old.json")
        new = LogisticRegression(positive=positive, init="old.json")
        assert new.predict_proba_one({"a": 1}) == pytest.approx(old.predict_proba_one({"a": 1}))


@pytest.mark.parametrize("scale", [1e-6, 1, 1e6])
def test_auto_keeps_plain_weights_of_any_scale_and_corrects_wrong_ones(scale):
    random = np.random.default_rng(0)
    x = random.normal(size=(3000, 8)) * scale + 50 * scale
    y = x.sum(axis=1) / scale + random.normal(size=3000)
    events = [dict(zip("abcdefgh", row, strict=True)) for row in x.tolist()]
    for weight, checked in (1, slice(40)), (1.5, slice(-500, None)):
        given = {"weights": dict.fromkeys("abcdefgh", weight / scale), "intercept": 0}
        Path("given.json").write_text(json.dumps(given))
        model, errors = LinearRegression(init="given.json"), []
        for event, target in zip(events, y, strict=True):
            errors.append(model.predict_one(event) - target)
            model.learn_one(event, target)
        assert np.mean(np.square(errors[checked])) < 1.5


@pytest.mark.parametrize("command", ["run", "fit"])
def test_other_columns_and_terms_keep_the_weights_that_still_apply(command):
    old = mixed_rows(500)
    run("--checkpoint", "old.json", "--cross", "a,b", "--cross", "a,colour", stdin=as_csv(old))
    Path("export.json").write_text(cli("export", "old.json").out)
    new = as_csv([{"d": i} | row for i, row in enumerate(mixed_rows(30, seed=1))])
    cold = cli(command, "--json", stdin=new).final["metrics"]["mse"]
    for path in "old.json", "export.json":
        warm = cli(command, "--json", "--init", path, "--cross", "b,a", stdin=new)
        assert f"kept 8 of the weights in {path}, and dropped 5" in warm.err
        assert warm.final["metrics"]["mse"] < cold / 2
    for options, text in ("--drop colour", new), ("--hash 4", new), ("", lines("a,b,y / 1,2,3")):
        done = cli(command, "--init", "old.json", *options.split(), stdin=text)
        assert "kept 2 of the weights in old.json, and dropped 11" in done.err


@pytest.mark.parametrize("loss", ["poisson", "tweedie", "huber", "quantile"])
def test_a_rate_goes_on_from_where_it_was(loss):
    random = np.random.default_rng(0)
    a, years = random.normal(size=3200), random.uniform(0.5, 2, 3200)
    counts = random.poisson(years * np.exp(a / 2 + (-2 if loss in ("poisson", "tweedie") else 3)))
    rows = [{"a": x, "years": t, "y": y} for x, t, y in zip(a, years, counts, strict=True)]
    old = learn(LinearRegression(loss=loss, exposure="years"), rows[:3000]).frozen()
    old.save("old.json")
    new = LinearRegression(loss=loss, exposure="years", init="old.json")
    expected = old.predict_one({"a": 1, "years": 2})
    assert new.predict_one({"a": 1, "years": 2}) == pytest.approx(expected)
    for row in rows[3000:]:
        assert learn(new, [row]).frozen().predict_one({"a": 1, "years": 2}) == pytest.approx(
            expected, rel=0.2
        )


def test_each_key_starts_from_its_own_weights_and_a_checkpoint_comes_first():
    text = as_csv(mixed_rows(300, "logistic", keys=3))
    options = ["--by", "shop", "--model", "logistic", "--learning-rate", 0.1]
    run(*options, "--checkpoint", "old.json", stdin=text)
    options += ["--init", "old.json", "--checkpoint", "new.json"]
    unlabelled = lines("shop,a,b,colour,y / s2,1,1,c1, / s0,1,1,c1,")
    first = run(*options, "--predictions", "-", stdin=unlabelled).rows
    expected = cli("predict", "old.json", stdin=unlabelled).rows
    assert [row["probability"] for row in first] == [row["probability"] for row in expected]
    assert "--init is not used" in run(*options, stdin=text).err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--solver exact", "exact solver"),
        ("--horizon 1", "not for forecasts"),
        ("--model logistic", "identity link"),
        ("--loss poisson", "identity link"),
        ("--exposure a", "without --exposure"),
        ("--by a", "with no --by"),
        ("--checkpoint old.json", "would overwrite the file of --init"),
    ],
)
def test_what_cannot_start_from_the_weights_is_refused(options, message):
    learn(LinearRegression(), mixed_rows(9)).save("old.json")
    assert message in run("--init", "old.json", *options.split(), stdin=lines("a,y / 1,2")).error(2)


@pytest.mark.parametrize(
    "text", ["[]", "a,y", '{"weights": {"a": NaN}}', '{"weights": {"a": "1"}}']
)
def test_a_bad_file_is_one_error(text):
    Path("bad.json").write_text(text)
    assert "bad.json" in run("--init", "bad.json", stdin=lines("a,y / 1,2")).error()


def test_a_server_answers_from_the_given_weights_and_keeps_them_after_a_crash():
    Path("given.json").write_text('{"weights": {"a": 3}, "intercept": 1}')
    with serving("--init", "given.json", "--target", "y") as server:
        assert server.ok("/predict", {"a": 200})["prediction"] == 601
        server.ok("/learn", {"a": 2, "y": 7})
        server.kill()
    with serving() as server:
        assert server.ok("/predict", {"a": 100})["prediction"] == pytest.approx(301)
