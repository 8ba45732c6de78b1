"""Warnings about what `predict` meets and the model has not learned: keys and categories."""

from streamlearn._evaluation.column_counts import ColumnCounts
from streamlearn._evaluation.validation import StepResult
from streamlearn._learner.learner import Learner
from streamlearn._output.console import Console
from streamlearn._output.formatting import counted
from streamlearn._running.callbacks import Callback
from streamlearn._sources.cells.columns import listing

EXAMPLES = 5


class UnseenKeys(Callback):
    """Counts the events whose keys have no model, and keeps a few such keys as examples."""

    def __init__(self, learner: Learner, console: Console) -> None:
        self._console = console
        self._outcome = "and got the shared one" if learner.pooled else "and got no prediction"
        self._known, self._events = len(learner.keys.index), 0
        self._examples: dict[str, None] = {}

    def after_step(self, result: StepResult) -> None:
        rows = result.arrivals.rows[result.arrivals.keys == self._known]
        self._events += len(rows)
        if result.block and result.block.keys and len(self._examples) < EXAMPLES:
            self._examples |= dict.fromkeys(map(result.block.keys.at, rows.tolist()))

    def finish(self) -> None:
        if self._events:
            self._console.warn(
                f"{counted(self._events, 'event')} had a key with no model, {self._outcome}; "
                f"such as {listing([*self._examples][:EXAMPLES])}"
            )


class UnseenCategories(Callback):
    def __init__(self, counts: ColumnCounts, console: Console) -> None:
        self.counts, self._examples, self._console = counts.unseen, counts.examples, console

    def finish(self) -> None:
        columns = [
            f"{count:,} in {column!r}, such as {self._examples[column]!r:.60}"
            for column, count in self.counts.most_common(EXAMPLES)
        ]
        if len(self.counts) > EXAMPLES:
            columns.append(f"and some in {counted(len(self.counts) - EXAMPLES, 'more column')}")
        if columns:
            self._console.warn(f"the model has no weight for some categories: {'; '.join(columns)}")
