"""What a saved file holds."""

import math
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from streamlearn._evaluation.checkpoint import Checkpoint
from streamlearn._evaluation.report import Report
from streamlearn._learner.catalogue import foreign_settings
from streamlearn._learner.learner import Learner
from streamlearn._output.console import Console
from streamlearn._output.formatting import counted, format_number, format_table
from streamlearn._output.summary import heading, summary, warn_if_sorted
from streamlearn._running.options import FrozenOptions
from streamlearn._settings import flag
from streamlearn._sources.cells.columns import listing
from streamlearn._storage import files

SHOWN_WEIGHTS = 40
SHOWN_LABELS = 10


class LinearScore(NamedTuple):
    """One label's score, or the only one. The features are in order of importance."""

    label: str | None
    weights: dict[str, float]
    intercept: float
    importance: dict[str, float] | None  # The change in z for one standard deviation.
    if_missing: dict[str, float]  # What a gap adds to z, for the features where that is not 0.
    standard_errors: dict[str, float | None] | None
    intercept_standard_error: float | None
    factors: (
        dict[str, float] | None
    )  # Under a log link, what one unit multiplies the prediction by.


def inspect(path: Path, key: str | None, frozen: FrozenOptions, as_json: bool) -> None:
    with files.opened(path) as content:
        if has_run := "run" in content:
            validation = Checkpoint.resumed(content, path).validation
            learner, report = validation.learner, validation.report(final=True)
            del report["final"]
        else:
            learner = Learner.restored(content)
            report = Report(model=learner.config.model, solver=learner.solver_name)
    report["target"] = learner.schema.target
    settings = dict([*learner.config.changed(), *learner.schema.changed()])
    by_key = learner.keyed and key is None
    shown = learner if by_key else learner.for_key(key, path)
    frozen.apply(shown)
    frozen.apply(learner)
    shared = _scores(learner, None) if learner.pooled and learner.keyed else []
    scores = shared if by_key else _scores(shown)
    pooling = _pooling(shown) if shared and not by_key else None

    console = Console()
    warn_if_sorted(report, console)
    if as_json:
        found: dict[str, Any] = {"metrics": None, **report, "columns": learner.columns}
        found["settings"] = _all_settings(learner, settings)
        if pooling:
            found |= {"pooling": pooling, "shared": _as_json(shared)}
        if by_key:
            found["by_key"] = {
                name: _as_json(_scores(learner, name)) for name in learner.keys.index
            }
        console.json(found | (_as_json(scores) if scores else {"weights": None, "intercept": None}))
        return
    typed = [
        flag(name if each else f"no_{name}") if isinstance(each, bool) else f"{flag(name)} {each}"
        for name, value in settings.items()
        for each in (value if isinstance(value, tuple) else [value])
        if name not in ("model", "solver", "target")
    ]
    lines = [heading(report)]
    lines += [f"Settings: {' '.join(typed)}"] if typed else []
    lines += [f"Columns: {listing(learner.columns, 12)}"] if learner.columns else []
    lines += summary(report) if has_run else [f"{counted(learner.events, 'event')} learned."]
    if pooling:
        lines += ["", _pooling_line(str(key), pooling)]
    elif shared:
        lines += ["", "The shared model, which an unknown key gets:"]
    for k, score in enumerate(scores[:SHOWN_LABELS]):
        most = SHOWN_WEIGHTS // min(len(scores), SHOWN_LABELS)
        lines += ["", *_weight_table(score, most, shared[k] if pooling else None)]
    if len(scores) > SHOWN_LABELS:
        lines += ["", f"--json has all {len(scores):,} labels."]
    lines += ["", "Give --key to see a key's weights."] * by_key
    for line in lines:
        console.line(line)


def _all_settings(learner: Learner, changed: dict[str, Any]) -> dict[str, Any]:
    unused = {"model", *foreign_settings(learner.config.model)}
    settings: dict[str, Any] = {"l2": learner.config.l2} | changed
    if len(learner.schema.by) == 1:
        settings["by"] = learner.schema.by[0]
    return {name: value for name, value in settings.items() if name not in unused}


def _pooling(learner: Learner) -> dict[str, float]:
    """Describe the one key that a learner has out of a pool."""
    assert learner.pool
    _, shared_share, _ = learner.pool.parts()[0]
    return {"events": learner.pool.key_events, "own_share": 1 - shared_share}


def _pooling_line(key: str, pooling: dict[str, float]) -> str:
    share, learned = pooling["own_share"], counted(int(pooling["events"]), "event")
    if not share:
        return f"After {learned}, {key!r:.60} differs from the shared model only in its intercept."
    return f"After {learned}, {key!r:.60} takes {share:.1%} of its score from a model of its own."


def _scores(learner: Learner, key: str | None = "") -> list[LinearScore]:
    scores, model = [], learner.model_of(key)
    has_log_link = learner.config.regression_loss().has_log_link
    is_recent = learner.solver_spec.has_long_run and not model.solver.long_run
    for own in learner.coefficients(key):
        errors = None if is_recent else learner.standard_errors(own, key)
        weights, stds = own.weights, own.stds
        importance = {name: abs(w) * (stds[name] if stds else 1) for name, w in weights.items()}
        order = sorted(weights, key=lambda name: -importance[name])
        scores.append(
            LinearScore(
                own.label[1] if own.label else None,
                {str(name): weights[name] for name in order},
                own.intercept,
                {str(name): importance[name] for name in order} if stds else None,
                {str(name): effect for name, effect in own.missing_effects.items()},
                {str(name): errors.weights[name] for name in order} if errors else None,
                errors.intercept if errors else None,
                {str(name): _factor(weights[name]) for name in order} if has_log_link else None,
            )
        )
    return scores


def _factor(weight: float) -> float:
    return math.exp(min(weight, math.log(sys.float_info.max)))


def _as_json(scores: list[LinearScore]) -> dict[str, Any]:
    """With more than two labels, each field is an object by label."""
    fields = LinearScore._fields[1:]
    if scores[0].label is None:
        return {field: getattr(scores[0], field) for field in fields}
    return {field: {each.label: getattr(each, field) for each in scores} for field in fields}


def _weight_table(score: LinearScore, most: int, shared: LinearScore | None) -> list[str]:
    first = "feature" if score.label is None else f"for {score.label!r:.40}"
    names = list(score.weights)[:most]
    columns: list[tuple[str, Mapping[str, float | None] | None, float | None]] = [
        ("weight", score.weights, score.intercept),
        ("shared", shared.weights if shared else None, shared.intercept if shared else None),
        ("std. error", score.standard_errors, score.intercept_standard_error),
        ("factor", score.factors, _factor(score.intercept)),
        ("importance", score.importance, None),
        ("a gap adds", score.if_missing or None, None),
    ]
    rows = [[first], *([name[:50]] for name in names), ["(intercept)"]]
    for title, values, for_intercept in columns:
        if values is not None:
            show = format_number if title in ("std. error", "importance") else "{:.6g}".format
            numbers = [*map(values.get, names), for_intercept]
            cells = [title, *("" if number is None else show(number) for number in numbers)]
            rows = [[*row, cell] for row, cell in zip(rows, cells, strict=True)]
    more = len(score.weights) - most
    return format_table(rows) + ([f"--json lists {more:,} more."] if more > 0 else [])
