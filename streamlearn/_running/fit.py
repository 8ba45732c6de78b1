"""Learning a table, whose order means nothing: read it all, reorder it, and learn it as a run."""

from collections import Counter
from collections.abc import Generator
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

import numpy as np

from streamlearn._errors import SettingsError
from streamlearn._evaluation.checkpoint import Checkpoint
from streamlearn._evaluation.report import Report
from streamlearn._kernel.features import timestamps_of
from streamlearn._output.console import Console
from streamlearn._running.event_table import EventTable
from streamlearn._running.external_sort import ExternalSort
from streamlearn._running.options import CheckpointOptions, FitOptions, RunOptions
from streamlearn._running.pipeline import Pipeline
from streamlearn._running.run import initial_state, lock_checkpoint
from streamlearn._running.schedule import UNLIMITED
from streamlearn._running.trainer import Trainer
from streamlearn._running.usage import check_usage
from streamlearn._sources.block import Block
from streamlearn._sources.prefetch import cut, read_ahead
from streamlearn._sources.reader import Reader
from streamlearn._storage import files
from streamlearn._storage.log import check_nothing_is_logged

HOLDOUT_PERCENT = 10  # With several passes, this share of the rows is kept out of them.


def fit(own: FitOptions, options: RunOptions) -> None:
    path = options.saving.checkpoint
    with ExitStack() as stack:
        if path and lock_checkpoint(path, stack):
            _check_replaceable(path)
        if path:
            check_nothing_is_logged(path)
        state = initial_state(None, options.overrides, options.reports.trace)
        validation, learner = state.validation, state.validation.learner
        check_usage(options, validation, spools_input=True)
        initial = options.start.weights_for(learner)

        console = stack.enter_context(Console(options.output.predictions == "-"))
        target, strict = learner.task.target, options.input.strict
        reader = Reader(state.read_options, learner.schema, target, console.warn, strict)
        pipeline = Pipeline(options.input, reader, console, stack)
        unsaved = replace(options, saving=CheckpointOptions())  # Half a shuffle cannot be resumed.
        trainer = Trainer(state, unsaved, console, pipeline.bad_rows, stack)
        table = ReorderedTable(pipeline, trainer, stack)
        table.read(state, own.seed)
        if initial:
            console.note(initial.apply(learner.columns))

        if options.passes.several:
            training = table.events - max(1, table.events * HOLDOUT_PERCENT // 100)
            counts = validation.skipped, validation.bad_cells
            while True:
                table.learn(0, training)
                validation.end_epoch()
                if validation.epoch == options.passes.epochs or validation.converged:
                    break
                trainer.next_epoch()
            trainer.begin_holdout()
            validation.skipped, validation.bad_cells = counts
            table.learn(training, table.events)
        else:
            table.learn(0, table.events)
        if options.passes.epochs:
            validation.end_epoch()
        if path:
            files.write(path, replace(state, from_fit=True).content())
        trainer.finish()


def _check_replaceable(path: Path) -> None:
    """`fit` starts anew, so it may replace only a model whose loss costs nothing."""
    with files.opened(path) as content:
        if "run" not in content or not (
            content["run"]["from_fit"] or content["run"]["sorted_by_label"]
        ):
            raise SettingsError(
                f"`fit` starts a new model, and would overwrite what {path} has learned; "
                "go on from it with `streamlearn run`, or name a new --checkpoint"
            )


class ReorderedTable:
    """The input, shuffled or, for a forecaster, in time order."""

    def __init__(self, pipeline: Pipeline, trainer: Trainer, stack: ExitStack) -> None:
        self._pipeline, self._trainer = pipeline, trainer
        self._sort = stack.enter_context(closing(ExternalSort()))
        self._sources: dict[str, None] = {}
        self._target = ""

    @property
    def events(self) -> int:
        return self._sort.events

    def read(self, state: Checkpoint, seed: int) -> None:
        pipeline, learner = self._pipeline, state.validation.learner
        random = np.random.default_rng(seed)
        pipeline.resume(state.positions)
        for block in pipeline.blocks(lambda: UNLIMITED):
            if block is None:
                continue
            learner.adopt_columns(pipeline.reader.columns)
            state.positions.record(block.position)
            if block.faults:  # They are counted and written now, while their text is at hand.
                self._trainer.step(block.only(block.rows[:0]))
            if not len(block):
                continue
            if learner.config.horizon:
                keys = np.nan_to_num(timestamps_of(block.features, block.rows)[:, 0], nan=np.inf)
            else:
                keys = random.random(len(block))
            self._sources[block.source], self._target = None, block.target or self._target
            self._sort.add(EventTable.of(block, keys, self.events + 1))
        self._check_not_interrupted()
        pipeline.check_events(Report(events=self.events, skipped=state.validation.skipped))

    def learn(self, start: int, end: int) -> None:
        """Learn this range of the reordered events."""
        console, done = self._pipeline.console, 0
        console.restart_progress(end - start)
        with closing(read_ahead(self._blocks(start, end), self._pipeline.reader.stop)) as blocks:
            for block in filter(None, blocks):
                for part in cut(block, self._trainer.max_events):
                    self._check_not_interrupted()
                    self._trainer.step(part)
                    self._trainer.tick()
                console.advance(len(block), done := done + len(block))
        self._check_not_interrupted()

    def _blocks(self, start: int, end: int) -> Generator[Block, None, None]:
        source = " or ".join(self._sources) if len(self._sources) <= 3 else "one of the sources"
        before = 0
        for table in self._sort:
            if before >= end or self._pipeline.reader.stop.is_set():
                return
            if (rows := np.arange(max(start - before, 0), min(end - before, len(table)))).size:
                block = table.block(source, self._target).only(rows)
                yield block if before + rows[0] else _commonest_label_first(block)
            before += len(table)

    def _check_not_interrupted(self) -> None:
        if self._pipeline.interrupted:
            self._pipeline.console.note("stopped before the table was learned; nothing is saved")
            raise KeyboardInterrupt


def _commonest_label_first(block: Block) -> Block:
    """The first label is class 0. So of two, class 1 is the rare one, whatever the seed."""
    labels = [block.labels.at(i) for i in range(len(block))] if block.labels else []
    order = np.arange(len(block))
    for label, _ in Counter(filter(None, labels)).most_common(1):
        first = labels.index(label)
        order[: first + 1] = np.roll(order[: first + 1], 1)
    return block.only(order)
