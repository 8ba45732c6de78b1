"""How `auto` turns raw features into terms without units, in plain numpy. See reference_auto.py."""

from dataclasses import dataclass

import numpy as np

OUTLIER, SURPRISING, WINDOW = 30, 5, 8  # Two numbers of deviations, and one of events.
INTERCEPT, NUMERIC, SPARSE = range(3)  # The kinds of term.


@dataclass
class LargestOutlier:
    """The largest recent outlier. The first of its size is not learned, and later ones are."""

    memory: int
    size: float = 0
    time: int = 0

    def is_new(self, size, now):
        previous = self.size if now - self.time < self.memory else 0
        if 4 * size >= previous:
            self.size, self.time = max(size, previous), now
        return size > 4 * previous


class Feature:
    """It starts as sparse, and becomes numeric if it varies and is common or far from 0."""

    def __init__(self, term, value, event):
        self.term, self.indicator, self.kind, self.largest_outlier = (
            term,
            0,
            SPARSE,
            LargestOutlier(200),
        )
        self.count, self.first_event, self.numeric_since = 0, event, np.inf
        self.centre, self.scale = 0, abs(value) or 1e-280
        self.n, self.mean, self.variance, self.low, self.high = 0, value, 0, value, value

    def clip(self, value):
        reach = 4 * self.scale
        return np.clip(
            value, min(self.low, self.centre - reach), max(self.high, self.centre + reach)
        )


class Standardized:
    """A subclass has the weights, and so `add_term`, `reset` and `change_variables`."""

    def __init__(self):
        self.features, self.kinds, self.events = {}, [INTERCEPT], 0

    def terms(self, row, may_extrapolate=False):
        x = np.eye(len(self.kinds))[0]
        for name in row.keys() & self.features.keys():
            feature, value = self.features[name], row[name]
            is_near = abs(value - feature.centre) < 1000 * feature.scale
            if not (may_extrapolate and is_near and self.is_well_known(feature)):
                value = feature.clip(value)
            x[feature.term], x[feature.indicator] = (value - feature.centre) / feature.scale, 1
        return x

    def observe(self, name, value):
        """Update a feature's statistics. Return False if the value is a new outlier."""
        if name not in self.features:
            self.features[name] = Feature(self.add_term(), value, self.events)
        own = self.features[name]
        own.count += 1
        is_common = own.count >= WINDOW and own.count > 0.3 * (self.events + 1 - own.first_event)
        is_bunched = 0 < np.sqrt(own.variance) < 0.15 * abs(own.mean) > 0.15 * 0.7 * own.scale
        is_common |= own.count == self.events or (is_bunched and own.count > 2 * WINDOW)
        if own.kind == SPARSE and value != own.mean and is_common:
            own.indicator = self.add_term() if own.count < self.events else 0
            self.change_variables(own.term, own.indicator, own.mean / own.scale, 1)
            own.kind = self.kinds[own.term] = NUMERIC
            own.centre = own.low = own.high = own.mean
            own.scale, own.variance, own.numeric_since = abs(value - own.mean), 0, own.count
            self.reset(own.term)
        if own.kind == NUMERIC and own.count < self.events and not own.indicator:
            own.indicator = self.add_term()
            self.change_variables(own.indicator, 0, -(own.count - 1) / (self.events - 1), 1)
        distance, is_warmed_up = (
            abs(value - own.centre),
            own.count - own.numeric_since >= WINDOW - 1,
        )
        is_far = (
            is_warmed_up and distance > OUTLIER * own.scale and not own.low <= value <= own.high
        )
        if is_far and own.largest_outlier.is_new(distance, own.count):
            return False
        own.n, own.low, own.high = own.n + 1, min(own.low, value), max(own.high, value)
        deviation = value - own.mean
        own.mean += deviation / own.n
        own.variance = (1 - 1 / own.n) * (own.variance + deviation**2 / own.n)
        if own.kind == SPARSE:
            self.restandardize(own, 0, max(abs(value), own.scale))
        else:
            self.restandardize(own, own.mean, max(np.sqrt(own.variance), (own.high - own.low) / 10))
        return True

    def restandardize(self, own, centre, scale):
        shift, factor = (centre - own.centre) / own.scale, scale / own.scale
        if abs(shift) <= 0.25 and 0.8 <= factor <= 1.25:
            return
        own.centre, own.scale = centre, scale
        if factor >= 100:
            self.reset(own.term)
        else:
            self.change_variables(own.term, own.indicator, shift, factor)
