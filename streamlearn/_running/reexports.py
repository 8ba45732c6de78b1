"""Leaves out the rows that a forecast has learned, when its file has been exported anew."""

import math
from collections.abc import Collection
from typing import cast

import numpy as np

from streamlearn._kernel.features import timestamps_of
from streamlearn._kernel.forecast import ForecastSolver
from streamlearn._learner.learner import Learner
from streamlearn._sources.block import Block


class NewRowsFilter:
    """Such a file shares no prefix with the old one, so only its times show which rows are new."""

    def __init__(self, learner: Learner, sources: Collection[str]) -> None:
        self._sources, self._latest = sources, dict[str, float]()
        for key in learner.keys.index:
            clock = cast(ForecastSolver, learner.model_of(key).solver).clock.summary()
            self._latest[key] = clock["latest"]["time"] if clock["step"] else clock["previous"]

    def __call__(self, block: Block) -> Block:
        if block.source not in self._sources:
            return block
        keys = block.keys.values if block.keys else [""]
        latest = np.array([self._latest.get(key, -math.inf) for key in keys])
        times = timestamps_of(block.features, block.rows)[:, 0]
        return block.only(np.flatnonzero(~(times <= latest[block.keys.codes if block.keys else 0])))
