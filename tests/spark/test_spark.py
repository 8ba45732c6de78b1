"""`streamlearn.spark` on a real cluster, against the command line and numpy."""

import random
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from manual import check_page
from support import ROOT, dicts, mixed_rows, run, weight_vector

from streamlearn import (
    CheckpointError,
    DataError,
    LinearRegression,
    Perceptron,
    SettingsError,
    load,
)
from streamlearn.spark import fit, learn_by_key, model_for_key


def arrive(rows, schema=None):
    """Add a file to the stream, with its rows in no order."""
    Path("in").mkdir(exist_ok=True)
    frame = pl.DataFrame(random.Random(0).sample(rows, len(rows)), schema)
    frame.write_parquet(f"in/{len(list(Path('in').iterdir()))}.parquet")


def catch_up(spark, model, order="n"):
    """Start the query from its checkpoint, let it take what has arrived, and stop it."""
    source, checkpoint, sink = (str(Path(name).resolve()) for name in ("in", "state", "out"))
    stream = spark.readStream.schema(spark.read.parquet(source).schema).parquet(source)
    predicted = learn_by_key(stream, model, key="shop", order=order, target="Y")
    writer = predicted.writeStream.trigger(availableNow=True).option(
        "checkpointLocation", checkpoint
    )
    writer.start(sink).awaitTermination()
    return pl.read_parquet("out/*.parquet").sort(order).to_dicts()


def test_there_are_two_executors(spark):
    spark.range(4).count()
    assert len(spark.sparkContext._jsc.sc().statusTracker().getExecutorInfos()) == 1 + 2


@pytest.mark.parametrize("kind", ["linear", "perceptron"])
def test_each_key_equals_run_by_across_restarts(spark, kind):
    # The clocks go back during these hours, and the order must not.
    start = datetime(2025, 10, 25, 20, tzinfo=UTC)
    rows = [
        {"n": start + timedelta(minutes=i), "day": start.date() + timedelta(i % 5), "on.off": i % 3}
        | row
        for i, row in enumerate(mixed_rows(900, kind, keys=4))
    ]
    model = LinearRegression() if kind == "linear" else Perceptron(solver="auto")
    for part in rows[:310], rows[310:]:
        arrive(part)
        predicted = catch_up(spark, model)

    pl.DataFrame(rows).write_csv("all.csv")
    options = "--by", "shop", "--drop", "n", "--predictions", "-", "--checkpoint", "run.json"
    options += ("--no-pool",) * (kind == "linear")
    result = run("all.csv", "--model", kind, *options)
    convert = float if kind == "linear" else lambda text: text or None
    assert [row["prediction"] for row in predicted] == [
        convert(row["prediction"]) for row in result.rows
    ]
    assert [(row["shop"], row["y"]) for row in predicted] == [
        (row["shop"], row["y"]) for row in rows
    ]
    newest = {row["shop"]: row for row in predicted}
    assert len(result.final["worst_keys"]) == 4
    for figures in result.final["worst_keys"]:
        assert figures.items() - {("key", figures["key"])} <= newest[figures["key"]].items()

    model_for_key(spark, str(Path("state").resolve()), "s1").save("s1.json")
    assert load("s1.json").weights == load("run.json", "s1").weights
    with pytest.raises(CheckpointError, match="no model for the key 's9'"):
        model_for_key(spark, str(Path("state").resolve()), "s9")


def test_late_and_bad_rows_are_predicted_and_not_learned(spark):
    def row(n, a, y):
        return {"shop": 7, "n": n and 2**60 + n, "a": a, "y": y}

    model = LinearRegression(learning_rate=0.5)
    arrive([row(5, 1, 2.0), row(9, 1, None)])
    catch_up(spark, model)
    arrive([row(None, 4, 50.0), row(4, 2, 50.0), row(6, 1, float("inf")), row(7, 2, 4.0)])
    predicted = [tuple(row.values())[1:] for row in catch_up(spark, model)]
    assert [(n and n - 2**60, *rest) for n, *rest in predicted] == [
        (None, 50, 5, True, 1, None, None),
        (4, 50, 3, True, 1, None, None),
        (5, 2, 0, False, 1, None, None),
        (6, float("inf"), 2, False, 1, None, "y: 'inf' is not finite"),
        (7, 4, 3, False, 2, 1, None),
        (9, None, 2, False, 1, None, None),
    ]


def test_a_poisson_rate_with_an_exposure(spark):
    rows = [
        {"shop": "s", "n": 1, "years": 3.0, "y": 5},
        {"shop": "s", "n": 2, "years": 2.0, "y": 0},
    ]
    arrive([*rows, {"shop": "s", "n": 3, "years": 1.0, "y": -1}])
    predicted = catch_up(spark, LinearRegression(0.1, loss="poisson", exposure="years"))
    second = 2 * np.exp(0.1 * (5 - 3))
    assert [row["prediction"] for row in predicted[:2]] == pytest.approx([3, second])
    assert predicted[1]["deviance"] == pytest.approx(2 * second)
    assert "below 0" in predicted[2]["problem"]


def test_labels_keep_their_type_and_keys_start_from_the_model(spark):
    model = Perceptron()
    model.learn_one({"a": 1}, False)
    arrive([{"shop": "s", "n": 1.5, "a": 1, "y": None}, {"shop": "s", "n": 2, "a": -5, "y": True}])
    predicted = catch_up(spark, model)
    assert [(row["prediction"], row["score"]) for row in predicted] == [(False, -2), (True, 4)]


@pytest.mark.parametrize("layout", ["one partition", "sorted", "more partitions than sites"])
def test_fit_equals_lstsq_however_it_is_partitioned(spark, layout):
    generator = np.random.default_rng(0)
    x = generator.normal(size=(500, 3)) * [1, 1e3, 1] + [0, 0, 1e4]
    sites = generator.integers(3, size=500)
    y = x @ [2, 0.01, -1] + sites**2 + generator.normal(size=500)
    events = [event | {"site": f"s{site}"} for event, site in zip(dicts(x), sites, strict=True)]
    rows = [event | {"y": label} for event, label in zip(events, y.tolist(), strict=True)]
    frame = spark.createDataFrame([*rows[:-1], rows[0] | {"y": None}])
    frame = {
        "one partition": frame.coalesce(1),
        "sorted": frame.repartitionByRange(5, "x0"),
        "more partitions than sites": frame.repartition(8, "site"),
    }[layout]
    model = fit(frame, target="y")
    model.learn_one(events[-1], y[-1])
    design = np.column_stack([x, np.eye(3)[sites]])
    expected = np.linalg.lstsq(design, y)[0]
    np.testing.assert_allclose([model.weights[f"x{j}"] for j in range(3)], expected[:3], rtol=1e-7)
    np.testing.assert_allclose(list(map(model.predict_one, events)), design @ expected, rtol=1e-9)


def test_fit_says_what_it_could_not_use(spark):
    rows = [(1.0, 2.0), (2.0, 4.0), (3.0, float("inf"))]
    with pytest.warns(UserWarning, match="in 1 row, such as y: 'inf' is not finite"):
        model = fit(spark.createDataFrame(rows, "x0 double, y double"), target="y")
    assert weight_vector(model) == pytest.approx([2])
    with pytest.raises(DataError, match="no row"):
        fit(spark.createDataFrame([], "a double, y double"), target="y")


def test_mistakes_are_refused_before_anything_runs(spark):
    stream = spark.readStream.format("rate").load().selectExpr("*", "1 as late", "1 as y")
    for frame, key, cause in [
        (stream, "shop", "no column 'shop' for key"),
        (stream, "y", "different columns"),
        (stream, "late", "rename"),
        (spark.createDataFrame([], stream.schema), "value", "streaming DataFrame"),
    ]:
        with pytest.raises(SettingsError, match=cause):
            learn_by_key(frame, LinearRegression(), key=key, order="timestamp", target="y")


def test_the_manual(spark):
    check_page(ROOT / "docs/spark.md")
