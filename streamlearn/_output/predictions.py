"""The predictions file."""

import json
import re
from dataclasses import dataclass

import numpy as np

from streamlearn._arrays import Coded, Codes, Floats
from streamlearn._errors import SettingsError
from streamlearn._evaluation.validation import StepResult, Validation
from streamlearn._learner.prediction_batch import PredictionBatch
from streamlearn._learner.tasks import Column
from streamlearn._output.console import printable
from streamlearn._output.explanations import ExplanationColumns
from streamlearn._output.fields import columns_of, objects_of, with_labels
from streamlearn._output.resumable_file import ResumableFile
from streamlearn._output.rows import csv_rows
from streamlearn._output.topic import TopicWriter
from streamlearn._settings import Given, Settings, fixed
from streamlearn._sources.transports.brokers import SCHEME
from streamlearn._storage import State, as_text, interpreting

_NEEDS_QUOTES = re.compile(r'[",\r\n]')
_FIRST_EVENT = re.compile(rb'(?:\{"event": ?)?(\d++),')
# A spreadsheet runs a cell that begins like this, unless a sign is all that makes it look so.
_FORMULA = re.compile(r"[=@]|[+-](?!(?:[\w.:\- ]*+|[\d.]++[eE]\+\d++)\Z)")


@dataclass(frozen=True)
class PredictionFormat(Settings):
    PURPOSE = "Predictions"

    predictions_format: str = fixed("csv", "csv or jsonl.", "NAME")
    label_rows: bool = fixed(False, "Write an event's prediction again when its label is joined.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.predictions_format not in ("csv", "jsonl"):
            raise SettingsError(
                f"--predictions-format is csv or jsonl, not {self.predictions_format!r}"
            )


class PredictionWriter:
    """A file that a resumed run continues keeps its form and its columns."""

    def __init__(self, path: str, mark: State | None, validation: Validation, given: Given) -> None:
        self._validation, self._many_passes = validation, given.get("epochs", 1) > 1
        self._reasons = ExplanationColumns(validation.learner) if given.get("explain") else None
        with interpreting("the checkpoint"):
            self._form = (
                PredictionFormat.restored(mark.get("form", {})) if mark else PredictionFormat()
            )
            columns = list(map(as_text, mark["columns"])) if mark else []
        self._journal: ResumableFile | TopicWriter
        if not path.startswith(SCHEME):
            self._journal = ResumableFile(path, mark, self._is_unsaved)
        elif given.get("predictions_format") == "csv":
            raise SettingsError("a topic takes predictions as JSON, since it has no header")
        else:
            self._journal = TopicWriter(path, given.get("kafka_config"))
            given = {**given, "predictions_format": "jsonl"}
        self._columns = columns if self._journal.continued else []
        self._form = (
            self._form.resumed_with(given, path) if self._columns else PredictionFormat.of(given)
        )

    def _is_unsaved(self, text: bytes) -> bool:
        """Whether this could be what a killed run wrote after the checkpoint."""
        if b"event,".startswith(text[:6]):
            text = text.partition(b"\n")[2]
        following = self._validation.events + 1
        if self._form.label_rows and (first := _FIRST_EVENT.match(text)):
            return int(first[1]) <= following
        events = [following] + [1] * self._many_passes
        starts = (start % event for start in (b"%d,", b'{"event":%d,') for event in events)
        return any(start.startswith(text.replace(b": ", b":")[: len(start)]) for start in starts)

    def write(self, result: StepResult) -> None:
        batch = with_labels(result) if self._form.label_rows else result.arrivals
        if result.block is None or not len(batch):
            return
        columns = columns_of(self._validation.learner, result.block, batch)
        if self._reasons:
            columns |= self._reasons.columns(result.block, batch)
        columns["epoch"] = Coded(np.zeros(len(batch), np.intc), [str(self._validation.epoch)])
        as_csv = self._form.predictions_format == "csv"
        if not self._columns:
            self._columns = ["event", *columns][: None if self._many_passes else -1]
            self._journal.write(",".join(self._columns).encode() + b"\n" if as_csv else b"")
        gap = np.full(len(batch), np.nan)
        columns = {name: columns.get(name, gap) for name in self._columns[1:]}
        if as_csv:
            self._journal.write(csv_rows(batch.events, list(map(self._fields, columns.values()))))
        else:
            self._journal.write(self._json_lines(batch, columns))

    def _fields(self, column: Column) -> Floats | tuple[Codes, list[bytes]]:
        if not isinstance(column, Coded):
            return column
        column = column.trimmed()
        texts = map(printable, column.values) if self._journal.is_terminal else column.values
        return column.codes, [csv_cell(text).encode() for text in texts]

    def _json_lines(self, batch: PredictionBatch, columns: dict[str, Column]) -> bytes:
        rows = objects_of(self._validation.learner, batch, columns)
        for row in rows if "epoch" in columns else ():
            row["epoch"] = self._validation.epoch
        return "".join(json.dumps(row) + "\n" for row in rows).encode()

    def mark(self) -> State | None:
        mark, own = self._journal.mark(), {"columns": self._columns, "form": self._form.state()}
        return mark | own if mark and self._columns else None

    def close(self) -> None:
        self._journal.close()


def csv_cell(text: str) -> str:
    text = "'" + text if _FORMULA.match(text) else text
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text
