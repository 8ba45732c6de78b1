"""Warnings about what `predict` meets and the model has not learned: keys and categories."""

from collections import Counter

import numpy as np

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
                f"{counted(self._events, 'event')} had a key with no model, so z is 0; "
                f"such as {listing([*self._examples][:EXAMPLES])}"
            )


class UnseenCategories(Callback):
    """Counts, by column, the categories for which no key's model has a weight.

    New words are normal in free text, and after hashing every category has some weight.
    """

    def __init__(self, learner: Learner, console: Console) -> None:
        self.counts: Counter[str] = Counter()
        self._console, self._is_hashed = console, bool(learner.config.hash)
        self._known = {name for model in learner.keys.models for name in model.names}
        self._texts = {column.strip().casefold() for column in learner.config.text}
        self._examples: dict[str, str] = {}

    def after_step(self, result: StepResult) -> None:
        if not result.block or self._is_hashed or result.block.features.listing is not None:
            return
        features = result.block.features
        starts, codes = np.asarray(features.starts), np.asarray(features.codes)
        is_event = np.zeros(len(starts) - 1, bool)
        is_event[result.block.rows[result.arrivals.rows]] = True
        counts = np.bincount(codes[np.repeat(is_event, np.diff(starts))])
        for code in np.flatnonzero(counts).tolist():
            for column, value, *_ in features.cells[code]:
                is_category = isinstance(value, str) and str(column).casefold() not in self._texts
                if is_category and f"{column}={value}" not in self._known:
                    self.counts[str(column)] += int(counts[code])
                    self._examples.setdefault(str(column), str(value))

    def finish(self) -> None:
        columns = [
            f"{count:,} in {column!r}, such as {self._examples[column]!r:.60}"
            for column, count in self.counts.most_common(EXAMPLES)
        ]
        if len(self.counts) > EXAMPLES:
            columns.append(f"and some in {counted(len(self.counts) - EXAMPLES, 'more column')}")
        if columns:
            self._console.warn(f"the model has no weight for some categories: {'; '.join(columns)}")
