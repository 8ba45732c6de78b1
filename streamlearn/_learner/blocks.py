"""Takes a block of events through a learner."""

from dataclasses import dataclass, field
from functools import partial

import numpy as np

from streamlearn import _memory
from streamlearn._arrays import Coded, Codes, Floats, Indices, first_appearances
from streamlearn._errors import EventError, StreamlearnError
from streamlearn._kernel.model import (
    Baselines,
    BatchLoop,
    DelayLoop,
    JoinLoop,
    PendingLabels,
    UpdateStats,
)
from streamlearn._kernel.solver import MAX_VALUE
from streamlearn._learner.keys import Keys
from streamlearn._learner.learner import Learner
from streamlearn._learner.prediction_batch import EVENT, LABELLED_AT, REST, PredictionBatch, Y, Z
from streamlearn._sources.block import Block
from streamlearn._sources.cells.columns import TIME_PARTS
from streamlearn._spans import Span, seconds_in
from streamlearn._startup import frozen_dataclass

MIN_EVENTS_TO_GROUP = 256  # Fewer gain nothing from being grouped by key.


@dataclass(repr=False, eq=False)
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


@frozen_dataclass
class BlockResult:
    used: int  # How many of the block's rows were processed: all, unless there is an error.
    arrivals: PredictionBatch  # The predictions for the block's events.
    answers: PredictionBatch  # For each label in the block, the prediction for its event.
    refusals: list[tuple[int, str | None, str]]  # The row, the column if known, and the reason.
    error: StreamlearnError | None  # Its message names the line.
    held: PredictionBatch | None  # The same as `answers`, for labels that are learned later.


def process_block(learner: Learner, block: Block, stream: StreamState) -> BlockResult:
    learner.keys.check_size()
    learner.keys.evictions.clear()
    targets = learner.task.targets(block)
    y, features_before = targets.y, stream.stats.features
    keys, order = _assign_models(learner, block, y, stream)
    loop = _loop_for(learner, block, y, keys, stream)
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
    if learner.keyed and not (stream.learning or learner.pooled):  # Nothing predicts for these.
        unknown = keys == len(learner.keys.names)
        loop.records[unknown, Z] = loop.records[unknown, REST + n_baselines :] = np.nan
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
    learner: Learner, block: Block, y: Floats, keys: Codes, stream: StreamState
) -> BatchLoop:
    models, pending = learner.keys.models, stream.pending
    find_key = partial(_find_key, learner.keys, block.keys, stream) if block.keys else None
    loop_type = BatchLoop if pending is None else DelayLoop if stream.delay else JoinLoop
    rows = block.rows[: len(y)]
    loop = loop_type(block.features, rows, y, block.weights, keys, models, find_key, stream.stats)
    loop.fallback = learner.model
    if learner.keyed and learner.keys.evicts and stream.learning:
        loop.activity = learner.keys.activity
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


def _find_key(keys: Keys, names: Coded[str], stream: StreamState, i: int, n_events: int) -> int:
    """Return the index of event i's key, and admit the key if it is new."""
    index = keys.index.get(name := names.at(i))
    if index is None:
        index = keys.admit(name, n_events, stream.pending)
        stream.baselines.forget(index)
    return index


def _assign_models(
    learner: Learner, block: Block, y: Floats, stream: StreamState
) -> tuple[Codes, Indices | None]:
    """Return the index of each event's key, or −1 if the loop must ask for it.

    The second result is an order that groups the events by key, if it is safe to use one.
    """
    names, n_keys = block.keys, len(learner.keys.names)
    if not names:
        return np.zeros(len(y), np.intc), None
    keys = learner.keys.locate(names[: len(y)])
    if not stream.learning:
        return np.where(keys < 0, np.intc(n_keys), keys), None
    new = np.flatnonzero(keys < 0)
    new = new[first_appearances(names.codes[new])]
    if learner.keys.evicts and len(new) and n_keys + len(new) > learner.keys.limit:
        return np.full_like(keys, -1), None  # Any key may be evicted before its event comes.
    if stream.pending is not None or not _is_safe(learner, block, y, keys, len(new)):
        return keys, None
    for i in new.tolist():
        _find_key(learner.keys, names, stream, i, stream.events)
    keys = learner.keys.locate(names[: len(y)]) if len(new) else keys
    if learner.keys.evicts:  # The order of the events tells which key is idlest.
        return keys, None
    # numpy sorts 16 bits in linear time, and keys that share them still keep their own order.
    return keys, np.argsort(keys.astype(np.uint16), kind="stable")


def _is_safe(learner: Learner, block: Block, y: Floats, keys: Codes, n_new: int) -> bool:
    """It is faster to add the new keys first, and to group the events by key. But after an error
    some keys would be ahead of the others, so do that only if no event can be refused.
    """
    if len(y) < MIN_EVENTS_TO_GROUP or learner.model.transformers:
        return False
    indices = [] if learner.pooled else np.unique(keys[keys >= 0]).tolist()
    known = [learner.keys.models[key] for key in indices]
    widest = max(known, key=lambda model: model.n_features, default=learner.model)
    solver, n_features = widest.solver, widest.n_features + len(block.features.names)
    limit = solver.max_value
    return (
        len(learner.keys.models) + n_new <= learner.keys.limit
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
