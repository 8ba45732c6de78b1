"""The models on Apache Spark, which does distribution, state and recovery. See docs/spark.md."""

import warnings
from collections.abc import Iterable, Iterator
from datetime import datetime
from functools import partial
from typing import Any, cast

import polars as pl
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as sql
from pyspark.sql.streaming.state import GroupState, GroupStateTimeout
from pyspark.sql.types import LongType, StructType, TimestampType

from streamlearn._errors import CheckpointError, DataError, SettingsError
from streamlearn._estimators.base import Estimator, estimator_for, learner_of
from streamlearn._estimators.linear import LinearRegression
from streamlearn._evaluation.batches import Batches, added_columns, first_state
from streamlearn._learner.learner import Learner
from streamlearn._output.formatting import counted
from streamlearn._sources.cells.columns import check_steps, listing
from streamlearn.spark._encoding import ColumnDecoder, column, encode_columns

__all__ = ["fit", "learn_by_key", "model_for_key"]

_KEY, _RANK, _LABEL = "key", "rank", "label"
_PARTIAL_FIT = "model binary, problems long, example string"


def learn_by_key(
    stream: DataFrame, model: Estimator, *, key: str, order: str, target: str
) -> DataFrame:
    """Return a stream with a prediction for each row, from a copy of `model` for each key.

    Every column but `key`, `order` and `target` is a feature. Each batch is learned in order of
    `order`. A row older than its key's last learned one is predicted, flagged `late`, and not
    learned. A `Forecaster` may name `order` as its `time`. Write the result in append mode.
    """
    key, order, target = _find(stream, key=key, order=order, target=target)
    if not stream.isStreaming:
        raise SettingsError("learn_by_key needs a streaming DataFrame, such as from readStream")
    learner = learner_of(model)
    learner.adapter.check_not_frozen()
    classes = learner.task.labels is not None
    added = StructType()
    for name, sql_type in added_columns(learner).items():
        added.add(name, sql_type)
    if clashes := {key.lower(), order.lower(), target.lower()} & set(added.names):
        raise SettingsError(f"the output has its own column {clashes.pop()!r}; rename the input's")

    rank, unrank = _rank(stream, order)
    is_time = order.casefold() in map(str.casefold, learner.schema.time)
    unused = (key, target) if is_time and learner.model.timed else (key, order, target)
    features = [name for name in stream.columns if name not in unused]
    label = column(target).cast("string") if classes else column(target)
    # Spark's stateful operator cannot group by a timestamp.
    is_instant = isinstance(stream.schema[key].dataType, TimestampType)
    group = sql.unix_micros(column(key)) if is_instant else column(key)
    special = [group.alias(_KEY), rank.alias(_RANK), label.alias(_LABEL)]
    rows, decoder = encode_columns(stream, special, features, learner.reader)
    check_steps(
        "the stream, besides its key, order and target,", learner.schema, decoder.names.values()
    )
    learned = rows.groupBy(_KEY).applyInPandasWithState(
        partial(_learn_batch, first_state(learner, target), decoder, order, target),
        StructType([*rows.schema.fields[:3], *added.fields]),
        StructType().add("checkpoint", "binary").add("newest", rows.schema[_RANK].dataType),
        "append",
        GroupStateTimeout.NoTimeout,
    )
    kind = stream.schema[target].dataType
    return learned.select(
        (sql.timestamp_micros(_KEY) if is_instant else sql.col(_KEY)).alias(key),
        unrank.alias(order),
        sql.col(_LABEL).cast(kind).alias(target),
        sql.col("prediction").try_cast(kind if classes else "double"),
        *added.names[1:],
    )


def _learn_batch(
    initial: bytes,
    decoder: ColumnDecoder,
    order: str,
    target: str,
    key: Any,
    pieces: Iterable[Any],
    state: GroupState,
) -> Iterator[Any]:
    """Take one key's model through its rows in one batch, which come in pieces and in no order."""
    saved, newest = state.get if state.exists else (initial, None)
    batches = Batches(bytes(saved))
    # Other columns settle ties, so a replayed batch gives the same.
    rows = decoder.from_pandas(pieces).sort(pl.all())
    late = pl.col(_RANK).is_null() | (False if newest is None else pl.col(_RANK) < newest)
    events = rows.with_columns(pl.when(~late).then(_LABEL)).drop(_KEY, _RANK)
    source = f"key {str(key[0])!r}, the batch from {order} {rows[_RANK][0]}"
    results = batches.learn(decoder.events(events).rename({_LABEL: target}), target, source)
    learned = rows[_RANK].filter(results["learned"])
    state.update((batches.saved(), learned[-1] if len(learned) else newest))
    output = rows.select(_KEY, _RANK, _LABEL, late=late).hstack(results.drop("learned"))
    yield output.to_pandas(use_pyarrow_extension_array=True)


def model_for_key(spark: SparkSession, checkpoint: str, key: Any) -> Any:
    """Return a key's model, as of the last batch in a `learn_by_key` query's checkpoint."""
    operators = spark.read.format("state-metadata").load(checkpoint)
    ours = operators.where(sql.col("operatorName") == "applyInPandasWithState").first()
    if ours is None:
        raise CheckpointError(f"{checkpoint} is not the checkpoint of a learn_by_key query")
    states = spark.read.format("statestore").load(checkpoint, operatorId=ours["operatorId"])
    stored, wanted = sql.col(f"key.{_KEY}"), sql.lit(key)
    if isinstance(key, datetime):
        if states.select(stored).dtypes[0][1] == "bigint":
            stored = sql.timestamp_micros(stored)
        else:  # The column has no zone, and `lit` would convert the key from the local one.
            wanted = sql.lit(key.isoformat()).cast("timestamp_ntz")
    matching = states.where(stored.eqNullSafe(wanted))
    row = matching.select("value.groupState.checkpoint").first()
    if row is None:
        raise CheckpointError(f"{checkpoint} holds no model for the key {key!r}")
    return estimator_for(_learner_from(row[0]))


def fit(frame: DataFrame, *, target: str) -> LinearRegression:
    """Return the `exact` linear regression of `target` on all other columns.

    Each partition is fitted where it lies, and the fits are merged. Rows without a target are left
    out. The model can go on learning online.
    """
    (target,) = _find(frame, target=target)
    learner = learner_of(LinearRegression(solver="exact"))
    initial, (rows, decoder) = (
        first_state(learner, target),
        encode_columns(frame, [], frame.columns, learner.reader),
    )

    def fit_partition(chunks: Iterable[Any]) -> Iterator[Any]:
        batches, count, example = Batches(initial), 0, None
        for chunk in chunks:
            if len(chunk):
                events = decoder.events(decoder.from_arrow(chunk))
                problems = batches.learn(events, target, "a batch")["problem"].drop_nulls()
                count, example = count + len(problems), example or problems.first()
        yield _partial_fit(batches.saved(), count, example)

    parts = rows.mapInArrow(fit_partition, _PARTIAL_FIT).repartition(1)
    merged = parts.mapInArrow(partial(_merge, initial), _PARTIAL_FIT)
    saved, count, example = merged.first() or (initial, 0, None)
    learner = _learner_from(saved)
    if not learner.events:
        raise DataError(f"no row has a number in {target!r}" + (f"; {example}" if example else ""))
    if count:
        where = counted(count, "row")
        warnings.warn(f"a cell could not be used in {where}, such as {example}", stacklevel=2)
    return cast(LinearRegression, estimator_for(learner))


def _merge(initial: bytes, parts: Iterable[Any]) -> Iterator[Any]:
    merged, count, example = Batches(initial), 0, None
    for part in (row for chunk in parts for row in chunk.to_pylist()):
        merged.learner.merge(_learner_from(part["model"]))
        count, example = count + part["problems"], example or part["example"]
    yield _partial_fit(merged.saved(), count, example)


def _partial_fit(saved: bytes, problems: int, example: object) -> Any:
    schema = {"model": pl.Binary, "problems": pl.Int64, "example": pl.String}
    table = pl.DataFrame([(saved, problems, example)], schema, orient="row").to_arrow()
    return table.to_batches()[0]


def _learner_from(saved: bytes) -> Learner:
    return Batches(bytes(saved)).learner


def _find(frame: DataFrame, **asked: str) -> list[str]:
    """Return the columns' own spellings. Like Spark, this ignores letter case."""
    spellings = {name.lower(): name for name in frame.columns}
    for role, name in asked.items():
        if name.lower() not in spellings:
            raise SettingsError(
                f"no column {name!r} for {role}; there are {listing(frame.columns)}"
            )
    if len({name.lower() for name in asked.values()}) < len(asked):
        raise SettingsError(f"{', '.join(asked)} must be different columns")
    return [spellings[name.lower()] for name in asked.values()]


def _rank(stream: DataFrame, order: str) -> tuple[Column, Column]:
    """Return `order` in a type that pandas keeps exactly, and the way back.

    pandas would make timestamps local, and so ambiguous, and longs with a gap into floats.
    """
    kind, rank = stream.schema[order].dataType, sql.col(_RANK)
    if isinstance(kind, TimestampType):
        return sql.unix_micros(column(order)), sql.timestamp_micros(rank)
    encoded = column(order).cast("decimal(20)" if isinstance(kind, LongType) else kind)
    return encoded, rank.cast(kind)
