"""Starts a new learner from given weights, and keeps those that its settings still produce."""

import json
import math
from collections.abc import Collection, Hashable
from functools import partial
from pathlib import Path
from typing import Any

from streamlearn._errors import CheckpointError, SettingsError
from streamlearn._kernel.initial_weight import InitialWeight
from streamlearn._kernel.model import Model
from streamlearn._kernel.pooling import Pooled
from streamlearn._learner.export import FORMAT, VERSION, Json, describe, link_of, parse_name
from streamlearn._learner.learner import Learner
from streamlearn._settings import as_hashable
from streamlearn._sources.cells.columns import ColumnResolver, Role
from streamlearn._sources.cells.crosses import crosses_in
from streamlearn._sources.cells.rule import looks_like_data
from streamlearn._startup import frozen_dataclass
from streamlearn._storage import document, files, interpreting

# A weight is trusted as if it came from the events that had its feature, within these limits. If
# some weights were dropped or their history is unknown, the others must be freer to move.
FEWEST_EVENTS, UNSURE_EVENTS, MOST_EVENTS = 10, 100, 1000
CLASSIFYING = {"logit", "softmax", "step"}


class InitialWeights:
    """The weights in a checkpoint, a saved model, a JSON export, or the JSON of `inspect`."""

    def __init__(self, path: Path, learner: Learner) -> None:
        self.path, self.learner, self.kept, self.dropped = path, learner, 0, 0
        self._is_sparse = False
        if learner.config.horizon:
            raise SettingsError("--init is not for forecasts, whose terms come from their history")
        if learner.solver_name == "exact":
            raise SettingsError(
                "the exact solver's weights depend on its events alone; drop --init"
            )
        with interpreting(path):
            self._export = export = _read(path)
            link, ours = export.get("link") or link_of(learner), link_of(learner)
            if link != ours and not {link, ours} <= CLASSIFYING:
                raise SettingsError(
                    f"the weights in {path} are for the {link} link, and this model has the "
                    f"{ours} link; see --model and --loss"
                )
            exposure = export.get("exposure", learner.config.exposure)
            if bool(exposure) != bool(learner.config.exposure):
                use = "with" if exposure else "without"
                raise SettingsError(f"the weights in {path} are for a run {use} --exposure")
            by = export.get("by", [])
            if [*map(str.casefold, by)] != [*map(str.casefold, learner.schema.by)]:
                held = "".join(f" --by {column}" for column in by) or " no --by"
                raise SettingsError(f"the weights in {path} are for a run with{held}")

    def apply(self, columns: Collection[str] = (), is_sparse: bool = False) -> str:
        """Set the weights, and say how many were kept.

        `columns` are the input's, if known, and `is_sparse` says that its format has none.
        """
        learner, export = self.learner, self._export
        self._is_sparse = is_sparse or learner.schema.sparse
        with interpreting(self.path):
            names = NameFilter(export, learner, columns)
            default, pool = export["model"], learner.pool
            if default and (pool or not learner.keyed):
                self._start(learner.model, _merged([(default, 1)]), names)
            for key, own in export["keys"].items() if learner.keyed else ():
                learner.keys.add(key)
                self._start_key(learner.model_of(key), own, names)
        learner.set_schema(learner.schema)
        return f"kept {self.kept:,} of the weights in {self.path}, and dropped {self.dropped:,}"

    def _start_key(self, model: Model, own: Json, names: "NameFilter") -> None:
        pool, share = self.learner.pool, own.get("shared", 0)
        if pool and share == 1:  # It differs from the shared model by its offsets alone.
            offsets = [score["intercept"] for score in own["scores"]]
            pool.start_offsets(_mixed(self._add_labels(model, own), offsets))
            return
        parts = [(own, 1.0), (self._export["model"], share)][: 2 if share else 1]
        self._start(model, _merged(parts), names, pool)

    def _start(
        self, model: Model, given: Json, names: "NameFilter", pool: Pooled | None = None
    ) -> None:
        """With a `pool`, start its selected key's own model."""
        scores, events = given["scores"], given.get("events")
        mixed = partial(_mixed, self._add_labels(model, given))
        kept: dict[Hashable, tuple[Json, bool, list[float], list[float]]] = {}
        intercepts = [score.get("intercept", 0) for score in scores]
        dropped = len(scores[-1].get("basis", ()))
        for slot, term in enumerate(scores[-1]["terms"]):
            own = [score["terms"][slot] if score["terms"] else {"weight": 0} for score in scores]
            weights = [each["weight"] for each in own]
            gaps = [each.get("if_missing", 0) for each in own]
            if found := names.renamed(as_hashable(term["name"])):
                is_numeric = any(gaps) or (found.is_numeric and not self._is_mostly_absent(term))
                kept[found.name] = term, is_numeric, mixed(weights), mixed(gaps)
            else:  # The intercept takes over what the term added on average.
                dropped += 1
                intercepts = [
                    b + w * term.get("mean", 0) for b, w in zip(intercepts, weights, strict=True)
                ]

        most = MOST_EVENTS if events and not dropped else UNSURE_EVENTS
        slots = model.slots_for(list(kept))
        initial = {name: _initial(*kept[name], events or most, most) for name in kept}
        intercept = mixed(intercepts), 0 if dropped else min(events or most, most)
        if pool:
            pool.start_key_from(dict(zip(slots, initial.values(), strict=True)), *intercept)
        else:
            model.solver.start_from(list(map(initial.get, model.names)), *intercept)
            self.learner.keys.features += len(kept)
        self.kept, self.dropped = self.kept + len(kept), self.dropped + dropped

    def _is_mostly_absent(self, term: Json) -> bool:
        """Whether a number whose absence adds nothing is a sparse feature, as a word's count is.

        Had `auto` centred it, its absence would stand for its mean. Other solvers show nothing.
        """
        return bool(term.get("mean")) if "clip" in term else self._is_sparse

    def _add_labels(self, model: Model, given: Json) -> list[list[tuple[int, float]]]:
        """Return, for each of the model's scores, the given scores in it with their factors."""
        labels, values = self.learner.task.labels, self._export.get("labels") or {}
        if not labels or "labels" not in given:
            return [[(k, 1) for k in range(len(given["scores"]))]]
        texts = {k: text for k, text in enumerate(given["labels"]) if text in values}
        codes = {k: labels.add(as_hashable(values[text]), text) for k, text in texts.items()}
        model.add_labels([code for code in codes.values() if code not in model.label_codes])
        own = labels.subset(model.label_codes)
        by_class = {own.codes[labels.names[code]]: k for k, code in codes.items()}
        if model.solver.n_classes > 2:
            return [[(by_class[k], 1)] if k in by_class else [] for k in range(len(own.codes))]
        sign = 1 if all(ours == theirs for ours, theirs in by_class.items()) else -1
        return [[(len(given["scores"]) - 1, sign)]]


def _mixed(mixing: list[list[tuple[int, float]]], numbers: list[float]) -> list[float]:
    if not all(map(math.isfinite, numbers)):
        raise ValueError("a weight is not finite")
    return [sum(factor * numbers[k] for k, factor in each) for each in mixing]


def _merged(parts: list[tuple[Json, float]]) -> Json:
    """Return the sum of some exported models, each times a factor, with one term for each name."""
    scores = []
    for k in range(len(parts[0][0]["scores"])):
        intercept, basis, terms = 0.0, [], dict[Hashable, Json]()
        for model, factor in parts:
            score = model["scores"][k]
            intercept += factor * score.get("intercept", 0)
            basis += score.get("basis", ())
            for term in score["terms"]:
                empty = term | {"weight": 0, "if_missing": 0}
                total = terms.setdefault(as_hashable(term["name"]), empty)
                total["weight"] += factor * term["weight"]
                total["if_missing"] += factor * term.get("if_missing", 0)
        scores.append({"intercept": intercept, "terms": list(terms.values()), "basis": basis})
    return parts[0][0] | {"scores": scores}


def _initial(
    term: Json,
    is_numeric: bool,
    weights: list[float],
    gaps: list[float],
    events: float,
    most: float,
) -> InitialWeight:
    mean, std = float(term.get("mean", 0)), float(term.get("std", 0))
    low, high = term.get("clip", (-math.inf, math.inf))
    if not (math.isfinite(mean + std) and std >= 0 and low <= high):
        raise ValueError("these are no statistics")
    if not is_numeric:
        events *= (mean / math.hypot(mean, std)) ** 2 if mean else 1  # The share that had it.
    elif weights[0] and abs(gaps[0] / weights[0] - mean) < std / 2:
        mean = gaps[0] / weights[0]  # A gap stands for this value, so it needs no term of its own.
    events = min(max(events, FEWEST_EVENTS), most)
    return InitialWeight(weights, gaps, events, is_numeric, mean, std, (low, high))


def _read(path: Path) -> Json:
    text = path.read_bytes()
    found = {} if document.ANY_OPENING.match(text) else json.loads(text)
    if found.get("format") == FORMAT:
        if found["version"] > VERSION:
            raise CheckpointError(f"{path} is a newer kind of export; upgrade streamlearn")
        return dict(found)
    if "weights" in found:
        return _from_plain_weights(found)
    with files.opened(path) as content:
        learner = Learner.restored(content)
    if learner.solver_spec.has_long_run:
        learner.use_long_run()
    return describe(learner)


def _from_plain_weights(found: dict[str, Any]) -> Json:
    gaps = found.get("if_missing", {})
    terms = [
        {"name": name, "weight": weight, "if_missing": gaps.get(name, 0)}
        for name, weight in found["weights"].items()
    ]
    return {"model": {"scores": [{"intercept": found.get("intercept", 0), "terms": terms}]}}


@frozen_dataclass
class KeptName:
    name: Hashable
    is_numeric: bool
    group: str = ""  # The casefolded name by which a cross would ask for it.


class NameFilter:
    """Says which of an export's terms a learner would still make."""

    def __init__(self, export: Json, learner: Learner, columns: Collection[str]) -> None:
        self._config, self._columns = learner.config, columns
        self._types, self._old_hash = export.get("columns", columns), export.get("hash")
        self._resolver = ColumnResolver(learner.schema, None, (), lambda _: None)
        self._parses = learner.schema.parse_strings
        self._crosses = [[*map(str.casefold, each)] for each in crosses_in(learner.config.cross)]

    def renamed(self, name: Hashable) -> KeptName | None:
        """Return None for a term that no longer applies. A cross may have its parts reordered."""
        match name:
            case ("#", _):
                return KeptName(name, False) if self._config.hash == self._old_hash else None
            case ("×", _, _):
                return None if self._config.hash else self._product(name)
        found = self._simple(name)
        return found if found and (found.is_numeric or not self._config.hash) else None

    def _product(self, name: Any) -> KeptName | None:
        _, left, right = name
        parts = [*left[1:], right] if isinstance(left, tuple) and left[0] == "×" else [left, right]
        factors = [found for part in parts if (found := self._simple(part))]
        for cross in self._crosses:
            if len(factors) == len(parts) and sorted(cross) == sorted(f.group for f in factors):
                name, *others = (
                    f.name for f in sorted(factors, key=lambda f: cross.index(f.group))
                )
                for other in others:
                    name = "×", name, other
                return KeptName(name, any(factor.is_numeric for factor in factors))
        return None

    def _simple(self, name: Hashable) -> KeptName | None:
        if isinstance(name, tuple) and name[:1] == (":",):
            column, part, category, roles = name[1], None, name[2], [Role.TEXT]
        else:
            column, part, category = parse_name(str(name), self._types)
            roles = [Role.FEATURE]
            if part:
                roles.append(Role.TIME)
            elif category is not None:
                is_code = self._parses and looks_like_data(category)
                roles = [Role.CATEGORICAL] if is_code else [Role.CATEGORICAL, Role.FEATURE]
        is_present = not self._columns or column in self._columns
        is_exposure = column.casefold() == (self._config.exposure or "").casefold()
        if is_exposure or not is_present or self._resolver.of_field(column, ())[1] not in roles:
            return None
        return KeptName(name, category is None, (f"{column}.{part}" if part else column).casefold())
