"""One learner's progressive validation over a stream of blocks."""

from typing import cast

import numpy as np
from numpy.typing import NDArray

from streamlearn._arrays import Floats
from streamlearn._errors import EventError, PastLimit, StreamlearnError
from streamlearn._evaluation.column_counts import ColumnCounts
from streamlearn._evaluation.drift import DriftDetector
from streamlearn._evaluation.metric_set import MetricSet
from streamlearn._evaluation.metrics.confusion import ConfusionMatrix
from streamlearn._evaluation.metrics.label_order import LabelOrder
from streamlearn._evaluation.metrics.probabilities import log_losses
from streamlearn._evaluation.options import ValidationOptions
from streamlearn._evaluation.report import Report
from streamlearn._evaluation.series import clock_report
from streamlearn._kernel.model import PendingLabels
from streamlearn._learner.blocks import StreamState, process_block
from streamlearn._learner.label_window import pending_labels
from streamlearn._learner.learner import Learner
from streamlearn._learner.prediction_batch import PredictionBatch
from streamlearn._learner.probabilities import ProbabilisticClassification
from streamlearn._learner.tasks import SETTLING_LABELS
from streamlearn._sources.block import Block
from streamlearn._sources.limits import startup_events
from streamlearn._startup import frozen_dataclass
from streamlearn._storage import State, as_count, of_tag

TAG = "validation/1"
ALARMS_KEPT = 100
MAX_OUTPUTS = 1 << 20


@frozen_dataclass
class StepResult:
    """The result of one block. After an error, `block` is the part before it, if there is one."""

    block: Block | None
    arrivals: PredictionBatch  # The block's events.
    answers: PredictionBatch  # The events whose labels came in the block. Warm-up has weight 0.
    alarms: list[int]
    error: StreamlearnError | None
    held: PredictionBatch | None = None  # The events whose labels came, and are learned later.


class Validation:
    def __init__(self, learner: Learner, options: ValidationOptions, learning: bool = True) -> None:
        self.learner, self.options = learner, options
        learner.task.check_schema(learner.schema)
        self.epoch, self.is_holdout = 1, False
        self.alarms: list[int] = []
        self.lag: dict[str, int] = {}  # By topic, the messages that have not been read.
        self._learning = learning
        if not learning and learner.task.labels and learner.task.outputs == 2:
            # A third label among the targets changes nothing in a model that is not learning.
            learner.task.keeps_positive_class = True
        self._skip_after: int | None = None
        self._skipped_errors: tuple[type[Exception], ...] = ()
        self._drift = DriftDetector(learner.task.labels is None) if options.drift else None
        self._begin_pass()

    def skip_refused_events(self, follow: bool) -> None:
        """Once the run is under way, count an event that the model refuses as a bad row."""
        self._skip_after = startup_events(follow)
        # A full model means that the input is too wide, but a service must survive that. With a
        # delay it is an earlier event that does not fit, so skipping the current one is no help.
        is_service = follow and not self.options.delay
        self._skipped_errors = (EventError, PastLimit) if is_service else (EventError,)
        self._stream.skip_after, self._stream.skippable = self._skip_after, self._skipped_errors

    def _begin_pass(self) -> None:
        options, task = self.options, self.learner.task
        baselines = self.learner.new_baselines()
        pending = None
        if options.is_late:
            window = options.max_pending, options.label_window, options.default_label
            pending = pending_labels(self.learner, *window)
        if pending and options.join_labels and self.learner.events:
            pending.add_columns(self.learner.feature_columns())
        self._stream = StreamState(
            baselines,
            self._learning,
            pending,
            options.delay,
            self._skip_after,
            self._skipped_errors,
        )
        self.effects, self.columns = self._stream.stats, ColumnCounts()
        self.skipped = self.bad_cells = self.warm_up = 0
        # The first so many keys have learned already, and need no warm-up.
        self._trained_keys = len(self.learner.keys.models) if self.learner.events else 0
        self.metrics = MetricSet(task, baselines.names, options.window, self.learner.keyed)

    @property
    def events(self) -> int:
        return self._stream.events

    @property
    def pending(self) -> PendingLabels | None:
        return self._stream.pending

    @property
    def max_events(self) -> int:
        """The most events for one step, so that their predictions take bounded memory."""
        return MAX_OUTPUTS // max(1, self.learner.task.outputs)

    def step(self, block: Block) -> StepResult:
        result = process_block(self.learner, block, self._stream)
        answers, warm_up = result.answers, self._is_warm_up(result.answers)
        answers = answers.ignoring(warm_up)
        self.warm_up += int(np.count_nonzero(warm_up))
        self._settle_positive_class(answers)
        estimates = self.learner.task.estimates(answers)
        self.metrics.add(answers, estimates, self.learner.keys.evictions)
        arrived = (
            block.rows if len(result.arrivals) == len(block) else block.rows[result.arrivals.rows]
        )
        self.columns.add(block.features, arrived, self.effects)
        alarms = []
        if self._drift:
            rises = list(self._drift.rises(self._errors(answers, estimates)[~warm_up]))
            alarms = answers.answered[~warm_up][rises].astype(int).tolist()
            self.alarms = (self.alarms + alarms)[-ALARMS_KEPT:]

        block = block.rejecting(result.refusals) if result.refusals else block
        done: Block | None = block
        if result.error:
            done = block.split(result.used)[0] if result.used else None
        for fault in () if done is None else done.faults:
            self.skipped += fault.row is not None
            self.bad_cells += fault.row is None
        return StepResult(done, result.arrivals, answers, alarms, result.error, result.held)

    def _is_warm_up(self, answers: PredictionBatch) -> NDArray[np.bool_]:
        """Return which events a regression predicted before it had learned any label."""
        if self.learner.task.labels:  # Only an unknown key, which has no prediction, is left out.
            return np.isnan(answers.z)
        if self.learner.pooled and self._trained_keys:
            return np.zeros(len(answers), bool)
        # The baselines learn each label when the model does, and predict NaN until the first.
        no_label_yet = np.isnan(answers.baseline_predictions[:, 0]) | (not self._learning)
        if self.learner.config.loss == "tweedie":
            # Against a mean of 0, one cost outweighs the rest.
            no_label_yet |= (answers.baseline_predictions[:, 0] == 0) & (answers.y > 0)
        if np.count_nonzero(no_label_yet):
            return no_label_yet & (answers.keys >= self._trained_keys)
        return no_label_yet

    def _settle_positive_class(self, answers: PredictionBatch) -> None:
        """A stray third label must not end the probabilities and metrics of a binary stream."""
        confusion, task = self.metrics.find(ConfusionMatrix), self.learner.task
        if confusion and self._learning and len(confusion.matrix) <= 2 < task.outputs:
            lacking = max(0, SETTLING_LABELS - self.metrics.count)
            task.keeps_positive_class |= len(answers) >= lacking and bool(
                (answers.y[:lacking] < 2).all()
            )

    def _errors(self, answers: PredictionBatch, estimates: Floats) -> Floats:
        # Where a label is rare it is seldom the prediction, so mistakes would not show a change.
        if isinstance(task := self.learner.task, ProbabilisticClassification):
            return log_losses(task.true_label_probability(answers))
        if task.labels:
            return 1 - self.metrics.main.scores(answers.y, estimates)
        with np.errstate(over="ignore", invalid="ignore"):
            return np.abs(answers.y - estimates)

    def count_repeated(self, labels: int) -> None:
        """Count joined labels that were left out of a block, because they had been learned."""
        if self._stream.pending:
            self._stream.pending.repeated += labels

    def end_epoch(self) -> None:
        self.effects.updates += self.learner.end_epoch()

    def next_epoch(self) -> None:
        self.epoch += 1
        # A solver that is made for passes has no standard errors, and saves as it does in Python.
        self.learner.has_replayed = not self.learner.solver_spec.steps_each_pass
        self._drift = None  # Training error says nothing about the stream.
        measures_moves = self.effects.measure_moves
        self._begin_pass()
        self.effects.measure_moves = measures_moves

    def begin_holdout(self) -> None:
        """After several passes, go on with events that were in none of them, as a first pass."""
        events = self.events
        self.epoch, self.is_holdout = 1, True
        self._begin_pass()
        self._stream.events = events

    @property
    def converged(self) -> bool:
        """Whether a perceptron has made no mistake in this pass, nor stepped for its margin."""
        return (
            self.learner.task.converges
            and self.metrics.main.values()["accuracy"] == 1
            and (self.learner.config.margin is None or self.effects.updates == 0)
        )

    @property
    def sorted_by_label(self) -> bool:
        """Whether the order of the events has spoilt the model. One that converged is unharmed."""
        order = self.metrics.find(LabelOrder) if self._learning else None
        return bool(order and order.is_sorted(self.metrics.count) and not self.converged)

    @property
    def outliers(self) -> int:
        return self.effects.clipped + self.effects.not_learned

    def report(self, final: bool) -> Report:
        learner, first_pass = self.learner, "holdout" if self.is_holdout else "progressive"
        report = Report(
            final=final,
            model=learner.config.model,
            solver=learner.solver_name,
            epoch=self.epoch,
            validation=first_pass if self.epoch == 1 else "training",
            events=self.events,
            labelled=self.metrics.count,
            skipped=self.skipped,
            bad_cells=self.bad_cells,
            updates=self.effects.updates,
        )
        if not learner.task.labels:
            report["warm_up"] = self.warm_up
        if self.sorted_by_label:
            report["sorted_by_label"] = True
        if self.outliers:
            report["clipped"] = self.effects.clipped
            report["not_learned"] = self.effects.not_learned
        self.metrics.extend(report, final)
        report["missing"] = self.columns.missing(learner)
        report["unseen"] = dict(sorted(self.columns.unseen.items()))
        if self.lag:
            report["lag"] = self.lag
        if self._stream.pending:
            report |= cast(Report, self._stream.pending.counts())
        if self.options.drift:
            report["drift_alarms"] = self.alarms
        if learner.model.timed:
            report["clock"] = clock_report(learner.keys.models)
        if learner.keyed:
            report["keys"], report["evicted"] = len(learner.keys.index), learner.keys.evicted
        if learner.keyed and final:
            report["worst_keys"] = self.metrics.worst_keys(learner.keys.names)
        report["target"] = learner.schema.target
        return report

    def state(self) -> State:
        pending = self._stream.pending
        return {
            "tag": TAG,
            "epoch": self.epoch,
            "events": self.events,
            "skipped": self.skipped,
            "bad_cells": self.bad_cells,
            "warm_up": self.warm_up,
            "trained_keys": self._trained_keys,
            "updates": self.effects.updates,
            "clipped": self.effects.clipped,
            "not_learned": self.effects.not_learned,
            "metrics": self.metrics.state(),
            "columns": self.columns.state(),
            "baselines": self._stream.baselines.state(),
            "pending": pending and pending.state(self.learner.keys.models),
            "drift": self._drift and self._drift.state(),
            "alarms": self.alarms,
        }

    def restore(self, state: State) -> None:
        counts = ("epoch", "events", "skipped", "bad_cells", "updates")
        self.epoch, self._stream.events, self.skipped, self.bad_cells, self.effects.updates = (
            as_count(of_tag(state, TAG)[name]) for name in counts
        )
        self.warm_up, self._trained_keys = (
            as_count(state["warm_up"]),
            as_count(state["trained_keys"]),
        )
        self.effects.clipped = as_count(state["clipped"])
        self.effects.not_learned = as_count(state["not_learned"])
        self.alarms = list(map(as_count, state["alarms"]))
        self.metrics.restore(state["metrics"])
        self.columns.restore(state["columns"])
        self._stream.baselines.restore(state["baselines"])
        if (pending := self._stream.pending) and state["pending"]:
            pending.restore(state["pending"], self.learner.keys.models, self.learner.task.is_target)
        if self.epoch > 1:
            self._drift = None
        elif self._drift and state["drift"]:
            self._drift.restore(state["drift"])
