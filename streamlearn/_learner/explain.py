"""Why a score is what it is: what each part of an event adds to the score of a typical event.

A *part* is a column, with all its categories, or a word, or a cross of those. The typical event has
each feature at its mean, so a category counts by how its weight differs from its column's usual.
"""

from collections import ChainMap, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from streamlearn._kernel.model import Model
from streamlearn._learner.coefficients import Coefficients

Term = tuple[Hashable, float, str]  # Its name, its value, and how to show it.


class FeatureStats(NamedTuple):
    """How a feature usually is."""

    mean: float = 0
    missing: float = 0  # What it counts as in an event that lacks it.
    low: float = 0
    high: float = 0


class FeatureGroups:
    """Those of one model, which must not learn meanwhile."""

    def __init__(self, model: Model) -> None:
        self.model, habits = model, model.solver.feature_stats()
        names = list(map(model.display_name, model.names))
        self.stats = {name: FeatureStats(*each) for name, each in zip(names, habits, strict=False)}
        self.typical = {name: habit.mean for name, habit in self.stats.items()}
        self.of = dict(zip(names, map(self.find, model.names), strict=True))

    def find(self, name: Hashable) -> str:
        return str(self.model.display_name(name, _column))


def _column(name: Hashable) -> Hashable:
    return name.partition("=")[0] if isinstance(name, str) else name


class Explanation:
    def __init__(self, parts: FeatureGroups, fit: Coefficients) -> None:
        self._parts, self._fit = parts, fit
        self._bends = [
            (bend, fit.weights[bend.name], bend.value(parts.typical)) for bend in fit.basis_terms
        ]
        self.typical = fit.intercept + sum(weight * usual for _, weight, usual in self._bends)
        self._lacking: dict[str, float] = defaultdict(float)  # The effect of being without a part.
        for name, habit in parts.stats.items():
            self.typical += fit.weights[name] * habit.mean
            self._lacking[parts.of[name]] += self._without(name) - fit.weights[name] * habit.mean

    def _without(self, name: Hashable) -> float:
        missing = self._parts.stats.get(name, FeatureStats()).missing
        return self._fit.weights.get(name, 0.0) * missing + self._fit.missing_effects.get(name, 0.0)

    @cached_property
    def _most_missed(self) -> list[str]:
        return sorted(self._lacking, key=lambda part: -abs(self._lacking[part]))

    def effects(self, terms: Sequence[Term], most: int | None = None) -> dict[str, float]:
        """Return the largest effects first. All of them and `typical` add up to the score."""
        parts, effects = self._parts, defaultdict[str, float](float)
        values: dict[Hashable, float] = {}
        shown: dict[str, str] = {}
        for own, value, text in terms:
            name, part = parts.model.display_name(own), parts.find(own)
            effects[part] += self._fit.weights.get(name, 0.0) * value
            effects[part] -= 0 if name in values else self._without(name)
            values[name] = values.get(name, 0.0) + value
            shown[part] = text if shown.get(part, text) == text else part
        for part in islice((part for part in self._most_missed if part not in shown), most):
            effects[part] = 0
        for part in effects:
            effects[part] += self._lacking.get(part, 0.0)
        for bend, weight, usual in self._bends:
            joint = bend.value(values) - usual
            for name in bend.features:  # Each takes what it would add with the other typical.
                others = {each: parts.typical[each] for each in bend.features if each != name}
                alone = bend.value(ChainMap(others, values)) - usual
                effects[parts.of[name]] += weight * alone
                joint -= alone
            if len(bend.features) > 1:
                part = " × ".join(parts.of[name] for name in bend.features)
                effects[part] += weight * joint
                shown[part] = part
        largest = sorted(filter(effects.get, effects), key=lambda part: (-abs(effects[part]), part))
        return {shown.get(part, f"no {part}"): effects[part] for part in largest[:most]}

    def curve(self, name: Hashable, values: Iterable[float]) -> list[float]:
        """Return the effect of each of these values of a feature, in an otherwise typical event."""
        typical = self._parts.typical
        own = [each for each in self._bends if name in each[0].features]
        others = {feature: typical[feature] for bend, _, _ in own for feature in bend.features}
        return [
            self._fit.weights[name] * (value - typical[name])
            + sum(w * (bend.value(others | {name: value}) - usual) for bend, w, usual in own)
            for value in values
        ]
