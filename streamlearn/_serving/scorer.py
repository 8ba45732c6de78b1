"""Predictions from a checkpoint, without learning."""

from pathlib import Path
from typing import Any

from streamlearn._errors import StreamlearnError
from streamlearn._evaluation.checkpoint import Checkpoint, CheckpointOverrides, check_can_predict
from streamlearn._learner.blocks import StreamState, process_block
from streamlearn._learner.learner import Learner
from streamlearn._learner.prediction_batch import PredictionBatch
from streamlearn._output.console import Console
from streamlearn._output.fields import columns_of, objects_of
from streamlearn._running.options import FrozenOptions
from streamlearn._serving.events import EventReader, RequestError, RequestEvents
from streamlearn._sources.block import Block
from streamlearn._storage import files

PredictionRow = dict[str, Any]


def rows_of(learner: Learner, block: Block, batch: PredictionBatch) -> list[PredictionRow]:
    return objects_of(learner, batch, columns_of(learner, block, batch)) if len(batch) else []


class Scorer:
    def __init__(self, state: Checkpoint, console: Console) -> None:
        self.state, self.validation = state, state.validation
        self.learner = state.validation.learner
        self.reader = EventReader(state, console.warn)
        self._baselines = self.learner.task.baselines()

    def predict(self, events: RequestEvents) -> list[PredictionRow]:
        block = self.reader.block(events, with_targets=False)
        return rows_of(self.learner, block, self.score(block))

    def score(self, block: Block) -> PredictionBatch:
        """The block must have no targets."""
        replayed = process_block(self.learner, block, StreamState(self._baselines, learning=False))
        if replayed.error:
            raise RequestError(422, replayed.error)
        return replayed.arrivals


class ReadOnlyModel:
    """Follows the checkpoint that another process writes."""

    def __init__(
        self, path: Path, overrides: CheckpointOverrides, frozen: FrozenOptions, console: Console
    ) -> None:
        self._path, self._overrides, self._frozen, self._console = path, overrides, frozen, console
        self._version = self._version_on_disk()
        self.scorer = self._load()

    def _load(self) -> Scorer:
        with files.opened(self._path) as content:
            check_can_predict(content, self._path)
            state = Checkpoint.resumed(content, self._path, self._overrides)
        self._frozen.apply(state.validation.learner)
        return Scorer(state, self._console)

    def _version_on_disk(self) -> object:
        try:
            status = self._path.stat()
        except OSError:
            return None
        return status.st_ino, status.st_mtime_ns, status.st_ctime_ns, status.st_size

    def refresh(self) -> None:
        """Reload the checkpoint if it has changed. Meanwhile the old scorer may be used."""
        if (version := self._version_on_disk()) == self._version:
            return
        self._version = version
        try:
            self.scorer = self._load()
        except (StreamlearnError, OSError) as error:
            self._console.warn(f"{error}; going on with the last checkpoint that could be read")
