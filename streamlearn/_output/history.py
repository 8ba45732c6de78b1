"""What a plot needs from a stream, in bounded memory: curves, and a sample of events."""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np

from streamlearn._evaluation.report import Report
from streamlearn._evaluation.validation import Validation
from streamlearn._sources.block import Block

MAX_POINTS = 400
SAMPLE = 600


class PlotHistory:
    def __init__(self) -> None:
        self.curves: dict[Validation, list[tuple[int, Report]]] = defaultdict(list)
        # Each event has a random rank, so those with the lowest ranks are a uniform sample.
        self._sample: list[tuple[float, dict[str, Any], Hashable]] = []
        self._random = np.random.default_rng(0)
        self._rows, self._stride = 0, 1
        self._earlier_passes: dict[Validation, dict[int, int]] = defaultdict(dict)

    @property
    def sample(self) -> list[tuple[dict[str, Any], Hashable]]:
        return [(x, y) for _, x, y in self._sample]

    def max_events(self) -> int:
        """The rows until the next point is due."""
        return self._stride - self._rows % self._stride

    def record(self, validations: Iterable[Validation], block: Block) -> None:
        self._rows += len(block)
        self._add_to_sample(block)
        if not len(block) or self._rows % self._stride:
            return
        for validation in validations:
            self.add_point(validation)
        if self._rows >= self._stride * MAX_POINTS:
            self._stride *= 2
            for curve in self.curves.values():
                del curve[::2]

    def add_point(self, validation: Validation) -> None:
        passes = self._earlier_passes[validation]
        passes[validation.epoch] = validation.events
        self.curves[validation].append((sum(passes.values()), validation.report(final=False)))

    def _add_to_sample(self, block: Block) -> None:
        ranks = self._random.random(len(block))
        cutoff = self._sample[-1][0] if len(self._sample) == SAMPLE else 1
        for i in np.flatnonzero(ranks < cutoff).tolist():
            label = block.labels.at(i) if block.labels else None
            y = label[0] if label else block.y[i]
            if y == y and (x := block.event(i)) and not any(map(_is_too_large, [y, *x.values()])):
                # Three features are enough to know that there is no picture to draw.
                self._sample.append((ranks[i], dict(list(x.items())[:3]), y))
        self._sample.sort(key=lambda entry: entry[0])
        del self._sample[SAMPLE:]


def _is_too_large(value: object) -> bool:
    """Whether the arithmetic of an axis that showed it could overflow."""
    return isinstance(value, float) and abs(value) > 1e150
