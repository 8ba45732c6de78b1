"""The fields of rows of predictions, for whoever writes or sends them."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from streamlearn._evaluation.validation import Outcome
from streamlearn._learner.learner import Learner
from streamlearn._learner.said import Said
from streamlearn._learner.tasks import Column
from streamlearn._sources.block import Block, Coded


def with_labels(outcome: Outcome) -> Said:
    """Return the events and, where each label came, its event once more."""
    arrivals, answers = outcome.arrivals, outcome.answers
    late = answers.lines[~np.isin(answers.rows, arrivals.rows)]
    both = Said(np.concatenate([arrivals.lines, late]), arrivals.baselines)
    return Said(both.lines[np.argsort(both.rows)], both.baselines)


def columns_of(learner: Learner, block: Block, said: Said) -> dict[str, Column]:
    """Return every field but `event` that CSV has room for."""
    columns = learner.task.columns(said)
    if block.ids:
        columns["id"] = block.ids[said.rows]
    if block.keys and learner.meaning.id and (said.keys < len(learner.keys.names)).all():
        columns["key"] = Coded(said.keys, learner.keys.names)  # A joined label's row has no key.
    elif block.keys:
        columns["key"] = block.keys[said.rows]
    return columns


def objects_of(learner: Learner, said: Said, columns: dict[str, Column]) -> list[dict[str, Any]]:
    """Return the rows as JSON objects, with None for what is missing."""
    fields: dict[str, Iterator[Any]] = {"event": map(int, said.events.tolist())}
    fields |= {name: _values(column) for name, column in columns.items()}
    fields |= learner.task.objects(said)
    return [dict(zip(fields, row, strict=True)) for row in zip(*fields.values(), strict=True)]


def _values(column: Column) -> Iterator[Any]:
    if isinstance(column, Coded):
        return (column.values[code] or None for code in column.codes.tolist())
    return (number if math.isfinite(number) else None for number in column.tolist())
