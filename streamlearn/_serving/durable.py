"""A run that applies each request atomically, and is rebuilt from its checkpoint and its log.

Events are checked, written to the write-ahead log, and then applied. An error that the checks
cannot foresee, such as a divergence, is rolled back as a crash would be: by loading the model from
the disk again, without that record.
"""

import secrets
import time
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np

from streamlearn._errors import (
    CheckpointError,
    CheckpointReplaced,
    OutOfRoom,
    SettingsError,
    StreamlearnError,
)
from streamlearn._evaluation.checkpoint import NO_OVERRIDES, CheckpointOverrides
from streamlearn._evaluation.column_counts import ColumnCounts
from streamlearn._evaluation.validation import Validation
from streamlearn._output.bad_rows import BadRowLog
from streamlearn._running.options import RunOptions
from streamlearn._running.run import initial_state, lock_checkpoint
from streamlearn._running.trainer import Trainer
from streamlearn._running.usage import check_usage
from streamlearn._serving.console import ServerConsole
from streamlearn._serving.events import RequestError, RequestEvents
from streamlearn._serving.recent_ids import UNKNOWN, RecentIds, content_of, digests_of
from streamlearn._serving.scorer import PredictionRow, Scorer, rows_of
from streamlearn._serving.validation import check_features, check_targets
from streamlearn._sources.block import Block
from streamlearn._sources.prefetch import cut
from streamlearn._storage import as_count, as_text, interpreting, of_tag
from streamlearn._storage.log import Log

TAG = "served/1"
MAX_LOG_BYTES = 256 << 20  # Beyond this a checkpoint is due, whatever the schedule.
SAVE_AGAIN_SECONDS = 2


class DurableModel:
    def __init__(
        self, path: Path, options: RunOptions, console: ServerConsole, stack: ExitStack
    ) -> None:
        self._path, self._options, self._console = path, options, console
        self.retries = self.failed_saves = 0
        self._next_try, self.saved_at = 0.0, time.time()
        self.scored = ColumnCounts()
        resumed = lock_checkpoint(path, stack)
        self.log = Log(path)
        stack.callback(self.log.close)
        self._outputs = stack.enter_context(ExitStack())
        if self.log.size and not resumed:
            raise CheckpointError(
                f"{self.log.path} goes on from {path}, which is gone; put that back, or delete "
                "the log to give up its events"
            )
        if self.log.size:  # Logged events are learned under the settings that they came with.
            self._open(NO_OVERRIDES)
            self.save()
        self._open(options.overrides, resumed)
        self.save()
        if resumed:
            console.note(f"resuming {path} after {self.scorer.validation.events:,} events")
        for change in self.scorer.state.changes.values():
            console.note(change)

    def _open(self, overrides: CheckpointOverrides, exists: bool = True) -> None:
        self._outputs.close()
        state = initial_state(
            self._path if exists else None, overrides, self._options.reports.trace
        )
        _check_usage(self._options, state.validation)
        if not exists and state.validation.learner.schema.target is None:
            raise SettingsError(f"{self._path} does not exist, and a new model needs --target")
        if not exists and (initial := self._options.start.weights_for(state.validation.learner)):
            self._console.note(initial.apply())
        with interpreting(self._path):
            new = {"tag": TAG, "log": secrets.token_hex(8), "records": 0, "ids": "", "contents": ""}
            served = of_tag(state.served or new, TAG)
            self._name, covered = as_text(served["log"]), as_count(served["records"])
            self._recent_ids = RecentIds(state.validation.options.max_pending, served)
        self.scorer = Scorer(state, self._console)
        bad_rows = BadRowLog(self._console, None)
        self._trainer = Trainer(
            state, self._options, self._console, bad_rows, self._outputs, True, autosave=False
        )
        with self._console.muted():
            failure = self._replay(covered)
        if failure:  # It was being rolled back when the server was killed.
            self._console.warn(f"the last request in the log is left out: {failure}")
            self.log.retract()
            self._open(overrides)

    def _replay(self, covered: int) -> StreamlearnError | None:
        for payload, is_last in self.log.read(self._name, covered):
            route, _, body = payload.partition(b" ")
            with_targets = route == b"learn"
            try:
                self._apply(self.check(RequestEvents.of(body), with_targets), with_targets)
            except (RequestError, StreamlearnError) as error:
                if not is_last or isinstance(error, RequestError | OutOfRoom):
                    raise CheckpointError(f"cannot replay {self.log.path}: {error}") from None
                return error
        return None

    def check(self, events: RequestEvents, with_targets: bool) -> Block:
        """Parse and check events. Those without targets are to wait for their labels."""
        block = self.scorer.reader.block(events, with_targets)
        if with_targets:
            check_targets(self.scorer, block)
        check_features(self.scorer, block)
        return block

    def check_ids(self, block: Block) -> None:
        """A labelled event that comes again must be the same one. A joined label may differ."""
        if block.ids and not self.scorer.validation.options.join_labels:
            self._recent_ids.check(block, digests_of(block, by_key=True))

    def write(self, events: RequestEvents, with_targets: bool) -> None:
        try:
            self.log.append(b"%s [%s]" % (b"learn" if with_targets else b"predict", events.text))
        except OSError as error:
            raise RequestError(
                503, f"cannot write {self.log.path.name}: {error.strerror}"
            ) from None

    def apply(self, block: Block, with_targets: bool) -> list[PredictionRow]:
        """Apply events that have been logged. After any error, call `roll_back`."""
        is_first = not self.scorer.validation.events
        reader, rows = self.scorer.reader, self._apply(block, with_targets)
        self.retries += sum(row.get("ignored") == "repeated" for row in rows)
        if is_first and with_targets and reader is self.scorer.reader:
            reader.warn_of_misspelling()
        return rows

    def _apply(self, block: Block, with_targets: bool) -> list[PredictionRow]:
        learner, validation = self.scorer.learner, self.scorer.validation
        joins = validation.options.join_labels
        holds_labels = validation.options.default_label is not None
        if learner.schema.target is None:
            learner.set_schema(replace(learner.schema, target=block.target))
            self.scorer = Scorer(self.scorer.state, self._console)
        digests = digests_of(block, not joins)
        if not with_targets:  # An event that reuses an id waits for a label of its own.
            self._recent_ids.forget(digests)
            digests = [None] * len(block)
        unseen = self._recent_ids.unseen(digests)
        if with_targets and joins and validation.pending and block.ids:
            # A label that came before its event is known only to the queue.
            unseen = [i for i in unseen if not validation.pending.has_label(block.ids.at(i))]
        if joins:
            validation.count_repeated(len(block) - len(unseen))

        rows: dict[int, PredictionRow] = {}
        kept = block if len(unseen) == len(block) else block.only(np.array(unseen, np.intp))
        for piece in cut(kept, self._trainer.max_events) if unseen else ():
            result = self._trainer.step(piece)
            batch = result.answers if joins and with_targets else result.arrivals
            if with_targets and result.held is not None and holds_labels:
                batch = result.held
            indices = (piece.locations.lines[batch.rows] - 1).tolist()
            rows.update(zip(indices, rows_of(learner, piece, batch), strict=True))
            self._trainer.tick()
        for i in rows:
            if digest := digests[i]:
                self._recent_ids.add(digest, UNKNOWN if joins else content_of(block, i))
        unmatched = set(unseen) - rows.keys()
        return [rows.get(i) or _ignored(block, i, i in unmatched) for i in range(len(block))]

    def roll_back(self) -> None:
        self.log.retract()
        assert self._trainer.saver
        if self._trainer.saver.file.is_replaced():
            raise CheckpointReplaced(f"{self._path} was replaced while the server ran")
        self._open(self._options.overrides)
        self.try_saving()  # So that the next such request has nothing to replay.

    def tick(self) -> None:
        self._trainer.tick()

    def should_save(self) -> bool:
        assert self._trainer.saver
        is_due = self._trainer.saver.is_due() or self.log.size > MAX_LOG_BYTES
        is_due = is_due or self._trainer.saver.file.is_replaced()
        return is_due and time.monotonic() >= self._next_try

    def try_saving(self) -> None:
        try:
            self.save()
            self._next_try = 0.0
        except CheckpointReplaced:
            raise
        except (StreamlearnError, OSError) as error:
            if not self._next_try:
                self._console.warn(f"{error}; the log still holds every event")
            self.failed_saves += 1
            self._next_try = time.monotonic() + SAVE_AGAIN_SECONDS

    def save(self) -> None:
        own = {"log": self._name, "records": self.log.number} | self._recent_ids.state()
        self.scorer.state.served = {"tag": TAG} | own
        assert self._trainer.saver
        try:
            self._trainer.saver.save()
        except CheckpointReplaced:  # The log's events were saved beside it, with all the rest.
            self.log.empty()
            raise
        self.log.empty()
        self.saved_at = time.time()

    def finish(self) -> None:
        self.save()
        self._trainer.finish()


def _ignored(block: Block, i: int, is_unmatched: bool) -> PredictionRow:
    why = "unmatched" if is_unmatched else "repeated"
    id = block.ids.at(i) if block.ids else ""
    return {"event": None, "y": None, "prediction": None, "id": id or None, "ignored": why}


def _check_usage(options: RunOptions, validation: Validation) -> None:
    learner = validation.learner
    check_usage(options, validation, keeps_ids=bool(learner.schema.id))
    if validation.options.join_labels and learner.schema.target is None:
        raise SettingsError("--join-labels needs --target, as the first events come without it")
    if learner.solver_spec.steps_each_pass:
        raise SettingsError(
            f"the {learner.solver_name} solver steps at the end of a pass, which a server never "
            "reaches; use another, or give --read-only"
        )
