"""A run that takes requests whole or not at all, and can be rebuilt from its checkpoint and log.

Events are checked, then logged, and then applied. What cannot be foreseen, such as a divergence,
is undone as a crash would be: by starting again from the disk, without that record.
"""

import secrets
import time
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from streamlearn._errors import CheckpointError, OutOfRoom, SettingsError, StreamlearnError
from streamlearn._evaluation.checkpoint import Checkpoint
from streamlearn._evaluation.options import ValidationOptions
from streamlearn._learner.config import ModelConfig
from streamlearn._output.bad_rows import BadRowLog
from streamlearn._running.run import starting_state, take_checkpoint
from streamlearn._running.trainer import Trainer
from streamlearn._running.usage import check_usage
from streamlearn._serving.console import ServerConsole
from streamlearn._serving.events import RequestError
from streamlearn._serving.recent_ids import RecentIds, digests_of
from streamlearn._serving.scorer import PredictionRow, Scorer, rows_of
from streamlearn._serving.validation import check_features, check_targets
from streamlearn._settings import Given
from streamlearn._sources.block import Block
from streamlearn._sources.cells.schema import Schema
from streamlearn._sources.formats._parsers import items_as_lines
from streamlearn._sources.prefetch import cut
from streamlearn._sources.read_options import ReadOptions
from streamlearn._storage import as_count, as_text, interpreting, of_tag
from streamlearn._storage.log import Log

TAG = "served/1"
MOST_LOGGED = 256 << 20  # Bytes, beyond which a checkpoint is due whatever the schedule.
SAVE_AGAIN_SECONDS = 2
SAVED_SETTINGS = ModelConfig, Schema, ValidationOptions, ReadOptions


@dataclass(frozen=True)
class Entry:
    """Events that have been checked. Without targets, they are to wait for their labels."""

    lines: bytes
    with_targets: bool
    block: Block

    def payload(self) -> bytes:
        route = b"learn" if self.with_targets else b"predict"
        return b"%s [%s]" % (route, self.lines.replace(b"\n", b","))


class DurableModel:
    def __init__(self, path: Path, given: Given, console: ServerConsole, stack: ExitStack) -> None:
        self._path, self._given, self._screen = path, {**given, "strict": True}, console
        self.retries = self.failed_saves = 0
        self._next_try = 0.0
        resumed = take_checkpoint(path, stack)
        self.log = Log(path)
        stack.callback(self.log.close)
        self._outputs = stack.enter_context(ExitStack())
        if self.log.size and not resumed:
            raise CheckpointError(
                f"{self.log.path} goes on from {path}, which is gone; put that back, or delete "
                "the log to give up its events"
            )
        if self.log.size:  # Its events are learned as they were, whatever is given now.
            saved = {name for group in SAVED_SETTINGS for name in group.among(given)}
            self._open({name: value for name, value in self._given.items() if name not in saved})
            self.save()
        self._open(self._given, resumed)
        self.save()
        if resumed:
            console.note(f"resuming {path} after {self.scorer.validation.events:,} events")

    def _open(self, given: Given, exists: bool = True) -> None:
        self._outputs.close()
        state = starting_state(given, self._path if exists else None)
        _check_usage(given, state)
        with interpreting(self._path):
            new = {"tag": TAG, "log": secrets.token_hex(8), "records": 0, "ids": ""}
            served = of_tag(state.served or new, TAG)
            self._name, covered = as_text(served["log"]), as_count(served["records"])
            self._learned = RecentIds(state.validation.protocol.max_pending, served["ids"])
        self.scorer = Scorer(state, self._screen)
        faults = BadRowLog(self._screen, None, None)
        self._watched = Trainer(state, given, self._screen, faults, True, self._outputs, False)
        with self._screen.muted():
            failure = self._replay(covered)
        if failure:  # It was being taken back when the server was killed.
            self._screen.warn(f"the last request in the log is left out: {failure}")
            self.log.retract()
            self._open(given)

    def _replay(self, covered: int) -> StreamlearnError | None:
        for payload, is_last in self.log.read(self._name, covered):
            route, _, items = payload.partition(b" ")
            try:
                self._take(self.check(items_as_lines(items[1:-1]), route == b"learn"))
            except (RequestError, StreamlearnError) as error:
                if not is_last or isinstance(error, RequestError | OutOfRoom):
                    raise CheckpointError(f"cannot replay {self.log.path}: {error}") from None
                return error
        return None

    def check(self, lines: bytes, with_targets: bool) -> Entry:
        """Raises `RequestError`, and changes nothing."""
        block = self.scorer.reader.block(lines, with_targets)
        if with_targets:
            check_targets(self.scorer, block)
        check_features(self.scorer, block)
        return Entry(lines, with_targets, block)

    def write(self, entry: Entry) -> None:
        try:
            self.log.append(entry.payload())
        except OSError as error:
            raise RequestError(
                503, f"cannot write {self.log.path.name}: {error.strerror}"
            ) from None

    def apply(self, entry: Entry) -> list[PredictionRow]:
        """Take an entry that has been written. After any error, `undo`."""
        is_first = not self.scorer.validation.events
        reader, rows = self.scorer.reader, self._take(entry)
        self.retries += sum(row.get("ignored") == "repeated" for row in rows)
        if is_first and entry.with_targets and reader is self.scorer.reader:
            reader.warn_of_misspelling()
        return rows

    def _take(self, entry: Entry) -> list[PredictionRow]:
        block, learner, validation = entry.block, self.scorer.learner, self.scorer.validation
        joins = validation.protocol.join_labels
        if learner.schema.target is None:
            learner.set_schema(replace(learner.schema, target=block.target))
            self.scorer = Scorer(self.scorer.state, self._screen)
        digests = digests_of(block, not joins) if entry.with_targets else [None] * len(block)
        fresh = self._learned.fresh(digests)
        if joins:
            validation.count_repeated(len(block) - len(fresh))

        rows: dict[int, PredictionRow] = {}
        kept = block if len(fresh) == len(block) else block.only(np.array(fresh, np.intp))
        for piece in cut(kept, self._watched.room) if fresh else ():
            result = self._watched.step(piece)
            batch = result.answers if joins and entry.with_targets else result.arrivals
            places = (piece.locations.lines[batch.rows] - 1).tolist()
            rows.update(zip(places, rows_of(learner, piece, batch), strict=True))
            self._watched.tick()
        self._learned.add(digests[i] for i in rows)
        unmatched = set(fresh) - rows.keys()
        return [rows.get(i) or _ignored(block, i, i in unmatched) for i in range(len(block))]

    def undo(self) -> None:
        self.log.retract()
        self._open(self._given)
        self.try_saving()  # So that the next such request has nothing to replay.

    def tick(self) -> None:
        self._watched.tick()

    def should_save(self) -> bool:
        assert self._watched.saver
        is_due = self._watched.saver.is_due() or self.log.size > MOST_LOGGED
        return is_due and time.monotonic() >= self._next_try

    def try_saving(self) -> None:
        try:
            self.save()
            self._next_try = 0.0
        except (StreamlearnError, OSError) as error:
            if not self._next_try:
                self._screen.warn(f"{error}; the log still holds every event")
            self.failed_saves += 1
            self._next_try = time.monotonic() + SAVE_AGAIN_SECONDS

    def save(self) -> None:
        own = {"log": self._name, "records": self.log.number, "ids": self._learned.state()}
        self.scorer.state.served = {"tag": TAG} | own
        assert self._watched.saver
        self._watched.saver.finish()
        self.log.empty()

    def finish(self) -> None:
        self.save()
        self._watched.finish()


def _ignored(block: Block, i: int, is_unmatched: bool) -> PredictionRow:
    why = "unmatched" if is_unmatched else "repeated"
    id = block.ids.at(i) if block.ids else ""
    return {"event": None, "y": None, "prediction": None, "id": id or None, "ignored": why}


def _check_usage(given: Given, state: Checkpoint) -> None:
    learner, protocol = state.validation.learner, state.validation.protocol
    if learner.schema.id:  # Then it also says how many learned ids to keep.
        given = {name: value for name, value in given.items() if name != "max_pending"}
    check_usage(given, learner.schema, protocol)
    if protocol.join_labels and learner.schema.target is None:
        raise SettingsError("--join-labels needs --target, as the first events come without it")
    if learner.solver_spec.steps_each_pass:
        raise SettingsError(
            f"the {learner.solver_name} solver steps at the end of a pass, which a server never "
            "reaches; use another, or give --read-only"
        )
