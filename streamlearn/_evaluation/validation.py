"""One learner's progressive validation over a stream of blocks."""

from dataclasses import dataclass
from typing import cast

import numpy as np

from streamlearn._arrays import Floats
from streamlearn._errors import EventError, PastLimit, SettingsError, StreamlearnError
from streamlearn._evaluation.drift import DriftDetector
from streamlearn._evaluation.metric_set import MetricSet
from streamlearn._evaluation.options import ValidationOptions
from streamlearn._evaluation.report import Report
from streamlearn._evaluation.series import clock_report
from streamlearn._kernel.waiting import PendingLabels
from streamlearn._learner.blocks import StreamState, process_block
from streamlearn._learner.learner import Learner
from streamlearn._learner.prediction_batch import PredictionBatch
from streamlearn._sources.block import Block
from streamlearn._sources.limits import startup_events
from streamlearn._storage import State, as_count, of_tag

TAG = "validation/1"
ALARMS_KEPT = 100
MOST_OUTPUTS = 1 << 20


@dataclass(frozen=True)
class StepResult:
    """What came of a block. After an error, `block` is the part before it, if there is one."""

    block: Block | None
    arrivals: PredictionBatch  # Its events.
    answers: PredictionBatch  # The events whose labels it brought.
    alarms: list[int]
    error: StreamlearnError | None


class Validation:
    def __init__(
        self,
        learner: Learner,
        protocol: ValidationOptions,
        learning: bool = True,
        strict: bool = False,
        follow: bool = False,
    ) -> None:
        self.learner, self.protocol = learner, protocol
        learner.check_times()
        if learner.config.horizon and protocol.is_late:
            raise SettingsError("--horizon holds labels back itself, so not with late labels")
        if isinstance(protocol.delay, str) and not learner.schema.time:
            raise SettingsError(
                f"--delay {protocol.delay} needs --time to name the column of times"
            )
        self.epoch = 1
        self.alarms: list[int] = []
        self._learning = learning
        self._forgiving_after = None if strict else startup_events(follow)
        # A model that is full says that the input is too wide, but a service must outlive that.
        # With a delay it is an earlier event that finds no room, and skipping this one is no help.
        self._forgiven = (EventError, PastLimit) if follow and not protocol.delay else (EventError,)
        self._drift = DriftDetector(learner.task.labels is not None) if protocol.drift else None
        self._begin_pass()

    def _begin_pass(self) -> None:
        protocol, task = self.protocol, self.learner.task
        baselines = task.baselines()
        waiting = PendingLabels(protocol.max_pending) if protocol.is_late else None
        self._pass = StreamState(
            baselines,
            self._learning,
            waiting,
            protocol.delay,
            self._forgiving_after,
            self._forgiven,
        )
        self.effects = self._pass.effects
        self.skipped = self.bad_cells = 0
        self.metrics = MetricSet(task, baselines.names, protocol.window, self.learner.keyed)

    @property
    def events(self) -> int:
        return self._pass.events

    @property
    def room(self) -> int:
        """The most events for one step, so that what is said of them takes bounded memory."""
        return MOST_OUTPUTS // max(1, self.learner.task.outputs)

    def step(self, block: Block) -> StepResult:
        replayed = process_block(self.learner, block, self._pass)
        answers = replayed.answers
        estimates = self.learner.task.estimates(answers)
        self.metrics.add(answers, estimates)
        rises = self._drift.rises(self._misses(answers, estimates)) if self._drift else ()
        alarms = [int(answers.answered[i]) for i in rises]
        self.alarms = (self.alarms + alarms)[-ALARMS_KEPT:]

        block = block.rejecting(replayed.refusals) if replayed.refusals else block
        done: Block | None = block
        if replayed.error:
            done = block.split(replayed.used)[0] if replayed.used else None
        for fault in () if done is None else done.faults:
            self.skipped += fault.row is not None
            self.bad_cells += fault.row is None
        return StepResult(done, replayed.arrivals, answers, alarms, replayed.error)

    def _misses(self, answers: PredictionBatch, estimates: Floats) -> Floats:
        if self.learner.task.labels:
            return 1 - self.metrics.main.scores(answers.y, estimates)
        with np.errstate(over="ignore", invalid="ignore"):
            return np.abs(answers.y - estimates)

    def count_repeated(self, labels: int) -> None:
        """Count joined labels that were left out of a block, for having been learned already."""
        if self._pass.pending:
            self._pass.pending.repeated += labels

    def end_epoch(self) -> None:
        self.effects.updates += self.learner.end_epoch()

    def next_epoch(self) -> None:
        self.epoch += 1
        self._drift = None  # Training error says nothing about the stream.
        measures_moves = self.effects.measure_moves
        self._begin_pass()
        self.effects.measure_moves = measures_moves

    @property
    def converged(self) -> bool:
        """Whether a perceptron has made no mistake in this pass, nor stepped for its margin."""
        return (
            self.learner.task.converges
            and self.metrics.main.values()["accuracy"] == 1
            and (self.learner.config.margin is None or self.effects.updates == 0)
        )

    @property
    def has_met_spikes(self) -> bool:
        return bool(self.effects.clipped or self.effects.not_learned)

    def report(self, final: bool) -> Report:
        learner = self.learner
        report = Report(
            final=final,
            model=learner.config.model,
            solver=learner.solver_name,
            epoch=self.epoch,
            validation="progressive" if self.epoch == 1 else "training",
            events=self.events,
            labelled=self.metrics.count,
            skipped=self.skipped,
            bad_cells=self.bad_cells,
            updates=self.effects.updates,
        )
        if self.has_met_spikes:
            report["clipped"] = self.effects.clipped
            report["not_learned"] = self.effects.not_learned
        self.metrics.extend(report, final)
        if self._pass.pending:
            report |= cast(Report, self._pass.pending.counts())
        if self.protocol.drift:
            report["drift_alarms"] = self.alarms
        if learner.config.horizon:
            report["clock"] = clock_report(learner.keys.models)
        if learner.keyed:
            report["keys"] = len(learner.keys.index)
        if learner.keyed and final:
            report["worst_keys"] = self.metrics.worst_keys(learner.keys.names)
        report["target"] = learner.schema.target
        return report

    def state(self) -> State:
        waiting = self._pass.pending
        return {
            "tag": TAG,
            "epoch": self.epoch,
            "events": self.events,
            "skipped": self.skipped,
            "bad_cells": self.bad_cells,
            "updates": self.effects.updates,
            "clipped": self.effects.clipped,
            "not_learned": self.effects.not_learned,
            "scorecard": self.metrics.state(),
            "baselines": self._pass.baselines.state(),
            "pending": waiting and waiting.state(self.learner.keys.models),
            "drift": self._drift and self._drift.state(),
            "alarms": self.alarms,
        }

    def restore(self, state: State) -> None:
        counts = ("epoch", "events", "skipped", "bad_cells", "updates")
        self.epoch, self._pass.events, self.skipped, self.bad_cells, self.effects.updates = (
            as_count(of_tag(state, TAG)[name]) for name in counts
        )
        self.effects.clipped = as_count(state["clipped"])
        self.effects.not_learned = as_count(state["not_learned"])
        self.alarms = list(map(as_count, state["alarms"]))
        self.metrics.restore(state["scorecard"])
        self._pass.baselines.restore(state["baselines"])
        if waiting := self._pass.pending:
            waiting.restore(state["pending"], self.learner.keys.models, self.learner.task.is_target)
        if self.epoch > 1:
            self._drift = None
        elif self._drift and state["drift"]:
            self._drift.restore(state["drift"])
