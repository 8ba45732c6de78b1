"""Predictions from a checkpoint, without learning."""

import time
from pathlib import Path
from typing import Any

from streamlearn._errors import SettingsError, StreamlearnError
from streamlearn._evaluation.checkpoint import Checkpoint, CheckpointOverrides, check_can_predict
from streamlearn._evaluation.column_counts import ColumnCounts
from streamlearn._kernel.model import UpdateStats
from streamlearn._learner.blocks import StreamState, process_block
from streamlearn._learner.learner import Learner
from streamlearn._learner.prediction_batch import PredictionBatch
from streamlearn._output.console import Console
from streamlearn._output.fields import columns_of, objects_of
from streamlearn._running.options import FrozenOptions
from streamlearn._serving.events import EventReader, RequestError, RequestEvents
from streamlearn._sources.block import Block
from streamlearn._storage import files
from streamlearn._storage.checkpoint_file import version_of

PredictionRow = dict[str, Any]


def rows_of(learner: Learner, block: Block, batch: PredictionBatch) -> list[PredictionRow]:
    return objects_of(learner, batch, columns_of(learner, block, batch)) if len(batch) else []


class Scorer:
    def __init__(self, state: Checkpoint, console: Console) -> None:
        self.state, self.validation = state, state.validation
        self.learner = state.validation.learner
        self.reader = EventReader(state, console.warn)
        self._baselines = self.learner.task.baselines()

    def predict(self, events: RequestEvents, counts: ColumnCounts) -> list[PredictionRow]:
        block = self.reader.block(events, with_targets=False)
        batch = self.score(block, stats := UpdateStats())
        counts.add(block.features, block.rows, stats)
        return rows_of(self.learner, block, batch)

    def score(self, block: Block, stats: UpdateStats | None = None) -> PredictionBatch:
        """The block must have no targets."""
        stream = StreamState(self._baselines, learning=False, stats=stats or UpdateStats())
        replayed = process_block(self.learner, block, stream)
        if replayed.error:
            raise RequestError(422, replayed.error)
        return replayed.arrivals


class ReadOnlyModel:
    """Follows the checkpoint that another process writes."""

    def __init__(
        self, path: Path, overrides: CheckpointOverrides, frozen: FrozenOptions, console: Console
    ) -> None:
        self._path, self._overrides, self._frozen, self._console = path, overrides, frozen, console
        self._version, self.failed_reloads = version_of(path), 0
        self.scored, self.saved_at = ColumnCounts(), time.time()
        self.scorer = self._load()

    def _load(self) -> Scorer:
        saved_at = self._path.stat().st_mtime
        with files.opened(self._path) as content:
            check_can_predict(content, self._path)
            state = Checkpoint.resumed(content, self._path, self._overrides)
        if "interval" in state.changes:
            raise SettingsError(f"--interval contradicts {self._path}; a band has to be learned")
        self._frozen.apply(state.validation.learner)
        self.saved_at = saved_at
        return Scorer(state, self._console)

    def refresh(self) -> None:
        """Reload the checkpoint if it has changed. Meanwhile the old scorer may be used."""
        if (version := version_of(self._path)) == self._version:
            return
        self._version = version
        try:
            self.scorer = self._load()
        except (StreamlearnError, OSError) as error:
            self.failed_reloads += 1
            self._console.warn(f"{error}; going on with the last checkpoint that could be read")
