"""The nonlinear terms of a model, in the input's units and by readable names."""

import math
from collections.abc import Hashable, Mapping

from streamlearn._startup import frozen_dataclass


@frozen_dataclass
class Factor:
    """`sign · (feature − at)`, clipped to `low` and `high`. It is 0 if the feature is missing."""

    feature: Hashable
    at: float
    sign: float
    low: float
    high: float
    deviation: float  # The feature's standard deviation.

    def value(self, values: Mapping[Hashable, float]) -> float:
        beyond = self.sign * (values.get(self.feature, self.at) - self.at)
        return min(max(beyond, self.low), self.high)

    def __str__(self) -> str:
        at = round(self.at, 2 - math.floor(math.log10(self.deviation))) + 0.0
        if self.sign < 0:
            return f"max(0, {at:.15g} − {self.feature})"
        difference = f"{self.feature} {'+' if at < 0 else '−'} {abs(at):.15g}"
        return f"max(0, {difference})" if self.low == 0 else f"({difference})"


@frozen_dataclass
class BasisTerm:
    """A hinge, which has one factor, or the product of two."""

    factors: tuple[Factor, ...]

    @property
    def name(self) -> str:
        return " × ".join(map(str, self.factors))

    @property
    def features(self) -> tuple[Hashable, ...]:
        return tuple(factor.feature for factor in self.factors)

    def value(self, values: Mapping[Hashable, float]) -> float:
        """`values` has the event's features, without the missing ones."""
        return math.prod(factor.value(values) for factor in self.factors)
