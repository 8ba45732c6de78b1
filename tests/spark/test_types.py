"""Spark's schema says what each column is, and the results are those of `run` on the Parquet."""

from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from pathlib import Path

import polars as pl
import pytest
from pyspark.ml.feature import VectorAssembler
from support import run
from test_spark import arrive, catch_up

from streamlearn import LinearRegression, LogisticRegression, load
from streamlearn.spark import fit, learn_by_key, model_for_key

START = datetime(2025, 11, 1, 22, tzinfo=UTC)  # New York's clocks go back eight hours later.


@pytest.fixture
def in_new_york(spark):
    before = spark.conf.get("spark.sql.session.timeZone")
    spark.conf.set("spark.sql.session.timeZone", "America/New_York")
    yield spark
    spark.conf.set("spark.sql.session.timeZone", before)


def awkward(i):
    """Spark hands over 50 rows at a time, so some pieces have nothing but nulls in a column."""
    at = START + timedelta(minutes=7 * i)
    return {
        "shop": "s",
        "n": i,
        "at": at,
        "local": at.replace(tzinfo=None),
        "gps": {"lat": i % 7 / 2, "fix": {"at": at, "on": i % 3 == 0}} if i % 60 == 0 else None,
        "code": None if i % 5 == 0 else 2**60 + i % 3,
        "price": Decimal(i % 11) / 10,
        "tags": [i] if i == 100 else None,
        "y": float(at.hour + i % 3),
    }


@pytest.mark.parametrize("kind", ["linear", "logistic"])
def test_every_type_is_read_as_run_reads_it(in_new_york, kind):
    rows = list(map(awkward, range(200)))
    pl.DataFrame(rows, infer_schema_length=None).write_parquet("all.parquet")
    arrive(rows, pl.read_parquet_schema("all.parquet"))
    model = {"linear": LinearRegression, "logistic": LogisticRegression}[kind](categorical="code")
    predicted = catch_up(in_new_york, model)
    options = "--model", kind, "--by", "shop", "--no-pool", "--drop", "n", "--categorical", "code"
    result = run("all.parquet", *options, "--predictions", "-", "--checkpoint", "run.json")
    for name in ["prediction", "confidence"][: 1 + (kind == "logistic")]:
        expected = [float(row[name]) if row[name] else None for row in result.rows]
        assert [row[name] for row in predicted] == expected
    assert [row["n"] for row in predicted if row["problem"]] == [100]
    ours = model_for_key(in_new_york, str(Path("state").resolve()), "s")
    assert ours.weights == load("run.json", "s").weights
    assert ours.predict_one(rows[1]) == load("run.json", "s").predict_one(rows[1])


def test_fit_reads_times_as_run_does(in_new_york):
    rows = pl.DataFrame(map(awkward, range(200)), infer_schema_length=None)
    rows.select("at", "y").write_parquet("all.parquet")
    model = fit(in_new_york.read.parquet(str(Path("all.parquet").resolve())), target="y")
    run("all.parquet", "--solver", "exact", "--checkpoint", "run.json")
    assert model.weights == pytest.approx(load("run.json").weights)


def test_a_batch_in_which_no_row_has_a_date(spark):
    schema = {"shop": pl.String, "n": pl.Date, "a": pl.Float64, "y": pl.Float64}
    for day in date(2025, 1, 1), None:
        arrive([{"shop": "s", "n": day, "a": 1.0, "y": 2.0}], schema)
        predicted = catch_up(spark, LinearRegression(learning_rate=0.5))
    assert [(row["late"], row["prediction"]) for row in predicted] == [(True, 2), (False, 0)]


def test_the_model_is_found_behind_other_stateful_steps(spark):
    arrive([{"shop": "s", "n": 1, "a": 1.0, "y": 2.0}])
    source, checkpoint = (str(Path(name).resolve()) for name in ("in", "state"))
    stream = spark.readStream.schema(spark.read.parquet(source).schema).parquet(source)
    model = LinearRegression(learning_rate=0.5)
    predicted = learn_by_key(stream, model, key="shop", order="n", target="y").dropDuplicates(["n"])
    writer = predicted.writeStream.format("noop").option("checkpointLocation", checkpoint)
    writer.trigger(availableNow=True).start().awaitTermination()
    assert model_for_key(spark, checkpoint, "s").weights == {"a": 1}


@pytest.mark.parametrize("zone", [UTC, None])
def test_vectors_timestamp_keys_and_float32_marks(in_new_york, zone):
    days = [(START + timedelta(days=i)).replace(tzinfo=zone) for i in range(2)]
    rows = [
        {"shop": days[i % 2], "n": i, "a": i % 3, "b": i % 5, "c": -999.9 if i % 4 else 1.5, "y": i}
        for i in range(12)
    ]
    arrive(rows, pl.DataFrame(rows).cast({"c": pl.Float32}).schema)
    source, state, sink = (str(Path(name).resolve()) for name in ("in", "state", "out"))
    table = in_new_york.read.parquet(source)
    assemble = VectorAssembler(inputCols=["a", "b"], outputCol="v").transform
    stream = assemble(in_new_york.readStream.schema(table.schema).parquet(source)).drop("a", "b")
    model = LinearRegression(solver="sgd", missing=-999.9)
    output = learn_by_key(stream, model, key="shop", order="n", target="y")
    writer = output.writeStream.trigger(availableNow=True).option("checkpointLocation", state)
    writer.start(sink).awaitTermination()

    keys = pl.read_parquet("out/*.parquet").sort("n")["shop"].dt.replace_time_zone(None)
    assert keys.to_list() == [row["shop"].replace(tzinfo=None) for row in rows]
    for row in rows[::2]:
        x = {"v.0": row["a"], "v.1": row["b"], "c": None if row["c"] < 0 else row["c"]}
        model.learn_one(x, row["y"])
    assert model_for_key(in_new_york, state, days[0]).weights == model.weights
    doubled = assemble(table).selectExpr("v", "2 * a - b as y")
    assert fit(doubled, target="y").weights == pytest.approx({"v.0": 2, "v.1": -1}, abs=1e-4)
