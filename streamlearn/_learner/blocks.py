"""Takes a block of events through a learner."""

from dataclasses import dataclass, field

import numpy as np

from streamlearn import _memory
from streamlearn._arrays import Codes, Floats, Indices, first_appearances
from streamlearn._errors import EventError, StreamlearnError
from streamlearn._kernel.baselines import Baselines
from streamlearn._kernel.replay import BatchLoop, Effects
from streamlearn._kernel.solver import MAX_VALUE
from streamlearn._kernel.waiting import PendingLabels
from streamlearn._learner.keys import MAX_KEYS
from streamlearn._learner.learner import Learner
from streamlearn._learner.prediction_batch import ANSWERED, EVENT, PredictionBatch, Y
from streamlearn._sources.block import Block
from streamlearn._spans import Span, seconds_in

FEW_EVENTS = 256  # Too few to gain by going key by key.


@dataclass
class StreamState:
    """How a stream is taken, and what is carried from each block to the next."""

    baselines: Baselines
    learning: bool = True
    pending: PendingLabels | None = None  # Without a `delay`, labels are joined by id.
    delay: Span = 0
    skip_after: int | None = None  # From this many events on, one that is refused is skipped.
    skippable: tuple[type[Exception], ...] = ()
    events: int = 0
    effects: Effects = field(default_factory=Effects)


@dataclass(frozen=True)
class BlockResult:
    used: int  # The rows of the block that were dealt with: all, unless there is an error.
    arrivals: PredictionBatch  # Those that were events.
    answers: PredictionBatch  # For each label that came, what was said on its event's arrival.
    refusals: list[tuple[int, str | None, str]]  # The row, the column if known, and the reason.
    error: StreamlearnError | None  # It names the line.


def process_block(learner: Learner, block: Block, stream: StreamState) -> BlockResult:
    learner.keys.check_size()
    targets = learner.task.targets(block)
    y, features_before = targets.y, stream.effects.features
    kernel, order = _prepared(learner, block, y, stream)
    if order is None:
        used, error = kernel.run(np.arange(len(y)))
    else:
        used, error = _key_by_key(kernel, order)
        learner.is_consistent &= error is None
        kernel.lines[:, EVENT] = kernel.lines[:, ANSWERED] = stream.events + 1 + np.arange(len(y))
    guesses = len(stream.baselines.names)
    arrivals = PredictionBatch(kernel.lines[:used], guesses).having(EVENT)
    joined = stream.pending is not None and not stream.delay
    answers = PredictionBatch(kernel.answers, guesses) if joined else arrivals.having(Y)
    stream.events += len(arrivals)
    learner.keys.features += stream.effects.features - features_before

    def blamed(i: int, reason: str) -> tuple[int, str | None, str]:
        if block.labels and np.isinf(y[i]):
            return i, block.target, targets.reasons[int(block.labels.codes[i])]
        return i, None, reason

    if failure := error or targets.error:
        column, reason = None if error else block.target, str(failure)
        if isinstance(error, EventError):
            _, column, reason = blamed(used, reason)
        where = block.where(used) + ("" if column is None else f", column {column!r}")
        failure = type(failure)(f"{where}: {reason}")
    return BlockResult(
        used, arrivals, answers, [blamed(*each) for each in kernel.refusals], failure
    )


def _prepared(
    learner: Learner, block: Block, y: Floats, stream: StreamState
) -> tuple[BatchLoop, Indices | None]:
    """Return the loop over the block, and an order for its events if they may leave their own."""
    names, ids, models, order = block.keys, block.ids, learner.keys.models, None
    keys = learner.keys.locate(names[: len(y)]) if names else np.zeros(len(y), np.intc)
    if names and not stream.learning:
        keys, models = np.where(keys < 0, np.intc(len(models)), keys), [*models, learner.model]
    elif names and stream.pending is None and _cannot_be_refused(learner, block, y, keys):
        strangers = np.flatnonzero(keys < 0)
        for i in strangers[first_appearances(names.codes[strangers])].tolist():
            learner.find_key(names.at(i))
        keys = learner.keys.locate(names[: len(y)]) if len(strangers) else keys
        # numpy sorts 16 bits in linear time, and keys that share them still keep their own order.
        order = np.argsort(keys.astype(np.uint16), kind="stable")
    find_key = (lambda i: learner.find_key(names.at(i))) if names else None
    rows, weights = block.rows[: len(y)], block.weights
    kernel = BatchLoop(block.features, rows, y, weights, keys, models, find_key, stream.effects)
    kernel.record(stream.baselines, learner.task.outputs, stream.events, stream.learning)
    if learner.model.timed:
        kernel.tell_times()
    if stream.pending is not None and isinstance(stream.delay, str):
        kernel.hold_labels_for(stream.pending, seconds_in(stream.delay))
    elif stream.pending is not None:
        kernel.hold_labels(stream.pending, int(stream.delay), ids.at if ids else None)
    if stream.skip_after is not None and order is None:
        kernel.forgive_after(stream.skip_after, stream.skippable)
    return kernel, order


def _cannot_be_refused(learner: Learner, block: Block, y: Floats, keys: Codes) -> bool:
    """Going key by key is faster, as each model is fetched from memory once. But after an error
    some keys would have learned later events, and the learner could not be saved.
    """
    if len(y) < FEW_EVENTS or learner.model.steps or block.keys is None:
        return False
    known = [learner.keys.models[key] for key in np.unique(keys[keys >= 0]).tolist()]
    new = len(np.unique(block.keys.codes[: len(y)][keys < 0]))
    widest = max(known, key=lambda model: len(model.names), default=learner.model)
    head, features = widest.solver, len(widest.names) + len(block.features.names)
    return (
        len(learner.keys.models) + new <= MAX_KEYS
        and features <= head.max_features
        and not (np.abs(y) > head.max_value).any()
        and (head.max_value > MAX_VALUE or block.features.are_within(block.rows, head.max_value))
        and _memory.has_room(2 * (len(known) + new) * head.memory_usage(features))
    )


def _key_by_key(kernel: BatchLoop, order: Indices) -> tuple[int, StreamlearnError | None]:
    """Return how many events come before the first that fails, and its error."""
    used, failure = len(order), None
    while len(order):
        done, error = kernel.run(order)
        order = order[done:]
        if error:
            used, failure, order = int(order[0]), error, order[order < order[0]]
    return used, failure
