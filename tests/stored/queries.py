"""Spark's checkpoint folders, and from each the bytes that one key's state holds."""

import os
import re
import shutil
import sys
from pathlib import Path

import polars as pl
from stored import streams
from stored.cases import FROZEN, HOME, Case, coefficients
from support import cli, features, make

from streamlearn import load


def local_spark():
    from pyspark.sql import SparkSession

    loopback = "127.0.0.1"
    os.environ |= {"SPARK_LOCAL_IP": loopback, "PYSPARK_PYTHON": sys.executable}
    settings = {
        "spark.master": "local[1]",
        "spark.driver.host": loopback,
        "spark.driver.bindAddress": loopback,
        "spark.ui.enabled": "false",
        "spark.sql.shuffle.partitions": "2",
    }
    return SparkSession.builder.config(map=settings).getOrCreate()


class Query(Case):
    """A `learn_by_key` query after its first batch. Its options are a kind, a solver and a key.

    Only the methods that are given a session need Spark.
    """

    @property
    def is_auto(self):
        return "auto" in self.options

    @property
    def auto_regression(self):
        return self.options.startswith("linear auto")

    @property
    def state(self):
        return str(Path(f"{self.name}.state").resolve())

    def catch_up(self, spark, numbers):
        from streamlearn.spark import learn_by_key

        source, sink = Path("in").resolve(), Path(f"out-{numbers[0]}").resolve()
        source.mkdir(exist_ok=True)
        everything = pl.DataFrame(self.rows, infer_schema_length=None)
        events = everything.with_columns(n=pl.int_range(pl.len()))[numbers]
        events.write_parquet(source / f"{numbers[0]}.parquet")
        stream = spark.readStream.schema(spark.read.parquet(str(source)).schema)
        model = make(*self.options.split()[:2])
        said = learn_by_key(stream.parquet(str(source)), model, key="shop", order="n", target="y")
        writer = said.writeStream.trigger(availableNow=True)
        writer.start(str(sink), checkpointLocation=self.state).awaitTermination()
        return pl.read_parquet(sink / "*.parquet").sort("n").to_dict(as_series=False)

    def write(self, spark):
        self.catch_up(spark, list(range(self.stop)))
        states = spark.read.format("statestore").load(self.state)
        saved = dict(states.select("key.key", "value.groupState.checkpoint").collect())
        Path(f"{self.name}.json").write_bytes(saved[self.options.split()[2]])
        for path in Path(self.state).rglob(".*.crc"):  # Hadoop does without these.
            path.unlink()

    def lay_out(self, folder):
        shutil.copy(folder / f"{self.name}.json", f"{self.name}.json")
        shutil.copytree(folder / f"{self.name}.state", self.state)
        # Spark lists the files that it has read, and ignores any that are much older than those.
        log = Path(self.state, "sources/0/0")
        moved = log.read_text().replace(HOME.as_uri(), Path.cwd().as_uri())
        log.write_text(re.sub(r'"timestamp":\d+', '"timestamp":0', moved))

    def frozen(self, model):
        rows = self.rows[self.stop :][:FROZEN]
        return coefficients(model) | {"predictions": [model.predict_one(features(r)) for r in rows]}

    def key_opened(self):
        (report,) = cli("inspect", f"{self.name}.json", "--json", "--recent").reports
        return self.frozen(load(f"{self.name}.json")) | {"report": report}

    def opened(self, spark):
        from streamlearn.spark import model_for_key

        keys = sorted({row["shop"] for row in self.rows[: self.stop]})
        return {key: self.frozen(model_for_key(spark, self.state, key)) for key in keys}

    def went_on(self, spark):
        """The first row is sent again, and must be known as late."""
        said = self.catch_up(spark, [*range(self.stop, len(self.rows)), 0])
        return {"predictions": said}


QUERIES = [
    Query("spark-auto", streams.shops, "linear auto s1"),
    Query("spark-perceptron", streams.classed_shops, "perceptron auto spam-first"),
]
