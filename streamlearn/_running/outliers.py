"""Warns of a value that is more likely a placeholder or a glitch than a real extreme."""

from collections import defaultdict, deque

import numpy as np

from streamlearn._arrays import Floats
from streamlearn._evaluation.validation import StepResult, Validation
from streamlearn._output.console import Console
from streamlearn._running.callbacks import Callback
from streamlearn._sources.block import Block

MIN_VALUES, RECENT_EVENTS = 20, 1000  # The other values that an extreme is compared with.
ISOLATION = 10  # How many times their range must lie between it and them.
MAX_WARNINGS = 3


class OutlierWarner(Callback):
    """`auto` copes with heavy tails, which need no warning. So when it has met an outlier, look
    for a value that is isolated from all the others of its column.
    """

    def __init__(self, validation: Validation, console: Console) -> None:
        self._validation, self._console = validation, console
        self._outliers = validation.outliers
        self._recent: deque[Block] = deque()
        self._recent_events = 0
        self._warned: set[str] = set()

    def after_step(self, result: StepResult) -> None:
        if not (block := result.block):
            return
        self._recent.append(block)
        self._recent_events += len(block)
        if self._validation.outliers > self._outliers and len(self._warned) < MAX_WARNINGS:
            self._look_for_isolated_values(block)
        self._outliers = self._validation.outliers
        while self._recent_events - len(self._recent[0]) >= RECENT_EVENTS:
            self._recent_events -= len(self._recent.popleft())

    def _look_for_isolated_values(self, block: Block) -> None:
        history = defaultdict(list)
        for each in self._recent:
            for name, values in _numeric_columns(each).items():
                history[name].append(values)
        for name, values in _numeric_columns(block).items():
            value = _isolated_extreme(np.concatenate(history[name]))
            if value in values and name not in self._warned and len(self._warned) < MAX_WARNINGS:
                self._warned.add(name)
                where = block.where(int(np.argmax(values == value)))
                self._console.warn(
                    f"{where}, column {name!r}: {value:.15g} is far from all its other values; "
                    f"if it marks a gap, give --missing={value:.15g}"
                )


def _numeric_columns(block: Block) -> dict[str, Floats]:
    features = block.features
    arrays = enumerate(features.arrays if features.listing is None else ())
    columns = {str(features.names[j]): array[block.rows] for j, array in arrays}
    return columns if block.labels else columns | {block.target: block.y}


def _isolated_extreme(values: Floats) -> float:
    """Return the lowest or the highest value if it is isolated, or else NaN."""
    values = values[~np.isnan(values)]
    for extreme in (float(values.min()), float(values.max())) if len(values) else ():
        others = values[values != extreme]
        if len(others) >= MIN_VALUES:
            low, high = float(others.min()), float(others.max())
            spread = high - low
            if len(set(others[-RECENT_EVENTS:].tolist())) < MIN_VALUES:
                # A few distinct values say little of the range, so allow much more.
                spread = ISOLATION * max(abs(low), abs(high))
            if 0 < ISOLATION * spread < max(low - extreme, extreme - high):
                return extreme
    return np.nan
