"""What a model has learned, by feature name and in the input's units."""

import math
from collections.abc import Hashable
from typing import NamedTuple

from streamlearn._kernel.model import Model
from streamlearn._kernel.solver import Solver
from streamlearn._learner.basis_terms import BasisTerm, Factor
from streamlearn._learner.labels import Labels
from streamlearn._startup import frozen_dataclass


@frozen_dataclass
class Coefficients:
    """One linear score."""

    weights: dict[Hashable, float]
    intercept: float
    stds: dict[Hashable, float] | None  # Each feature's standard deviation, if they are kept.
    label: tuple[Hashable, str] | None  # The label and its text, if each label has its own score.
    basis_terms: list[BasisTerm]  # `weights` and `stds` have these too, by their names.
    missing_effects: dict[Hashable, float]  # What a missing value adds to the score.
    class_index: int


def coefficients_of(model: Model, labels: Labels | None) -> list[Coefficients]:
    """Return the model's one score or, with more than two labels, one for each."""
    if model.solver.n_classes <= 2 or not labels:
        return [_for_class(model, 0, None)]
    seen = labels.subset(model.label_codes)
    return [_for_class(model, k, (label, seen.texts[k])) for label, k in seen.codes.items()]


def _for_class(model: Model, class_index: int, label: tuple[Hashable, str] | None) -> Coefficients:
    solver, names = model.solver, list(map(model.display_name, model.names))
    (weights, intercept), stds = solver.coefficients(class_index), solver.feature_stds()
    missing_effects = missing_effects_of(solver, weights, class_index)
    basis_terms, derived = [], []
    for weight, std, factors in solver.basis_terms(class_index):
        basis_terms.append(BasisTerm(tuple(Factor(names[slot], *rest) for slot, *rest in factors)))
        derived.append((basis_terms[-1].name, weight, std))
    if model.timed:
        lag_terms = model.timed.lag_terms(list(map(str, names)))
        derived += [(f"({name})", weight, std) for name, weight, std in lag_terms]
    for name, weight, std in derived:
        names.append(name)
        weights.append(weight)
        if stds is not None:
            stds.append(std)
    first = model.has_exposure  # Its slot has no weight.
    return Coefficients(
        dict(zip(names[first:], weights[first:], strict=True)),
        intercept,
        dict(zip(names[first:], stds[first:], strict=True)) if stds else None,
        label,
        basis_terms,
        {names[slot]: effect for slot, effect in missing_effects.items()},
        class_index,
    )


def missing_effects_of(solver: Solver, weights: list[float], class_index: int) -> dict[int, float]:
    """Return, by slot, what a missing value adds to the score, where that is not 0."""
    effects = solver.missing_effects(class_index)
    for slot, stats in enumerate(solver.feature_stats()):
        if imputed := stats[1] if len(stats) > 1 else 0:
            effects[slot] = effects.get(slot, 0.0) + weights[slot] * imputed
    return {slot: effect for slot, effect in effects.items() if effect}


class StandardErrors(NamedTuple):
    """Those of one score's long-run weights. None stands for one that is not known."""

    weights: dict[Hashable, float | None]
    intercept: float | None


def standard_errors_of(model: Model, score: Coefficients) -> StandardErrors | None:
    """Return None if the solver gives none. They may cost the cube of the number of features."""
    if not (found := model.solver.standard_errors(score.class_index)):
        return None
    *errors, intercept = (each if math.isfinite(each) else None for each in (*found[0], found[1]))
    known = dict(zip(map(model.display_name, model.names), errors, strict=True))
    return StandardErrors({name: known.get(name) for name in score.weights}, intercept)
