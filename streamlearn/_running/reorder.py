"""Reads the whole input, to learn it in another order."""

from collections import Counter
from collections.abc import Generator
from contextlib import ExitStack, closing

import numpy as np

from streamlearn._evaluation.checkpoint import Checkpoint
from streamlearn._evaluation.report import Report
from streamlearn._kernel.features import timestamps_of
from streamlearn._running.event_table import EventTable
from streamlearn._running.external_sort import ExternalSort
from streamlearn._running.pipeline import Pipeline
from streamlearn._running.schedule import UNLIMITED
from streamlearn._running.trainer import Trainer
from streamlearn._sources.block import Block
from streamlearn._sources.prefetch import cut, read_ahead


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

    def read(self, state: Checkpoint, seed: int = 0) -> None:
        pipeline, learner = self._pipeline, state.validation.learner
        random = np.random.default_rng(seed)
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
            self._sort.add(EventTable.of(block, keys, state.validation.events + self.events + 1))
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
