"""`streamlearn inspect`."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from streamlearn import _storage
from streamlearn._cli import options as shared
from streamlearn._cli.options import FILE, flag, option
from streamlearn._evaluation import checkpoint
from streamlearn._evaluation.checkpoint import RunRecord
from streamlearn._models.saved import AnyModel, pick_model
from streamlearn._output.figures import counted, figure, table
from streamlearn._output.reports import heading, summary
from streamlearn._output.screen import Screen
from streamlearn._sources.cells.columns import listing
from streamlearn._sources.options import MEANING

SHOWN_WEIGHTS = 40


@click.command(short_help="Show a saved model's settings, metrics and weights.")
@click.argument("path", type=FILE, metavar="MODEL")
@option("--key", help="Show this key's model, from a run with --by.")
@shared.as_json
def inspect(path: Path, key: str | None, as_json: bool) -> None:
    """Show what a checkpoint or a saved model holds. Weights are in the input's units.

    \b
    Example:
      streamlearn inspect model.json
    """
    content = _storage.read(path)
    with _storage.interpreting(path):
        record = RunRecord.of(content)
        validation = checkpoint.resume(content, record.protocol)
    fleet = validation.fleet
    model = fleet.template if key is None else pick_model(content, key, path)
    found: dict[str, Any] = {"model": model._KIND, "solver": model._solver_name, "metrics": None}
    if "run" in content:
        found |= validation.report(final=True)
        del found["final"]
    found |= {"target": record.options.target, "columns": record.columns}
    settings = model._settings() | {name: asdict(record.options)[name] for name in MEANING}
    found["settings"] = {name: value for name, value in settings.items() if value not in (None, ())}
    if fleet.keyed and key is None:
        found["by_key"] = {name: _coefficients(fleet.models[i]) for name, i in fleet.index.items()}
        found |= {"weights": None, "intercept": None}
    else:
        found |= _coefficients(model)

    screen = Screen()
    if as_json:
        screen.json(found)
        return
    screen.line(heading(found))
    typed = [
        f"{flag(name)} {each}"
        for name, value in found["settings"].items()
        for each in (value if isinstance(value, tuple) else [value])
        if name not in ("solver", "target") and (name != "l2" or each)
    ]
    lines = [f"Settings: {' '.join(typed)}"] if typed else []
    lines += [f"Columns: {listing(record.columns, 12)}"] if record.columns else []
    lines += (
        summary(found)
        if "run" in content
        else [f"{counted(model._solver.events, 'event')} learned."]
    )
    lines += [
        "",
        *(["Give --key to see a key's weights."] if "by_key" in found else _weight_table(found)),
    ]
    for line in lines:
        screen.line(line)


def _coefficients(model: AnyModel) -> dict[str, Any]:
    """Return the weights, most important first: by the change in z for one standard deviation."""
    weights, spreads = model.weights, model._solver.spreads()
    importance = {name: abs(w) * (spreads[name] if spreads else 1) for name, w in weights.items()}
    order = sorted(weights, key=lambda name: -importance[name])
    return {
        "weights": {str(name): weights[name] for name in order},
        "intercept": model.intercept,
        "importance": {str(name): importance[name] for name in order} if spreads else None,
    }


def _weight_table(found: dict[str, Any]) -> list[str]:
    weights, importance = found["weights"], found["importance"]
    rows = [["feature", "weight", "importance" if importance else ""]]
    for name in list(weights)[:SHOWN_WEIGHTS]:
        rows.append(
            [name[:50], f"{weights[name]:.6g}", figure(importance[name]) if importance else ""]
        )
    rows.append(["(intercept)", f"{found['intercept']:.6g}", ""])
    more = len(weights) - SHOWN_WEIGHTS
    return table(rows) + ([f"--json lists {more:,} more."] if more > 0 else [])
