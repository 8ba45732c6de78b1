"""The fields of rows of predictions, for files, topics and the server."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from streamlearn._arrays import Coded
from streamlearn._evaluation.validation import StepResult
from streamlearn._learner.learner import Learner
from streamlearn._learner.prediction_batch import ROW, PredictionBatch, Y
from streamlearn._learner.tasks import Column
from streamlearn._sources.block import Block


def with_labels(result: StepResult) -> PredictionBatch:
    """Return the events and, where each label was learned, its event once more."""
    arrivals, answers = result.arrivals, result.answers
    if not (result.block and result.block.ids and answers.ids):
        return arrivals
    late = np.flatnonzero(~np.isin(answers.events, arrivals.having(Y).events))
    records = np.concatenate([arrivals.records, answers.records[late]])
    ids = [*map(result.block.ids.at, arrivals.rows.tolist()), *(answers.ids[i] for i in late)]
    order = np.argsort(records[:, ROW], kind="stable")
    return PredictionBatch(records[order], arrivals.n_baselines, [ids[i] for i in order])


def columns_of(learner: Learner, block: Block, batch: PredictionBatch) -> dict[str, Column]:
    """Return every field but `event` that CSV has room for."""
    columns = learner.task.columns(batch)
    if block.ids:
        columns["id"] = block.ids[batch.rows] if batch.ids is None else Coded.of(batch.ids)
    if block.keys and learner.schema.id and (batch.keys < len(learner.keys.names)).all():
        # A joined label's row has no key.
        columns["key"] = learner.keys.names_at(batch.keys, batch.answered)
    elif block.keys:
        columns["key"] = block.keys[batch.rows]
    return columns


def objects_of(
    learner: Learner, batch: PredictionBatch, columns: dict[str, Column]
) -> list[dict[str, Any]]:
    """Return the rows as JSON objects, with None for what is missing."""
    fields: dict[str, Iterator[Any]] = {"event": map(int, batch.events.tolist())}
    fields |= {name: _values(column) for name, column in columns.items()}
    fields |= learner.task.objects(batch)
    return [dict(zip(fields, row, strict=True)) for row in zip(*fields.values(), strict=True)]


def _values(column: Column) -> Iterator[Any]:
    if isinstance(column, Coded):
        return (column.values[code] or None for code in column.codes.tolist())
    return (number if math.isfinite(number) else None for number in column.tolist())
