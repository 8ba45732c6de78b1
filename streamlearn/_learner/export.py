"""Describes a learner as plain data, from which any program can score. See docs/export.md."""

import math
import re
import sys
from collections.abc import Callable, Collection, Hashable, Sequence
from functools import partial
from typing import Any

from streamlearn._errors import SettingsError
from streamlearn._kernel.model import EXPOSURE, Model
from streamlearn._kernel.solver import Solver
from streamlearn._learner.coefficients import missing_effects_of
from streamlearn._learner.learner import Learner
from streamlearn._learner.tasks import Classification
from streamlearn._sources.cells.columns import FEATURE_ROLES, ColumnResolver, Role
from streamlearn._sources.cells.crosses import crosses_in
from streamlearn._sources.cells.missing import MISSING

FORMAT, VERSION = "streamlearn-export", 1
LARGEST = sys.float_info.max  # JSON has no infinity.
TIME_PART = re.compile(r"(.+)\.(hour|weekday|month)=(\d\d|[A-Z][a-z]{2})", re.S)

Json = dict[str, Any]


def describe(learner: Learner) -> Json:
    """The solvers must have been told already whether to give their long-run weights."""
    config, schema, labels = learner.config, learner.schema, learner.task.labels
    if config.horizon:
        raise SettingsError(
            "the weights of a model with --horizon apply only to the history that it keeps; "
            "use `streamlearn forecast`"
        )
    keys = learner.keys.names if learner.keyed else ()
    has_default = learner.pooled or not learner.keyed
    has_positive = isinstance(learner.task, Classification) and learner.task.has_positive_class
    types = _column_types(learner)
    names = learner.model.names  # The list is made anew each time, so the keys share one.
    return {
        "format": FORMAT,
        "version": VERSION,
        "link": link_of(learner),
        "target": schema.target,
        "exposure": next((name for name in types if _is_exposure(learner, name)), None),
        "columns": types,
        "other_columns": "unused" if schema.keep else "auto",
        "sparse": schema.sparse,
        "missing": sorted(MISSING),
        "extra_missing": sorted({mark.strip().casefold() for mark in schema.missing}),
        "time_format": list(schema.time_format),
        "crosses": crosses_in(config.cross),
        "hash": config.hash,
        "labels": {text: label for label, text in labels.state()} if labels else None,
        "positive": labels.texts[1] or None if labels and has_positive else None,
        "threshold": config.threshold,
        "by": list(schema.by),
        "model": _describe_default(learner) if has_default else None,
        "keys": {key: _describe_key(learner, key, names) for key in keys},
    }


def link_of(learner: Learner) -> str:
    if labels := learner.task.labels:
        if learner.config.model == "perceptron":
            return "step"
        return "logit" if len(labels.codes) <= 2 else "softmax"
    return "log" if learner.config.regression_loss().has_log_link else "identity"


def parse_name(name: str, columns: Collection[str]) -> tuple[str, str | None, str | None]:
    """Return a term's column, its part of a time and its category. A number has neither.

    >>> parse_name("at.hour=08", ["at"]), parse_name("a=b=c", ["a=b"]), parse_name("a=b", ["a=b"])
    (('at', 'hour', '08'), ('a=b', None, 'c'), ('a=b', None, None))
    """
    if name in columns or "=" not in name:
        return name, None, None
    splits = [(name[:i], name[i + 1 :]) for i, letter in enumerate(name) if letter == "="]
    known = [split for split in splits if split[0] in columns]
    if (time := TIME_PART.fullmatch(name)) and (time[1] in columns or not known):
        return time[1], time[2], time[3]
    column, category = known[-1] if known else splits[0]
    return column, None, category


def _column_types(learner: Learner) -> dict[str, str]:
    schema = learner.schema
    resolver = ColumnResolver(schema, learner.columns, (), lambda _: None)
    columns = {name.casefold(): name for name in learner.feature_columns()}
    named = [getattr(schema, role.value, None) or () for role in Role if role is not Role.CROSS]
    for names in [*named, schema.nominal]:
        for name in [names] if isinstance(names, str) else names:
            columns.setdefault(name.strip().casefold(), name.strip())
    roles = {name: resolver.of_field(name, ())[1] for name in [*learner.columns, *columns.values()]}
    used = {
        name for name in roles if roles[name] in FEATURE_ROLES and not _is_exposure(learner, name)
    }
    return {name: (roles[name].value or "auto") if name in used else "unused" for name in roles}


def _is_exposure(learner: Learner, column: str) -> bool:
    return column.casefold() == (learner.config.exposure or "").strip().casefold() != ""


def _describe_default(learner: Learner) -> Json:
    model, pool = learner.model_of(None if learner.keyed else ""), learner.pool
    if not pool:
        return _describe_model(learner, model, partial(_score, model.solver, model.names))
    offsets, names = pool.offsets(), model.names

    def score(class_index: int, sign: float) -> Json:
        """One key out of a pool may have two solvers, which clip each term in their own ways."""
        (_, share, _), *_ = parts = pool.parts()
        found = _sum_of(parts, names, class_index, sign)
        return found | {"intercept": found["intercept"] + sign * share * offsets[class_index]}

    return _describe_model(learner, model, score)


def _describe_key(learner: Learner, key: str, shared_names: list[Hashable]) -> Json:
    """A pooled key's scores are what it adds to its share of the default model's."""
    if not (pool := learner.pool):
        model = learner.model_of(key)
        return _describe_model(learner, model, partial(_score, model.solver, model.names))
    learner.model_of(None)
    usual = pool.offsets()
    model = learner.model_of(key)
    offsets, ((_, share, _), *own) = pool.offsets(), pool.parts()

    def score(class_index: int, sign: float) -> Json:
        found = _sum_of(own, shared_names, class_index, sign)
        offset = sign * share * (offsets[class_index] - usual[class_index])
        return found | {"intercept": found["intercept"] + offset}

    return _describe_model(learner, model, score) | {"events": pool.key_events, "shared": share}


def _sum_of(
    parts: list[tuple[Solver, float, Sequence[int]]],
    names: list[Hashable],
    class_index: int,
    sign: float,
) -> Json:
    total: Json = {"intercept": 0.0, "terms": [], "basis": []}
    for solver, share, slots in parts:
        score = _score(solver, [names[slot] for slot in slots], class_index, sign * share)
        for factor in (factor for item in score["basis"] for factor in item["factors"]):
            factor["term"] += len(total["terms"])
        total = {field: total[field] + score[field] for field in total}
    return total


def _describe_model(learner: Learner, model: Model, score: Callable[[int, float], Json]) -> Json:
    link, labels = link_of(learner), learner.task.labels
    described: Json = {"events": model.solver.events}
    if not labels:
        return described | {"scores": [score(0, 1)]}
    own = labels.subset(model.label_codes)
    seen = [text if code in own.codes.values() else None for code, text in enumerate(own.texts)]
    if link == "step":
        seen, scores = [text or None for text in own.texts], [score(0, 1)]
    elif link == "logit":  # A key may have met the two labels in the other order.
        is_reversed = labels.texts[1] == seen[0] or labels.texts[0] == seen[1]
        seen = seen[::-1] if is_reversed else seen
        scores = [score(0, -1 if is_reversed else 1)]
    elif model.solver.n_classes == 2:  # σ(z) is the softmax of 0 and z.
        scores = [{"intercept": 0.0, "terms": [], "basis": []}, score(0, 1)]
    else:
        scores = [score(k, 1) for k in range(model.solver.n_classes)]
    return described | {"labels": seen, "scores": scores}


def _score(solver: Solver, names: list[Hashable], class_index: int, factor: float) -> Json:
    weights, intercept = solver.coefficients(class_index)
    exposure = names.index(EXPOSURE) if EXPOSURE in names else len(names)  # It has no weight.
    terms: list[Json] = [
        {"name": _name(name), "weight": factor * weight}
        for name, weight in zip(names, weights, strict=True)
    ]
    for slot, effect in missing_effects_of(solver, weights, class_index).items():
        terms[slot]["if_missing"] = factor * effect
    for slot, (clip, unclipped) in solver.clip_bounds().items():
        terms[slot] |= {"clip": clip} | ({"unclipped": unclipped} if unclipped else {})
    for term, stats, std in zip(
        terms, solver.feature_stats(), solver.feature_stds() or (), strict=False
    ):
        term |= {"mean": stats[0], "std": std}
    basis = [
        {
            "weight": factor * weight,
            "factors": [
                {
                    "term": slot - (slot > exposure),
                    "at": at,
                    "sign": side,
                    "clip": (low, min(high, LARGEST)),
                }
                for slot, at, side, low, high, _ in factors
            ],
        }
        for weight, _, factors in solver.basis_terms(class_index)
    ]
    del terms[exposure : exposure + 1]
    return {"intercept": factor * intercept, "terms": terms, "basis": basis}


def _name(name: Hashable) -> object:
    if isinstance(name, tuple):
        return [_name(part) for part in name]
    if isinstance(name, str | int) or (isinstance(name, float) and math.isfinite(name)):
        return name
    raise SettingsError(f"the feature {name!r:.60} has a name that JSON cannot hold")
