"""The panels of `--nonlinear`: the partial effect of each numeric feature on the score."""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping
from itertools import islice

import numpy as np
from matplotlib.figure import SubFigure

from streamlearn._arrays import Floats
from streamlearn._evaluation.validation import Validation
from streamlearn._learner.coefficients import Coefficients
from streamlearn._learner.explain import Explanation, FeatureGroups
from streamlearn._output.console import printable

MAX_CURVES = 24
MAX_LINES = 7  # In a panel, one for each candidate, key and label. Each needs its own colour.
REACH = 3  # In deviations from the mean.
POINTS = 60
MAX_DRAWABLE = 1e150  # The arithmetic of an axis overflows beyond this.

CurveLine = tuple[str, str, Floats, Floats]  # Its title, its colour and its points.
Curves = dict[Hashable, list[CurveLine]]


def curves_of(candidates: Mapping[str, Validation]) -> Curves:
    """Return the lines for each feature that has hinges, the largest effects first."""
    curves: Curves = defaultdict(list)
    for title, colour, groups, fit in islice(_fits(candidates), MAX_LINES):
        explanation = Explanation(groups, fit)
        hinged = {
            term.factors[0].feature: term for term in fit.basis_terms if len(term.factors) == 1
        }
        for name, term in hinged.items():
            stats, reach = groups.stats[name], REACH * term.factors[0].deviation
            low, high = max(stats.low, stats.mean - reach), min(stats.high, stats.mean + reach)
            values = np.linspace(low, high, POINTS)
            effects = np.array(explanation.curve(name, values.tolist()))
            if np.abs([values, effects]).max() < MAX_DRAWABLE:
                curves[name].append((title, colour, values, effects))
    return dict(sorted(curves.items(), key=lambda each: -max(np.ptp(y) for *_, y in each[1])))


def _fits(
    candidates: Mapping[str, Validation],
) -> Iterator[tuple[str, str, FeatureGroups, Coefficients]]:
    count = 0
    for index, (name, validation) in enumerate(candidates.items()):
        learner, count = validation.learner, max(count, index)
        for key in learner.keys.index if learner.config.nonlinear else ():
            groups = FeatureGroups(learner.model_of(key))
            for fit in learner.coefficients(key):
                words = name * (len(candidates) > 1), key, fit.label[1] if fit.label else ""
                yield ", ".join(filter(None, words)), f"C{count}", groups, fit
                count += 1


def draw_curves(figure: SubFigure, curves: Curves, across: int, unit: str) -> None:
    first, handles = None, {}
    for i, (name, lines) in enumerate(curves.items()):
        axes = figure.add_subplot(-(-len(curves) // across), across, i + 1, sharey=first)
        first = first or axes
        for title, colour, values, effects in lines:
            (handles[printable(title)],) = axes.plot(values, effects, colour, linewidth=1.5)
        axes.set(xlabel=printable(name)[:30], ylabel="" if i % across else unit)
        axes.tick_params(labelleft=not i % across)
        axes.locator_params(nbins=4)
        axes.grid(True)
    figure.suptitle(
        "What each numeric feature adds, in an otherwise typical event", x=0.01, ha="left"
    )
    if any(handles):
        figure.legend(handles.values(), handles, loc="outside lower center", ncols=4)
