"""Explains a score by what each part of an event adds to the score of a typical event.

A part is a group of features: a column with all its categories, a word, or a cross of those. The
typical event has each feature at its mean, so a category counts by how far its weight is from the
mean weight of its column.
"""

from collections import ChainMap, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from streamlearn._kernel.model import Model
from streamlearn._learner.coefficients import Coefficients

DescribedTerm = tuple[Hashable, float, str]  # Its name, its value, and how to show it.


class FeatureStats(NamedTuple):
    """A feature's usual values."""

    mean: float = 0
    missing: float = 0  # Its imputed value.
    low: float = 0
    high: float = 0


class FeatureGroups:
    """The part that each of a model's features belongs to. The model must not learn meanwhile."""

    def __init__(self, model: Model) -> None:
        self.model, all_stats = model, model.solver.feature_stats()
        names = list(map(model.display_name, raw_names := model.names))
        features = islice(zip(names, all_stats, strict=False), model.has_exposure, None)
        self.stats = {name: FeatureStats(*each) for name, each in features}
        self.typical = {name: stats.mean for name, stats in self.stats.items()}
        self.of = dict(zip(names, map(self.find, raw_names), strict=True))

    def find(self, name: Hashable) -> str:
        return str(self.model.display_name(name, _column))


def _column(name: Hashable) -> Hashable:
    return name.partition("=")[0] if isinstance(name, str) else name


class Explanation:
    def __init__(self, groups: FeatureGroups, coefficients: Coefficients) -> None:
        self._groups, self._coefficients = groups, coefficients
        self._basis_terms = [
            (term, coefficients.weights[term.name], term.value(groups.typical))
            for term in coefficients.basis_terms
        ]
        self.typical = coefficients.intercept + sum(
            weight * typical_value for _, weight, typical_value in self._basis_terms
        )
        self._absent_effects: dict[str, float] = defaultdict(float)
        for name, stats in groups.stats.items():
            self.typical += coefficients.weights[name] * stats.mean
            self._absent_effects[groups.of[name]] += (
                self._if_missing(name) - coefficients.weights[name] * stats.mean
            )

    def _if_missing(self, name: Hashable) -> float:
        return self._coefficients.missing_effects.get(name, 0.0)

    @cached_property
    def _by_absent_effect(self) -> list[str]:
        return sorted(self._absent_effects, key=lambda part: -abs(self._absent_effects[part]))

    def effects(self, terms: Sequence[DescribedTerm], most: int | None = None) -> dict[str, float]:
        """Return the largest effects first. All of them and `typical` add up to the score."""
        groups, effects = self._groups, defaultdict[str, float](float)
        values: dict[Hashable, float] = {}
        shown: dict[str, str] = {}
        for raw_name, value, text in terms:
            name, part = groups.model.display_name(raw_name), groups.find(raw_name)
            effects[part] += self._coefficients.weights.get(name, 0.0) * value
            effects[part] -= 0 if name in values else self._if_missing(name)
            values[name] = values.get(name, 0.0) + value
            shown[part] = text if shown.get(part, text) == text else part
        for part in islice((part for part in self._by_absent_effect if part not in shown), most):
            effects[part] = 0
        for part in effects:
            effects[part] += self._absent_effects.get(part, 0.0)
        for term, weight, typical_value in self._basis_terms:
            interaction = term.value(values) - typical_value
            for name in term.features:  # Each feature gets what it would add alone.
                others = {each: groups.typical[each] for each in term.features if each != name}
                alone = term.value(ChainMap(others, values)) - typical_value
                effects[groups.of[name]] += weight * alone
                interaction -= alone
            if len(term.features) > 1:
                part = " × ".join(groups.of[name] for name in term.features)
                effects[part] += weight * interaction
                shown[part] = part
        largest = sorted(filter(effects.get, effects), key=lambda part: (-abs(effects[part]), part))
        return {shown.get(part, f"no {part}"): effects[part] for part in largest[:most]}

    def curve(self, name: Hashable, values: Iterable[float]) -> list[float]:
        """Return the effect of each of these values of a feature, in an otherwise typical event."""
        typical = self._groups.typical
        terms = [each for each in self._basis_terms if name in each[0].features]
        others = {feature: typical[feature] for term, _, _ in terms for feature in term.features}
        return [
            self._coefficients.weights[name] * (value - typical[name])
            + sum(
                w * (term.value(others | {name: value}) - typical_value)
                for term, w, typical_value in terms
            )
            for value in values
        ]
