"""The predictions file."""

import re

import numpy as np

from streamlearn._arrays import Codes, Floats
from streamlearn._evaluation.validation import Outcome, Validation
from streamlearn._learner.tasks import Column
from streamlearn._output.journal import Journal
from streamlearn._output.rows import csv_rows
from streamlearn._output.screen import plain
from streamlearn._sources.block import Coded
from streamlearn._storage import State

_NEEDS_QUOTES = re.compile(r'[",\r\n]')


class Predictions:
    def __init__(
        self, path: str, mark: State | None, validation: Validation, many_passes: bool
    ) -> None:
        self._validation, self._many_passes = validation, many_passes
        self._journal = Journal(path, mark, self._is_unsaved)
        self._columns: list[str] = mark["columns"] if mark and self._journal.continued else []

    def _is_unsaved(self, text: bytes) -> bool:
        """Whether this could be what a killed run wrote after the checkpoint."""
        if b"event,".startswith(text[:6]):
            text = text.partition(b"\n")[2]
        events = [self._validation.events + 1] + [1] * self._many_passes
        starts = (start % event for start in (b"%d,", b'{"event":%d,') for event in events)
        return any(start.startswith(text.replace(b": ", b":")[: len(start)]) for start in starts)

    def write(self, outcome: Outcome) -> None:
        block, said = outcome.block, outcome.arrivals
        if block is None or not len(said):
            return
        columns = self._validation.learner.task.columns(said)
        columns |= {
            name: own[said.rows] for name, own in (("id", block.ids), ("key", block.keys)) if own
        }
        columns["epoch"] = Coded(np.zeros(len(said), np.intc), [str(self._validation.epoch)])
        if not self._columns:
            self._columns = ["event", *columns][: None if self._many_passes else -1]
            self._journal.write(",".join(self._columns).encode() + b"\n")
        fields = [self._fields(columns[name]) for name in self._columns[1:]]
        self._journal.write(csv_rows(int(said.events[0]), len(said), fields))

    def _fields(self, column: Column) -> Floats | tuple[Codes, list[bytes]]:
        if not isinstance(column, Coded):
            return column
        column = column.trimmed()
        texts = map(plain, column.values) if self._journal.is_terminal else column.values
        return column.codes, [_quoted(text).encode() for text in texts]

    def mark(self) -> State | None:
        mark = self._journal.mark()
        return mark | {"columns": self._columns} if mark and self._columns else None

    def close(self) -> None:
        self._journal.close()


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text
