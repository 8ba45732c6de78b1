"""What the estimators show of a model: read-only weights, and the table of `debug_one`."""

import math
from collections.abc import Mapping
from typing import Any, NoReturn

from streamlearn._learner.coefficients import Coefficients
from streamlearn._learner.learner import Learner


class ReadOnlyDict(dict[Any, Any]):
    """Weights are computed on request, so a change to them could not reach the model.

    It is a real dict, so that it prints, compares and converts to JSON as one. Copies are plain.
    """

    def _refuse(self, *args: object, **kwargs: object) -> NoReturn:
        raise TypeError("a model's weights are read-only; dict(...) gives a copy that can change")

    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


def contribution_table(learner: Learner, coefficients: Coefficients, x: Mapping[Any, Any]) -> str:
    score, display_name = learner.adapter.score_one(x), learner.model.display_name
    described = learner.adapter.describe_one(x)
    terms = [(display_name(name), value, text) for name, value, text in described]
    values = {name: value for name, value, _ in terms}
    for term in coefficients.basis_terms:
        if value := term.value(values):
            terms.append((term.name, value, term.name))
    rows = [(text, value, coefficients.weights.get(name, 0.0)) for name, value, text in terms]
    rows.append(("intercept", 1.0, coefficients.intercept))
    rows.sort(key=lambda row: -abs(row[1] * row[2]))
    total = math.fsum(value * weight for _, value, weight in rows)
    totals = {"score": score}
    if learner.config.exposure or learner.task.loss.has_log_link:
        if exposure := learner.config.exposure:
            x = {name: 1 if str(name).casefold() == exposure.casefold() else x[name] for name in x}
        totals = {"score": learner.task.link(learner.adapter.score_one(x)), "prediction": score}
    rest = totals["score"] - total
    if abs(rest) > 1e-9 * abs(rows[0][1] * rows[0][2]):
        rows.append(("missing or clipped", 1.0, rest))
    width = max(map(len, [*totals, *(name for name, _, _ in rows)]))
    lines = [f"for the label {coefficients.label[0]!r}"] if coefficients.label else []
    lines += [f"{'feature':{width}} {'value':>12} {'weight':>12} {'adds':>12}"]
    lines += [f"{name:{width}} {v:12.6g} {w:12.6g} {v * w:12.6g}" for name, v, w in rows]
    return "\n".join([*lines, *(f"{name:{width}} {v:38.6g}" for name, v in totals.items())])
