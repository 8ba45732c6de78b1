"""Alarms when the error rises, by river's ADWIN."""

from collections.abc import Iterator
from math import fsum

import numpy as np

from streamlearn._arrays import Floats
from streamlearn._storage import State, as_count, of_tag

TAG = "drift/1"
WARM_UP = 100  # The first errors of a new model say nothing about the stream.
CALIBRATION = 50  # ADWIN's test depends on scale, so errors are put in units of this many.
CEILING = 10.0  # In those units. One spike is not a change.
HUGE = 1e300  # Larger errors count as this, so that their sum fits in a float.
# ADWIN's state is opaque, so a checkpoint holds its inputs. To bound them, it is rebuilt
# from the last KEPT whenever there are MOST.
KEPT, MOST = 5_000, 20_000


class DriftDetector:
    def __init__(self, classes: bool) -> None:
        self._classes = classes
        self._seen = 0
        self._begin([], 1.0 if classes else None)

    def _begin(self, errors: list[float], unit: float | None) -> None:
        from river.drift import ADWIN  # Takes a second to import.

        self._detector, self._errors, self._unit = ADWIN(), errors, unit
        if unit is not None:
            for error in errors:
                self._detector.update(self._scaled(error))

    def _scaled(self, error: float) -> float:
        return min(error / self._unit, CEILING) if self._unit else CEILING * (error > 0)

    def rises(self, errors: Floats) -> Iterator[int]:
        """Yield the index of each event at which the error is found to have risen."""
        for i, error in enumerate(np.fmin(errors, HUGE).tolist()):
            self._seen += 1
            if self._seen <= WARM_UP:
                continue
            self._errors.append(error)
            if self._unit is None:
                if len(self._errors) == CALIBRATION:
                    self._begin([], fsum(usual := sorted(self._errors)[:-2]) / len(usual))
                continue
            before = self._detector.estimation
            self._detector.update(self._scaled(error))
            if self._detector.drift_detected:
                if self._detector.estimation > before:
                    yield i
                self._begin([], 1.0 if self._classes else None)
            elif len(self._errors) == MOST:
                self._begin(self._errors[-KEPT:], self._unit)

    def state(self) -> State:
        return {
            "tag": TAG,
            "seen": self._seen,
            "errors": np.array(self._errors),
            "unit": self._unit,
        }

    def restore(self, state: State) -> None:
        self._seen = as_count(of_tag(state, TAG)["seen"])
        unit = state["unit"]
        self._begin(state["errors"].tolist(), None if unit is None else float(unit))
