"""Takes a block of events through a learner."""

from dataclasses import dataclass, field

import numpy as np

from streamlearn import _memory
from streamlearn._arrays import Codes, Floats, Indices, first_appearances
from streamlearn._errors import EventError, StreamlearnError
from streamlearn._kernel.model import (
    Baselines,
    BatchLoop,
    DelayLoop,
    JoinLoop,
    Model,
    PendingLabels,
    UpdateStats,
)
from streamlearn._kernel.solver import MAX_VALUE
from streamlearn._learner.keys import MAX_KEYS
from streamlearn._learner.learner import Learner
from streamlearn._learner.prediction_batch import EVENT, LABELLED_AT, PredictionBatch, Y
from streamlearn._sources.block import Block
from streamlearn._sources.cells.columns import TIME_PARTS
from streamlearn._spans import Span, seconds_in

MIN_EVENTS_TO_GROUP = 256  # Fewer gain nothing from being grouped by key.


@dataclass
class StreamState:
    """How a stream is to be processed, and what is carried from each block to the next."""

    baselines: Baselines
    learning: bool = True
    pending: PendingLabels | None = None  # For late labels. Without a `delay`, they join by id.
    delay: Span = 0
    skip_after: int | None = None  # After this many events, a `skippable` error skips its event.
    skippable: tuple[type[Exception], ...] = ()
    events: int = 0
    stats: UpdateStats = field(default_factory=UpdateStats)


@dataclass(frozen=True)
class BlockResult:
    used: int  # How many of the block's rows were processed: all, unless there is an error.
    arrivals: PredictionBatch  # The predictions for the block's events.
    answers: PredictionBatch  # For each label in the block, the prediction for its event.
    refusals: list[tuple[int, str | None, str]]  # The row, the column if known, and the reason.
    error: StreamlearnError | None  # Its message names the line.
    held: PredictionBatch | None  # The same as `answers`, for labels that are learned later.


def process_block(learner: Learner, block: Block, stream: StreamState) -> BlockResult:
    learner.keys.check_size()
    targets = learner.task.targets(block)
    y, features_before = targets.y, stream.stats.features
    keys, models, order = _assign_models(learner, block, y, stream)
    loop = _loop_for(learner, block, y, keys, models, stream)
    if order is None:
        if stream.skip_after is not None:
            loop.skip_errors(stream.skip_after, stream.skippable)
        used, error = loop.run(np.arange(len(y)))
    else:
        used, error = _run_grouped(loop, order)
        learner.is_consistent &= error is None
        numbers = stream.events + 1 + np.arange(len(y))
        loop.records[:, EVENT] = loop.records[:, LABELLED_AT] = numbers
    n_baselines = len(stream.baselines.names)
    arrivals = PredictionBatch(loop.records[:used], n_baselines).having(EVENT)
    if isinstance(loop, JoinLoop):
        answers = PredictionBatch(loop.learned.records, n_baselines, loop.learned.ids)
        held = PredictionBatch(loop.held.records, n_baselines, loop.held.ids)
    else:
        answers, held = arrivals.having(Y), None
    stream.events += len(arrivals)
    learner.keys.features += stream.stats.features - features_before

    def located(i: int, reason: str) -> tuple[int, str | None, str]:
        if block.labels and np.isinf(y[i]):
            return i, block.target, targets.reasons[int(block.labels.codes[i])]
        return i, None, reason

    if failure := error or targets.error:
        column, reason = None if error else block.target, str(failure)
        if isinstance(error, EventError):
            _, column, reason = located(used, reason)
        where = block.where(used) + ("" if column is None else f", column {column!r}")
        failure = type(failure)(f"{where}: {reason}")
    refusals = [located(*each) for each in loop.skipped]
    return BlockResult(used, arrivals, answers, refusals, failure, held)


def _loop_for(
    learner: Learner, block: Block, y: Floats, keys: Codes, models: list[Model], stream: StreamState
) -> BatchLoop:
    names, pending = block.keys, stream.pending
    find_key = (lambda i: learner.find_key(names.at(i))) if names else None
    loop_type = BatchLoop if pending is None else DelayLoop if stream.delay else JoinLoop
    rows = block.rows[: len(y)]
    loop = loop_type(block.features, rows, y, block.weights, keys, models, find_key, stream.stats)
    loop.keep_records(stream.baselines, learner.task.outputs, stream.events, stream.learning)
    if learner.model.timed:
        loop.read_timestamps()
    if pending and isinstance(loop, JoinLoop):
        times = [name + part for name in learner.schema.time for part in ("", *TIME_PARTS)]
        loop.join_by(pending, block.ids.at if block.ids else lambda _: "", learner.columns, times)
    elif pending and isinstance(loop, DelayLoop):
        if isinstance(stream.delay, str):
            loop.delay_by_time(pending, seconds_in(stream.delay))
        else:
            loop.delay_by_events(pending, int(stream.delay))
    return loop


# Keys


def _assign_models(
    learner: Learner, block: Block, y: Floats, stream: StreamState
) -> tuple[Codes, list[Model], Indices | None]:
    """Return each event's index in a list of models, or −1 if its key is new, and that list.

    The third result is an order that groups the events by key, if it is safe to use one.
    """
    names, models = block.keys, learner.keys.models
    if not names:
        return np.zeros(len(y), np.intc), models, None
    keys = learner.keys.locate(names[: len(y)])
    if not stream.learning:
        return np.where(keys < 0, np.intc(len(models)), keys), [*models, learner.model], None
    if stream.pending is not None or not _can_group(learner, block, y, keys):
        return keys, models, None
    new = np.flatnonzero(keys < 0)
    for i in new[first_appearances(names.codes[new])].tolist():
        learner.find_key(names.at(i))
    keys = learner.keys.locate(names[: len(y)]) if len(new) else keys
    # numpy sorts 16 bits in linear time, and keys that share them still keep their own order.
    return keys, models, np.argsort(keys.astype(np.uint16), kind="stable")


def _can_group(learner: Learner, block: Block, y: Floats, keys: Codes) -> bool:
    """Grouping by key is faster, as each model is fetched from memory once. But after an error
    some keys would have learned later events, so group only if no event can be refused.
    """
    if len(y) < MIN_EVENTS_TO_GROUP or learner.model.transformers or block.keys is None:
        return False
    known = [learner.keys.models[key] for key in np.unique(keys[keys >= 0]).tolist()]
    n_new = len(np.unique(block.keys.codes[: len(y)][keys < 0]))
    widest = max(known, key=lambda model: len(model.names), default=learner.model)
    solver, n_features = widest.solver, len(widest.names) + len(block.features.names)
    limit = solver.max_value
    return (
        len(learner.keys.models) + n_new <= MAX_KEYS
        and n_features <= solver.max_features
        and not ((np.abs(y) > limit) | (y < solver.min_target)).any()
        and (limit > MAX_VALUE or block.features.are_within(block.rows, limit))
        and _memory.has_room(2 * (len(known) + n_new) * solver.memory_usage(n_features))
    )


def _run_grouped(loop: BatchLoop, order: Indices) -> tuple[int, StreamlearnError | None]:
    """Return how many events come before the first that fails, and its error."""
    used, failure = len(order), None
    while len(order):
        done, error = loop.run(order)
        order = order[done:]
        if error:
            used, failure, order = int(order[0]), error, order[order < order[0]]
    return used, failure
