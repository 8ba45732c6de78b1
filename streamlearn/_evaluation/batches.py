"""Progressive validation over data frames that another system hands over, such as Spark."""

from dataclasses import replace

import numpy as np
import polars as pl

from streamlearn._arrays import Coded
from streamlearn._errors import DataError
from streamlearn._evaluation.checkpoint import Checkpoint
from streamlearn._evaluation.options import ValidationOptions
from streamlearn._evaluation.validation import StepResult, Validation
from streamlearn._learner.learner import Learner
from streamlearn._learner.prediction_batch import REST, PredictionBatch
from streamlearn._learner.tasks import Column
from streamlearn._settings import Overrides
from streamlearn._sources.block import Block
from streamlearn._sources.block_builder import BlockBuilder
from streamlearn._sources.cells.column_warnings import ColumnWarner
from streamlearn._sources.cells.columns import ColumnResolver
from streamlearn._sources.cells.rule import CellRule
from streamlearn._sources.formats.typed import table_of
from streamlearn._sources.read_options import ReadOptions
from streamlearn._sources.transports.positions import Position
from streamlearn._storage import document, interpreting


def first_state(learner: Learner, target: str) -> bytes:
    """Return the state that a copy of the learner starts from. The schema is kept."""
    learner, schema = learner.copy(), learner.schema
    unused = (*schema.drop, *filter(None, (schema.target, schema.weight, schema.id)))
    drop = tuple(name for name in unused if name.casefold() != target.casefold())
    learner.switch_to_files(Overrides({"target": target, "drop": drop, "weight": None, "id": None}))
    return document.dumps(
        Checkpoint(Validation(learner, ValidationOptions(window=1)), ReadOptions()).content()
    )


def added_columns(learner: Learner) -> dict[str, str]:
    """Return the SQL type of each column that is added to a stream's rows."""
    metrics = Validation(learner, ValidationOptions(window=1)).metrics
    columns = learner.task.columns(PredictionBatch(np.empty((0, REST + learner.task.outputs))))
    predicted = {
        name: "string" if isinstance(own, Coded) else "double" for name, own in columns.items()
    }
    del predicted["y"]
    running = {"labelled": "long", metrics.main.name: "double"}
    return predicted | {"late": "boolean"} | running | {"problem": "string"}


class Batches:
    """Resumes a saved state, and reads each frame's cells as `run` reads those of Parquet."""

    def __init__(self, saved: bytes) -> None:
        with interpreting(origin := "the model's state"):
            self._checkpoint = Checkpoint.resumed(document.loads(saved, origin), origin)
        self._validation = self._checkpoint.validation
        self._validation.skip_refused_events(follow=False)
        self.learner = self._validation.learner

    def saved(self) -> bytes:
        return document.dumps(self._checkpoint.content())

    def learn(self, frame: pl.DataFrame, target: str, source: str) -> pl.DataFrame:
        """Return each row's prediction and the metric so far. A row without a usable target is
        only predicted, and `problem` says what was wrong with it or with one of its cells.
        """
        self.learner.set_schema(replace(self.learner.schema, target=target))
        block = self._block(frame, source)
        problems: list[str | None] = [None] * len(frame)
        for fault in block.faults:
            if fault.fatal:
                raise DataError(fault.describe(source))
            problems[fault.line - 1] = f"{fault.column}: {fault.reason}"
        if len(block) < len(frame):
            usable = pl.Series(np.isin(np.arange(len(frame)), block.rows))
            block = self._block(frame.with_columns(pl.when(usable).then(frame[target])), source)

        metrics = self._validation.metrics
        count, total = metrics.count, metrics.main.total
        scored = count - self._validation.warm_up
        result = self._validation.step(replace(block, faults=()))
        if result.error:
            raise result.error
        for fault in result.block.faults if result.block else ():
            problems[fault.line - 1] = fault.reason
        answers = result.answers
        labelled, scores = np.zeros(len(frame), bool), np.zeros(len(frame))
        labelled[answers.rows] = True
        estimates = self.learner.task.estimates(answers)
        scores[answers.rows] = metrics.weighted_scores(answers.y, estimates, answers.weights)
        counts = count + np.cumsum(labelled)
        weights = scored + np.cumsum(np.bincount(answers.rows, answers.weights, len(frame)))
        means = np.cumsum(np.append(total, scores))[1:] / np.where(weights, weights, np.nan)
        return self._predictions(result, len(frame)).with_columns(
            pl.Series("learned", labelled),
            pl.Series("labelled", counts),
            pl.Series(metrics.main.name, means, nan_to_null=True),
            pl.Series("problem", problems, pl.String),
        )

    def _block(self, frame: pl.DataFrame, source: str) -> Block:
        learner = self.learner
        columns = ColumnResolver(learner.schema, learner.columns, (), lambda _: None)
        layout = [columns.of_field(name, frame.columns) for name in frame.columns]
        is_new = not self._validation.metrics.count
        advisor = ColumnWarner(lambda _: None)
        interpreter = BlockBuilder(learner.schema, learner.task.target, advisor, is_new)
        table = table_of(frame, layout, interpreter.numeric)
        return interpreter.block(source, table, CellRule(learner.schema, None), Position())

    def _predictions(self, result: StepResult, count: int) -> pl.DataFrame:
        """Return a row for each of the frame's. One that the model refused is all null."""
        columns = self.learner.task.columns(result.arrivals)
        predicted = pl.DataFrame([_series(*each) for each in columns.items() if each[0] != "y"])
        places = np.full(count, np.nan)
        places[result.arrivals.rows] = np.arange(len(predicted))
        return predicted.select(
            pl.all().gather(pl.Series(places, nan_to_null=True).cast(pl.UInt32))
        )


def _series(name: str, column: Column) -> pl.Series:
    if not isinstance(column, Coded):
        return pl.Series(name, np.ascontiguousarray(column), nan_to_null=True)
    return pl.Series(name, [text or None for text in column.values], pl.String).gather(column.codes)
