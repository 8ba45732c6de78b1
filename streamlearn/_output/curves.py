"""The panels of `--nonlinear`: what each measurement does to the score."""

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

MOST_CURVES = 24
MOST_LINES = 7  # In a panel, one for each candidate, key and label. There are so many colours.
REACH = 3  # In deviations from the mean.
POINTS = 60
VAST = 1e150  # The arithmetic of an axis overflows beyond this.

Line = tuple[str, str, Floats, Floats]  # Its title, its colour and its points.
Curves = dict[Hashable, list[Line]]


def curves_of(candidates: Mapping[str, Validation]) -> Curves:
    """Return the lines for each measurement that has bends, those with most effect first."""
    curves: Curves = defaultdict(list)
    for title, colour, parts, fit in islice(_fits(candidates), MOST_LINES):
        explanation = Explanation(parts, fit)
        hinged = {
            bend.factors[0].feature: bend for bend in fit.basis_terms if len(bend.factors) == 1
        }
        for name, bend in hinged.items():
            habit, reach = parts.stats[name], REACH * bend.factors[0].deviation
            low, high = max(habit.low, habit.mean - reach), min(habit.high, habit.mean + reach)
            values = np.linspace(low, high, POINTS)
            effects = np.array(explanation.curve(name, values.tolist()))
            if np.abs([values, effects]).max() < VAST:
                curves[name].append((title, colour, values, effects))
    return dict(sorted(curves.items(), key=lambda each: -max(np.ptp(y) for *_, y in each[1])))


def _fits(
    candidates: Mapping[str, Validation],
) -> Iterator[tuple[str, str, FeatureGroups, Coefficients]]:
    count = 0
    for place, (name, validation) in enumerate(candidates.items()):
        learner, count = validation.learner, max(count, place)
        for key in learner.keys.index if learner.config.nonlinear else ():
            parts = FeatureGroups(learner.model_of(key))
            for fit in learner.fits(key):
                words = name * (len(candidates) > 1), key, fit.label[1] if fit.label else ""
                yield ", ".join(filter(None, words)), f"C{count}", parts, fit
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
    figure.suptitle("What each measurement adds, in an otherwise typical event", x=0.01, ha="left")
    if any(handles):
        figure.legend(handles.values(), handles, loc="outside lower center", ncols=4)
