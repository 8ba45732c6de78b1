"""What a saved file holds."""

from pathlib import Path
from typing import Any

from streamlearn._evaluation.checkpoint import Checkpoint
from streamlearn._evaluation.report import Report
from streamlearn._learner.catalogue import foreign_settings
from streamlearn._learner.coefficients import Coefficients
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
    fits = [] if by_key else shown.coefficients()

    console = Console()
    warn_if_sorted(report, console)
    if as_json:
        found: dict[str, Any] = {"metrics": None, **report, "columns": learner.columns}
        found["settings"] = _all_settings(learner, settings)
        if by_key:
            found["by_key"] = {
                name: _of_each_fit(learner.coefficients(name)) for name in learner.keys.index
            }
        console.json(found | (_of_each_fit(fits) if fits else {"weights": None, "intercept": None}))
        return
    typed = [
        flag(name) if each is True else f"{flag(name)} {each}"
        for name, value in settings.items()
        for each in (value if isinstance(value, tuple) else [value])
        if name not in ("model", "solver", "target")
    ]
    lines = [heading(report)]
    lines += [f"Settings: {' '.join(typed)}"] if typed else []
    lines += [f"Columns: {listing(learner.columns, 12)}"] if learner.columns else []
    lines += summary(report) if has_run else [f"{counted(learner.events, 'event')} learned."]
    for fit in fits[:SHOWN_LABELS]:
        lines += ["", *_weight_table(fit, SHOWN_WEIGHTS // min(len(fits), SHOWN_LABELS))]
    if len(fits) > SHOWN_LABELS:
        lines += ["", f"--json has all {len(fits):,} labels."]
    lines += ["", "Give --key to see a key's weights."] * by_key
    for line in lines:
        console.line(line)


def _all_settings(learner: Learner, changed: dict[str, Any]) -> dict[str, Any]:
    unused = {"model", *foreign_settings(learner.config.model)}
    settings: dict[str, Any] = {"l2": learner.config.l2} | changed
    return {name: value for name, value in settings.items() if name not in unused}


def _of_each_fit(fits: list[Coefficients]) -> dict[str, Any]:
    """With more than two labels, each field is an object by label."""
    by_label = {fit.label[1]: _coefficients(fit) for fit in fits if fit.label}
    fields = ("weights", "intercept", "importance") if by_label else ()
    nested = {field: {label: own[field] for label, own in by_label.items()} for field in fields}
    return nested or _coefficients(fits[0])


def _coefficients(fit: Coefficients) -> dict[str, Any]:
    """Return the weights, most important first: by the change in z for one standard deviation."""
    weights, stds = fit.weights, fit.stds
    importance = {name: abs(w) * (stds[name] if stds else 1) for name, w in weights.items()}
    order = sorted(weights, key=lambda name: -importance[name])
    return {
        "weights": {str(name): weights[name] for name in order},
        "intercept": fit.intercept,
        "importance": {str(name): importance[name] for name in order} if stds else None,
    }


def _weight_table(fit: Coefficients, most: int) -> list[str]:
    found = _coefficients(fit)
    weights, importance = found["weights"], found["importance"]
    rows = [
        [
            f"for {fit.label[1]!r:.40}" if fit.label else "feature",
            "weight",
            "importance" if importance else "",
        ]
    ]
    for name in list(weights)[:most]:
        rows.append(
            [
                name[:50],
                f"{weights[name]:.6g}",
                format_number(importance[name]) if importance else "",
            ]
        )
    rows.append(["(intercept)", f"{fit.intercept:.6g}", ""])
    more = len(weights) - most
    return format_table(rows) + ([f"--json lists {more:,} more."] if more > 0 else [])
