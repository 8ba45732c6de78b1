"""Raises an alarm when the model's error rises."""

from collections.abc import Iterator
from math import fsum

import numpy as np

from streamlearn._arrays import Floats
from streamlearn._reporting import ADWIN_SIZE, adwin_update
from streamlearn._storage import State, as_count, of_tag

TAG = "drift/2"
BURN_IN = 100  # The first errors of a new model say nothing about the stream.
CALIBRATION = 50  # ADWIN's test depends on scale, so the mean of this many errors is the unit.
CEILING = 10.0  # Errors are clipped to so many units, as one outlier is not a change.
HUGE = 1e300  # Larger errors count as this, so that their sum fits in a float.


class DriftDetector:
    def __init__(self, needs_unit: bool) -> None:
        """Mistakes, which are 0 or 1, and log losses need no unit."""
        self._needs_unit, self._seen = needs_unit, 0
        self._restart()

    def _restart(self) -> None:
        self._unit = None if self._needs_unit else 1.0
        self._sample, self._window = np.empty(0), np.zeros(ADWIN_SIZE)

    def rises(self, errors: Floats) -> Iterator[int]:
        """Yield the index of each event at which the error is found to have risen."""
        done, errors = max(0, BURN_IN - self._seen), np.fmin(errors, HUGE)
        self._seen += len(errors)
        while done < len(errors):
            if self._unit is None:
                done += self._calibrate(errors[done:])
                continue
            added, change = adwin_update(self._window, _scaled(errors[done:], self._unit))
            done += added
            if change:
                self._restart()
            if change > 0:
                yield done - 1

    def _calibrate(self, errors: Floats) -> int:
        """Take errors until there are enough for a unit, and return how many were taken."""
        taken = errors[: CALIBRATION - len(self._sample)]
        self._sample = np.append(self._sample, taken)
        if len(self._sample) == CALIBRATION:
            trimmed = np.sort(self._sample)[:-2]
            self._unit, self._sample = fsum(trimmed) / len(trimmed), np.empty(0)
        return len(taken)

    def state(self) -> State:
        own = {"unit": self._unit, "sample": self._sample, "window": self._window}
        return {"tag": TAG, "seen": self._seen} | own

    def restore(self, state: State) -> None:
        self._seen, unit = as_count(of_tag(state, TAG)["seen"]), state["unit"]
        self._unit, self._sample = None if unit is None else float(unit), state["sample"].ravel()
        self._window[:] = state["window"].reshape(ADWIN_SIZE)
        if len(self._sample) >= CALIBRATION or not 0 <= self._window[0] <= self._seen:
            raise ValueError("the drift detector's counts are impossible")


def _scaled(errors: Floats, unit: float) -> Floats:
    with np.errstate(over="ignore"):
        return np.minimum(errors / unit, CEILING) if unit else np.where(errors > 0, CEILING, 0.0)
