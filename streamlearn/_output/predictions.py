"""The predictions file."""

import json
import re
from itertools import pairwise
from pathlib import Path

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
from streamlearn._output.topic import OutagePolicy, TopicWriter
from streamlearn._reporting import csv_rows
from streamlearn._settings import Overrides, Settings, fixed
from streamlearn._sources.block import Block
from streamlearn._sources.transports.brokers import SCHEME
from streamlearn._startup import frozen_dataclass, lazy_pattern
from streamlearn._storage import State, as_text, interpreting

_NEEDS_QUOTES = lazy_pattern(r'[",\r\n]')
_FIRST_EVENT = re.compile(rb'(?:\{"event": ?)?(\d++),')
# A spreadsheet evaluates a cell that begins like this. A signed number or word is harmless.
_FORMULA = lazy_pattern(r"[=@]|[+-](?!(?:[\w.:\- ]*+|[\d.]++[eE]\+\d++)\Z)")


@frozen_dataclass
class PredictionFormat(Settings):
    SECTION = "Predictions"

    predictions_format: str = fixed("csv", "csv or jsonl.", "NAME")
    label_rows: bool = fixed(False, "Write an event's prediction again when its label is joined.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.predictions_format not in ("csv", "jsonl"):
            raise SettingsError(
                f"--predictions-format is csv or jsonl, not {self.predictions_format!r}"
            )


class PredictionWriter:
    """Writes to a file or a topic. A file that a resumed run continues keeps format and columns."""

    def __init__(
        self,
        path: str,
        validation: Validation,
        format: Overrides[PredictionFormat],
        kafka_config: Path | None,
        mark: State | None = None,
        many_passes: bool = False,
        explain: bool = False,
        every_row: bool = False,
        outage_policy: OutagePolicy | None = None,
    ) -> None:
        """With `every_row`, a skipped row gets a number and an empty prediction too, so that the
        output lines up with the input.
        """
        self._every_row, self._skipped = every_row, 0
        self._validation, self._many_passes = validation, many_passes
        self._explanations = ExplanationColumns(validation.learner) if explain else None
        with interpreting("the checkpoint"):
            self._format = PredictionFormat.restored(mark["format"]) if mark else PredictionFormat()
            columns = list(map(as_text, mark["columns"])) if mark else []
        self._columns: list[str] = []
        self._output: ResumableFile | TopicWriter
        if path.startswith(SCHEME):
            self._format = format.apply(PredictionFormat("jsonl"))
            if self._format.predictions_format == "csv":
                raise SettingsError("a topic takes predictions as JSON, since it has no header")
            self._output = TopicWriter(path, kafka_config, outage_policy)
            return
        self._output = ResumableFile(path, mark, self._is_unsaved)
        self._columns = columns if self._output.continued else []
        if self._columns:
            self._format = format.resume(self._format, path)
        else:
            self._format = format.apply(PredictionFormat())

    def _is_unsaved(self, text: bytes) -> bool:
        """Whether this could be what a killed run wrote after the checkpoint."""
        if b"event,".startswith(text[:6]):
            text = text.partition(b"\n")[2]
        following = self._validation.events + 1
        if self._format.label_rows and (first := _FIRST_EVENT.match(text)):
            return int(first[1]) <= following
        events = [following] + [1] * self._many_passes
        starts = (start % event for start in (b"%d,", b'{"event":%d,') for event in events)
        return any(start.startswith(text.replace(b": ", b":")[: len(start)]) for start in starts)

    def write(self, result: StepResult) -> None:
        batch, block = (
            with_labels(result) if self._format.label_rows else result.arrivals,
            result.block,
        )
        if block is None:
            return
        if block.numbers is not None:
            batch = batch.renumbered(block.numbers[batch.rows])
        if not self._every_row:
            self._write_rows(block, batch)
            return
        skipped = [fault.end for fault in block.faults if fault.row is not None]
        ends = np.searchsorted(block.locations.ends[batch.rows], skipped).tolist()
        events_before = self._validation.events - len(batch)
        for i, (start, end) in enumerate(pairwise([0, *ends, len(batch)])):
            part = PredictionBatch(batch.records[start:end], batch.n_baselines)
            self._write_rows(block, part.renumbered(part.events + self._skipped))
            if i < len(skipped):
                self._skipped += 1
                self._write_empty_row(block, part, events_before + end + self._skipped)

    def _write_rows(self, block: Block, batch: PredictionBatch) -> None:
        if not len(batch):
            return
        columns, gap = self._begin_rows(block, batch), np.full(len(batch), np.nan)
        columns = {name: columns.get(name, gap) for name in self._columns[1:]}
        if self._format.predictions_format == "csv":
            self._output.write(csv_rows(batch.events, list(map(self._fields, columns.values()))))
        elif isinstance(self._output, TopicWriter):
            names = [each for name in ("id", "key") if isinstance(each := columns.get(name), Coded)]
            keys = [next(filter(None, (n.at(i) for n in names)), "") for i in range(len(batch))]
            self._output.write(self._json_lines(batch, columns), keys)
        else:
            self._output.write(self._json_lines(batch, columns))

    def _write_empty_row(self, block: Block, batch: PredictionBatch, event: int) -> None:
        if not self._columns:
            self._begin_rows(block, batch)
        if self._format.predictions_format == "csv":
            line = str(event) + "," * (len(self._columns) - 1)
        else:
            line = json.dumps(dict.fromkeys(self._columns) | {"event": event})
        self._output.write(f"{line}\n".encode())

    def _begin_rows(self, block: Block, batch: PredictionBatch) -> dict[str, Column]:
        """Return the columns for these events. The first call fixes them, and writes the header."""
        columns = columns_of(self._validation.learner, block, batch)
        if self._explanations:
            columns |= self._explanations.columns(block, batch)
        columns["epoch"] = Coded(np.zeros(len(batch), np.intc), [str(self._validation.epoch)])
        if not self._columns:
            self._columns = ["event", *columns][: None if self._many_passes else -1]
            if self._format.predictions_format == "csv":
                self._output.write(",".join(self._columns).encode() + b"\n")
        return columns

    def _fields(self, column: Column) -> Floats | tuple[Codes, list[bytes]]:
        if not isinstance(column, Coded):
            return column
        column = column.trimmed()
        texts = map(printable, column.values) if self._output.is_terminal else column.values
        return column.codes, [csv_cell(text).encode() for text in texts]

    def _json_lines(self, batch: PredictionBatch, columns: dict[str, Column]) -> bytes:
        rows = objects_of(self._validation.learner, batch, columns)
        for row in rows if "epoch" in columns else ():
            row["epoch"] = self._validation.epoch
        return "".join(json.dumps(row) + "\n" for row in rows).encode()

    def mark(self) -> State | None:
        mark, own = self._output.mark(), {"columns": self._columns, "format": self._format.state()}
        return mark | own if mark and self._columns else None

    def close(self) -> None:
        self._output.close()


def csv_cell(text: str) -> str:
    text = "'" + text if _FORMULA.match(text) else text
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text
