"""Keys that learn from each other, and the eviction of idle keys."""

import json
import pickle
from collections import OrderedDict
from pathlib import Path

import numpy as np
import pytest
from support import as_csv, cli, features, late_rows, lines, mixed_rows, predictions, run

from streamlearn import load

SAVING = "--checkpoint", "run.json"


def fleet(n_keys, each, offsets=0.0, slopes=0.0, signs=None, noise=0.5, target=None, width=4):
    """Write a shuffled fleet to a.csv. Each key's law is the common one, and its own deviation."""
    random = np.random.default_rng(0)
    keys = random.permutation(np.repeat(np.arange(n_keys), each))
    weights = random.normal(size=width) + slopes * random.normal(size=(n_keys, width))
    weights *= np.ones((n_keys, 1)) if signs is None else np.array(signs)[:, None]
    x = random.normal(size=(len(keys), width))
    z = (x * weights[keys]).sum(axis=1) + offsets * random.normal(size=n_keys)[keys]
    errors = np.broadcast_to(noise, n_keys)[keys] * random.normal(size=len(keys))
    y = target(z, random) if target else 100 + z + errors
    header = ",".join(["k", *(f"x{i}" for i in range(width)), "y"])
    np.savetxt("a.csv", np.c_[keys, x, y], "%.6g", ",", header=header, comments="")


def loss(*options, part="metrics"):
    metrics = run("a.csv", *options).final[part]
    return next(metrics[name] for name in ("log_loss", "deviance", "mse") if name in metrics)


def column(rows, name):
    return np.array([float(row[name]) for row in rows])


def test_a_young_fleet_with_one_law_does_as_well_as_one_model():
    fleet(2000, 30, width=10)
    assert loss("--by", "k", *SAVING) < 1.02 * loss("--drop", "k")
    saved = json.loads(Path("run.json").read_text())["content"]["keyed"]
    assert 0 < sum(len(keys["own"]) for _, keys in saved) < 200


@pytest.mark.parametrize(
    "shape",
    [
        {"n_keys": 20, "each": 2000, "signs": [1, -1] * 10},
        {"n_keys": 300, "each": 30, "slopes": 1},
        {"n_keys": 20, "each": 400, "signs": 10.0 ** np.arange(-5, 5, 0.5), "noise": 1e-3},
    ],
)
def test_keys_with_laws_of_their_own_do_as_well_as_alone(shape):
    fleet(**shape)
    alone = loss("--by", "k", "--no-pool", part="recent")
    assert loss("--by", "k", part="recent") < 1.05 * alone


def test_one_key_that_differs_gets_its_own_law():
    fleet(100, 60, signs=[1] * 99 + [-1])
    run("a.csv", "--by", "k", *SAVING)
    usual, odd = (load("run.json", key).frozen().weights for key in (0, 99))
    assert odd == pytest.approx({name: -weight for name, weight in usual.items()}, abs=0.2)


TARGETS = {
    "": None,
    "--loss huber": None,
    "--loss poisson": lambda z, random: random.poisson(np.exp(z / 2)),
    "--loss gamma": lambda z, random: random.gamma(4, np.exp(z / 2)),
    "--model logistic": lambda z, random: z + random.logistic(size=len(z)) > 0,
    "--model logistic --positive 2": lambda z, random: np.argmax(
        np.outer(z, [-1, 0, 1]) + random.gumbel(size=(len(z), 3)), axis=1
    ),
}


@pytest.mark.parametrize("options", TARGETS)
def test_levels_are_learned_about_as_well_as_a_category(options):
    fleet(200, 40, offsets=1.5, target=TARGETS[options])
    pooled = loss("--by", "k", *options.split())
    assert pooled < 1.1 * loss("--categorical", "k", *options.split())
    assert pooled < 0.9 * loss("--drop", "k", *options.split())


def test_a_quantile_is_met_within_the_keys():
    fleet(100, 80, offsets=3)
    options = "a.csv", "--by", "k", "--loss", "quantile", "--quantile", 0.9, "--predictions", "-"
    rows = run(*options).rows[3000:]
    margins = column(rows, "prediction") - column(rows, "y")
    assert np.mean(margins > 0) == pytest.approx(0.9, abs=0.03)
    assert np.median(margins) < 1  # The noise's quantile is 0.64, and that of all keys is 3.9.


def test_a_rate_for_each_key():
    random = np.random.default_rng(0)
    rates, rows = {"p": 1, "q": 8}, []
    for key, years in zip("pq" * 500, random.uniform(0, 3, 1000).round(1), strict=True):
        rows.append({"k": key, "years": years, "y": random.poisson(rates[key] * years)})
    options = "--by", "k", "--loss", "poisson", "--exposure", "years", "--interval", 0.9
    run(*options, *SAVING, stdin=as_csv(rows))
    rows = cli("predict", "run.json", stdin=lines("k,years / p,2 / q,2")).rows
    assert column(rows, "prediction") == pytest.approx([2, 16], rel=0.1)
    assert column(rows, "upper")[0] < column(rows, "lower")[1]


def test_an_unknown_key_gets_the_shared_prediction_and_band():
    text, unknown = lines("k,y / p,10 / p,12 / q,11"), lines("k / z")
    assert run("--by", "k", "--interval", 0.9, *SAVING, stdin=text).final["warm_up"] == 1
    result = cli("predict", "run.json", stdin=unknown)
    low, middle, high = (float(result.rows[0][name]) for name in ("lower", "prediction", "upper"))
    assert low < 10.5 < middle < 11.5 < high < 20
    assert "the shared one" in result.err


@pytest.mark.parametrize(
    "options", ["--no-pool --interval 0.9", "--solver sgd", "--model perceptron", "--horizon 1"]
)
def test_with_nothing_shared_an_unknown_key_gets_no_prediction(options):
    run("--by", "k", *options.split(), *SAVING, stdin=lines("k,y / p,0 / p,1 / q,1 / p,1"))
    result = cli("predict", "run.json", "--json", stdin=lines("k,y / z,1 / p,1"))
    unknown, known = result.rows
    assert known["prediction"]
    assert {name for name, cell in unknown.items() if cell} == {"event", "y", "key"}
    assert next(iter(result.final["metrics"].values())) is not None


def test_a_new_key_is_predicted_at_the_middle_of_the_keys():
    levels = [300, 0, 10, -20, 30, -100, 50, -60, 80, -90]
    rows = [{"k": i % 10, "y": levels[i % 10] + i % 3} for i in range(2000)]
    run("--by", "k", *SAVING, stdin=as_csv(rows))
    (row,) = cli("predict", "run.json", stdin="k\nnew\n").rows
    assert float(row["prediction"]) == pytest.approx(np.mean(levels), abs=30)


def test_each_key_has_a_band_for_its_own_noise():
    fleet(4, 1500, noise=[0.1, 0.1, 0.1, 5])
    rows = run("a.csv", "--by", "k", "--interval", 0.9, "--predictions", "-").rows[500:]
    for key in "03":
        own = [row for row in rows if row["key"] == key]
        y = column(own, "y")
        held = (column(own, "lower") <= y) & (y <= column(own, "upper"))
        assert held.mean() == pytest.approx(0.9, abs=0.03)


def test_a_key_far_larger_than_the_rest_soon_has_its_own_predictions():
    random = np.random.default_rng(0)
    keys, x = random.integers(100, size=4000), random.normal(size=4000)
    y = np.where(keys == 77, 100, 1) * (10 + 2 * x + 0.3 * random.normal(size=4000))
    np.savetxt("a.csv", np.c_[keys, x, y], "%.6g", ",", header="k,x,y", comments="")
    found = np.array(predictions("a.csv", "--by", "k"), float)
    assert found[keys == 77][10:] == pytest.approx(y[keys == 77][10:], abs=150)


def test_a_band_around_counts_is_never_below_zero():
    fleet(200, 10, offsets=2, target=lambda z, random: random.poisson(np.exp(z / 2)))
    options = "--by", "k", "--loss", "poisson", "--interval", 0.9, "--predictions", "-"
    assert column(run("a.csv", *options).rows, "lower").min() == 0


@pytest.mark.parametrize("row", [1, 5, 30, 1500])
def test_one_wild_target_harms_no_key_for_long(row):
    fleet(100, 40, offsets=2)
    clean, text = loss("--by", "k", part="recent"), Path("a.csv").read_text().splitlines()
    text[row] = text[row].rpartition(",")[0] + ",1e12"
    Path("a.csv").write_text("\n".join(text))
    assert loss("--by", "k", part="recent") < 1.15 * clean


@pytest.mark.parametrize("kind", ["linear", "logistic"])
def test_a_key_opens_in_python_as_it_predicts(kind):
    rows = mixed_rows(900, kind, keys=60)
    run("--by", "shop", "--model", kind, *SAVING, stdin=as_csv(rows))
    rows = [row for row in rows if row["b"] is not None][-30:]
    explained = cli("predict", "run.json", "--explain", stdin=as_csv(rows)).rows
    for row, expected in zip(rows, explained, strict=True):
        model, x = pickle.loads(pickle.dumps(load("run.json", row["shop"]))).frozen(), features(row)
        terms = {"a": x["a"], "b": x["b"], f"colour={x['colour']}": 1}
        z = model.intercept + sum(model.weights[name] * value for name, value in terms.items())
        if kind == "linear":
            assert model.predict_one(x) == float(expected["prediction"])
            parts = [expected["typical"], *(expected[f"effect_{i}"] for i in (1, 2, 3))]
            assert sum(map(float, parts)) == pytest.approx(z)
        else:
            assert model.predict_proba_one(x)["spam"] == pytest.approx(1 / (1 + np.exp(-z)), 0.1)


def test_a_key_in_python_goes_on_as_the_run_would():
    rows = mixed_rows(400, keys=5)
    run("--by", "shop", *SAVING, stdin=as_csv(rows[:300]))
    model, own = load("run.json", "s1"), [r for r in rows[300:] if r["shop"] == "s1" and r["y"]]
    for row, expected in zip(own, predictions(*SAVING, stdin=as_csv(own)), strict=True):
        assert model.predict_one(features(row)) == float(expected)
        model.learn_one(features(row), row["y"])


@pytest.mark.parametrize(
    "options",
    [
        "--interval 0.9",
        "--max-keys 30",
        "--max-keys 30 --model logistic -t colour --delay 9",
        "--max-keys 30 --interval 0.8 --id id --join-labels --max-pending 12",
        "--max-keys 30 --solver exact --id id --join-labels",
        "--max-keys 5 --no-pool --delay 20",
    ],
)
def test_neither_blocks_nor_resuming_change_anything(options):
    rows = mixed_rows(1500, keys=40)
    records = as_csv(late_rows(rows) if "join" in options else rows).splitlines(keepends=True)
    options = "a.csv", "--by", "shop", *options.split(), *SAVING, "--predictions", "out.csv"
    options += ("--label-rows",) * ("--join-labels" in options)

    def outcome(stops, *more):
        for stop in stops:
            Path("a.csv").write_text("".join(records[:stop]))
            report = run(*options, *more).final
        saved = json.loads(Path("run.json").read_text())["content"]
        Path("run.json").unlink()
        return report, Path("out.csv").read_text(), saved["model"], saved["keyed"]

    whole = outcome([None])
    assert bool(whole[0]["evicted"]) == ("--max-keys" in options)
    assert outcome([90, 701, None], "--every", 7) == whole


@pytest.mark.parametrize("options", ["", "--solver exact"])
def test_the_idlest_key_is_evicted(options):
    keys = np.random.default_rng(0).zipf(1.3, 3000) % 200
    kept, evicted = OrderedDict(), 0
    for key in map(str, keys):
        kept[key] = kept.pop(key, 0) + 1
        if len(kept) > 25:
            kept.popitem(last=False)
            evicted += 1
    text = as_csv([{"k": key, "y": key + i % 2} for i, key in enumerate(keys)])
    report = run("--by", "k", "--max-keys", 25, *options.split(), *SAVING, stdin=text).final
    assert (report["keys"], report["evicted"]) == (25, evicted)
    assert cli("inspect", "run.json", "--json").reports[0]["by_key"].keys() == kept.keys()
    assert all(each["labelled"] == kept[each["key"]] for each in report["worst_keys"])


def test_an_evicted_key_starts_again():
    text = lines("k,y / p,4 / p,4 / q,8 / r,6 / p,2 / p,2")
    options = "--by", "k", "--max-keys", 2, "--solver", "exact"
    assert list(map(float, predictions(*options, stdin=text))) == pytest.approx([0, 4, 0, 0, 0, 2])


def test_a_key_that_waits_for_a_label_is_not_evicted():
    text = lines("id,k,x,y / 1,p,1, / 2,q,1,5 / 3,r,1,6 / 4,s,1,7 / 1,,,9 / 5,p,1,")
    options = "--by", "k", "--max-keys", 2, "--solver", "exact", "--id", "id", "--join-labels"
    assert float(predictions(*options, stdin=text)[-1]) == pytest.approx(9)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--pool", "need --by"),
        ("--max-keys 5", "need --by"),
        ("--by k --pool --solver sgd", "the auto solver"),
        ("--by k --pool --horizon 1", "not for forecasts"),
    ],
)
def test_options_that_would_do_nothing_are_refused(options, message):
    assert message in run(*options.split(), stdin=lines("k,y / p,1")).error(2)


def test_a_checkpoint_keeps_whether_it_pools():
    text = lines("k,y / p,1")
    run("--by", "k", *SAVING, stdin=text)
    assert run("--pool", "--max-keys", 9, "--interval", 0.9, *SAVING, stdin=text).final["keys"] == 1
    assert "--no-pool contradicts" in run("--no-pool", *SAVING, stdin=text).error(2)


def test_inspect_shows_the_shared_model_and_how_a_key_differs():
    fleet(4, 300, signs=[1, 1, 1, -1])
    run("a.csv", "--by", "k", *SAVING)
    (whole,) = cli("inspect", "run.json", "--json").reports
    (odd,) = cli("inspect", "run.json", "--json", "--key", 3).reports
    assert odd["pooling"] == {"events": 300, "own_share": pytest.approx(1, abs=0.05)}
    assert odd["shared"]["weights"] == whole["weights"]
    assert odd["weights"] == whole["by_key"]["3"]["weights"]
    # Three keys have the law, and one its opposite.
    halved = {name: -weight / 2 for name, weight in odd["weights"].items()}
    assert whole["weights"] == pytest.approx(halved, abs=0.15)
    assert "The shared model" in cli("inspect", "run.json").out
    assert "from a model of its own" in cli("inspect", "run.json", "--key", 3).out


@pytest.mark.parametrize("new", ["--pool", "--no-pool"])
@pytest.mark.parametrize("old", ["--pool", "--no-pool"])
def test_every_key_starts_from_its_weights(old, new):
    fleet(50, 20, offsets=2)
    run("a.csv", "--by", "k", old, *SAVING)
    text = as_csv([{"k": k, "x0": 0.1, "x1": 0, "x2": -0.2, "x3": 0.3, "y": ""} for k in range(50)])
    expected = column(cli("predict", "run.json", stdin=text).rows, "prediction")
    started = predictions("--by", "k", new, "--init", "run.json", stdin=text)
    assert list(map(float, started)) == pytest.approx(expected)
