"""What the estimators share: settings, weights, and state."""

import inspect
import math
import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

from river import base

from streamlearn._errors import SettingsError
from streamlearn._learner.catalogue import choose_solver, foreign_settings
from streamlearn._learner.coefficients import Coefficients
from streamlearn._learner.config import ModelConfig
from streamlearn._learner.explain import Explanation, FeatureGroups
from streamlearn._learner.learner import Learner
from streamlearn._settings import Option
from streamlearn._sources.cells.schema import Schema
from streamlearn._storage import files, interpreting, pickles
from streamlearn._storage.upgrades import read_model_pickle

if TYPE_CHECKING:
    from streamlearn._estimators.many import Many

Event = Mapping[Any, Any]

KEYWORDS = {
    each.name: each for each in (*ModelConfig.declared(), *Schema.declared()) if each.how.keyword
}
ESTIMATORS: dict[str, type["Estimator"]] = {}  # By model. Each registers itself.


def _shown(keyword: Option, value: Any) -> Any:
    """river's `clone` mistakes a tuple for a class and its arguments, so give a list."""
    return list(value) or None if keyword.many else value


class Estimator(base.Estimator):
    _MODEL: ClassVar[str]
    _SETTINGS: ClassVar[set[str]]
    _learner: Learner

    def __init_subclass__(cls) -> None:
        """river finds a model's settings in its signature, so spell `**options` out there."""
        if "_MODEL" in vars(cls):
            *own, _ = inspect.signature(cls.__init__).parameters.values()
            keywords = [
                inspect.Parameter(
                    name, inspect.Parameter.KEYWORD_ONLY, default=_shown(each, each.default)
                )
                for name, each in KEYWORDS.items()
                if name not in foreign_settings(cls._MODEL)
            ]
            vars(cls.__init__)["__signature__"] = inspect.Signature([*own, *keywords])
            cls._SETTINGS = {parameter.name for parameter in (*own[1:], *keywords)}
            for name in cls._SETTINGS - vars(cls).keys():
                get, change = partial(cls._setting, name=name), partial(cls._change, name=name)
                setattr(cls, name, property(get, change))
            ESTIMATORS.setdefault(cls._MODEL, cls)

    def _configure(self, options: Mapping[str, Any], **settings: Any) -> None:
        for name in options.keys() - self._SETTINGS:
            raise TypeError(f"{type(self).__name__}() got an unexpected keyword argument {name!r}")
        given = {name: KEYWORDS[name].coerced(value) for name, value in options.items()}
        given |= settings | {"model": self._MODEL}
        self._learner = Learner(ModelConfig.of(given), Schema.of(given))

    @property
    def weights(self) -> dict[Any, Any]:
        """The weight of each feature, in the input's own units."""
        return dict(self._of_each_fit(lambda fit: fit.weights))

    @property
    def intercept(self) -> Any:
        """The `b` in `z = w·x + b`."""
        return self._of_each_fit(lambda fit: fit.intercept)

    def _of_each_fit(self, part: Callable[[Coefficients], Any]) -> Any:
        fits = self._learner.fits()
        return {fit.label[0]: part(fit) for fit in fits if fit.label} or part(fits[0])

    def _fit_for(self, x: Event) -> Coefficients:
        return self._learner.fits()[0]

    def end_epoch(self) -> None:
        """Mark the end of a pass: `batch` takes its step, and `minibatch` uses up a short batch."""
        self._learner.end_epoch()

    def debug_one(self, x: Event) -> str:
        """Return a table of what each feature adds to the score."""
        learner = self._learner
        fit, score = self._fit_for(x), learner.adapter.score_one(x)
        speak = learner.model.display_name
        own = [(speak(name), value, text) for name, value, text in learner.adapter.describe_one(x)]
        values = {name: value for name, value, _ in own}
        own += [
            (bend.name, value, bend.name)
            for bend in fit.basis_terms
            if (value := bend.value(values))
        ]
        terms = [(text, value, fit.weights.get(name, 0.0)) for name, value, text in own]
        terms.append(("intercept", 1.0, fit.intercept))
        terms.sort(key=lambda term: -abs(term[1] * term[2]))
        rest = score - math.fsum(value * weight for _, value, weight in terms)
        if abs(rest) > 1e-9 * abs(terms[0][1] * terms[0][2]):
            terms.append(("missing or clipped", 1.0, rest))
        width = max(len(name) for name, _, _ in terms)
        lines = [f"for the label {fit.label[0]!r}"] if fit.label else []
        lines += [f"{'feature':{width}} {'value':>12} {'weight':>12} {'adds':>12}"]
        lines += [f"{name:{width}} {v:12.6g} {w:12.6g} {v * w:12.6g}" for name, v, w in terms]
        return "\n".join([*lines, f"{'score':{width}} {score:38.6g}"])

    def explain_one(self, x: Event) -> dict[str, float]:
        """Return how far each part of an event moves the score from a typical event's."""
        learner = self._learner
        with learner.adapter:
            explanation = Explanation(FeatureGroups(learner.model), self._fit_for(x))
            return explanation.effects(learner.adapter.describe_one(x))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model for `streamlearn.load`, atomically, and never over a foreign file."""
        target = Path(path)
        if target.exists() and target.stat().st_size:
            with files.opened(target):
                pass
        with self._learner.adapter:
            files.write(target, self._learner.state())

    def _many(self, rows: Any) -> "Many":
        from streamlearn._estimators.many import Many  # narwhals is slow to import.

        return Many(rows, self._learner)

    # Copies

    def __getstate__(self) -> bytes:
        with self._learner.adapter:
            return pickles.dumps(self._learner.state())

    def __setstate__(self, stored: object) -> None:
        with interpreting(origin := "the pickled model"):
            learner = Learner.restored(read_model_pickle(stored, origin))
            if learner.config.model != self._MODEL:
                raise ValueError(f"it is a {learner.config.model} model")
            self._learner = learner

    def __deepcopy__(self, _memo: object) -> Self:
        return self._around(self._learner.copy())

    @classmethod
    def _around(cls, learner: Learner) -> Self:
        estimator = cls.__new__(cls)
        estimator._learner = learner
        return estimator

    def clone(
        self, new_params: dict[str, Any] | None = None, include_attributes: bool = False
    ) -> Self:
        """Return a model with the same settings, and with `include_attributes` the same state."""
        twin, ours = super().clone(new_params), self._learner
        keywords = {name: getattr(twin._learner.schema, name, None) for name in KEYWORDS}
        schema = replace(ours.schema, **Schema.among(keywords))
        if include_attributes:
            twin._learner = ours.copy(twin._learner.config, schema)
        else:
            twin._learner.set_schema(schema, ours.columns)
        return twin

    # Settings, which the learner holds

    def __repr__(self) -> str:
        unset = [
            name
            for name, each in KEYWORDS.items()
            if getattr(self, name, None) == _shown(each, each.default)
        ]
        lines = super().__repr__().split("\n")
        return "\n".join(line for line in lines if line.strip().partition("=")[0] not in unset)

    @property
    def _mutable_attributes(self) -> set[str]:
        return {*self._learner.solver_spec.takes, *self._SETTINGS & {"threshold"}} - {"batch_size"}

    def _setting(self, name: str) -> Any:
        config = self._learner.config
        value = getattr(config if hasattr(config, name) else self._learner.schema, name)
        return _shown(KEYWORDS[name], value) if name in KEYWORDS else value

    def _change(self, value: Any, name: str) -> None:
        learner = self._learner
        if name not in self._mutable_attributes:
            raise SettingsError(f"{name} cannot change under the {learner.solver_name} solver")
        config = replace(learner.config, **{name: value})
        if choose_solver(config) != learner.solver_name:
            config = replace(config, solver=learner.solver_name)
        learner.reconfigure(config)


def learner_of(estimator: Estimator) -> Learner:
    return estimator._learner


def estimator_for(learner: Learner) -> Any:
    if learner.config.horizon:
        from streamlearn._estimators.forecaster import Forecaster  # river.time_series is slow.

        return Forecaster._around(learner)
    return ESTIMATORS[learner.config.model]._around(learner)


def load(path: str | os.PathLike[str], key: str | None = None) -> Any:
    """Open what `save` or `--checkpoint` wrote. `key` picks a model from a run with `--by`."""
    with files.opened(Path(path)) as content:
        learner = Learner.restored(content).for_key(None if key is None else str(key), path)
    return estimator_for(learner)
