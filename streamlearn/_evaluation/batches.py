"""Progressive validation over data frames that another system hands over, such as Spark."""

from dataclasses import replace

import numpy as np
import polars as pl

from streamlearn import _storage
from streamlearn._errors import DataError
from streamlearn._evaluation import checkpoint
from streamlearn._evaluation.checkpoint import RunRecord
from streamlearn._evaluation.validation import Outcome, Protocol
from streamlearn._sources.block import Block
from streamlearn._sources.cells.advice import Advisor
from streamlearn._sources.cells.columns import Role
from streamlearn._sources.cells.interpret import Interpreter, Target
from streamlearn._sources.cells.rule import CellRule
from streamlearn._sources.formats.typed import flattened, table_of
from streamlearn._sources.options import ReadOptions
from streamlearn._sources.transports.places import Place


class Batches:
    """Goes on from a saved model or checkpoint, and reads cells as `run` reads Parquet's."""

    def __init__(self, saved: bytes, target: str) -> None:
        self._target = target
        self._record = RunRecord(ReadOptions(target=target), Protocol(window=1))
        content = _storage.loads(saved, "the model's state")
        self.validation = checkpoint.resume(content, self._record.protocol)

    def saved(self) -> bytes:
        return _storage.dumps(checkpoint.content_of(self.validation, self._record))

    def learn(self, frame: pl.DataFrame, source: str) -> pl.DataFrame:
        """Return each row's prediction and the metric so far. A row without a usable target is
        only predicted, and `problem` says what was wrong with it or with one of its cells.
        """
        block = self._block(frame, source)
        problems: list[str | None] = [None] * len(frame)
        for fault in block.faults:
            if fault.fatal:
                raise DataError(fault.describe(source))
            problems[fault.line - 1] = f"{fault.column}: {fault.reason}"
        if len(block) < len(frame):
            usable = pl.Series(np.isin(np.arange(len(frame)), block.rows))
            labels = pl.when(usable).then(frame[self._target])
            block = self._block(frame.with_columns(labels), source)

        metrics = self.validation.metrics
        count, total = metrics.count, metrics.total
        outcome = self.validation.step(replace(block, faults=()))
        if outcome.error:
            raise outcome.error
        labelled = ~np.isnan(outcome.y)
        scores = np.zeros(len(frame))
        scores[labelled] = metrics.main_scores(outcome.replayed.scored)
        counts = count + np.cumsum(labelled)
        means = np.cumsum(np.append(total, scores))[1:] / np.where(counts, counts, np.nan)
        return pl.DataFrame(self._predictions(outcome)).with_columns(
            pl.Series("learned", labelled),
            pl.Series("labelled", counts),
            pl.Series(metrics.main, means, nan_to_null=True),
            pl.Series("problem", problems, pl.String),
        )

    def _block(self, frame: pl.DataFrame, source: str) -> Block:
        frame, options = flattened(frame.lazy()).collect(), self._record.options
        layout = [
            (name, Role.TARGET if name == self._target else Role.FEATURE) for name in frame.columns
        ]
        target = Target.LABEL if self.validation.classes else Target.NUMBER
        is_new = not self.validation.metrics.count
        interpreter = Interpreter(options, target, Advisor(lambda _: None), is_new)
        table = table_of(frame, layout, interpreter.numeric)
        return interpreter.block(source, table, CellRule(options, None), Place())

    def _predictions(self, outcome: Outcome) -> list[pl.Series]:
        scores = outcome.replayed.scores
        if spelled := self.validation.spelled(outcome):
            texts = pl.Series("prediction", [text or None for text in spelled[1].values], pl.String)
            return [texts.gather(spelled[1].codes), pl.Series("score", scores)]
        return [pl.Series("prediction", scores)]
