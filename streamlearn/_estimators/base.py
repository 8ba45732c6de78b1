"""What the river estimators share: parameters, weights, copies and saving."""

import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

from river import base

import streamlearn
from streamlearn._errors import SettingsError
from streamlearn._estimators.inspection import ReadOnlyDict, contribution_table
from streamlearn._estimators.parameters import OPTIONS, Parameter, shown
from streamlearn._learner.catalogue import choose_solver
from streamlearn._learner.coefficients import Coefficients, StandardErrors
from streamlearn._learner.config import ModelConfig
from streamlearn._learner.explain import Explanation, FeatureGroups
from streamlearn._learner.initial_weights import InitialWeights
from streamlearn._learner.learner import Learner
from streamlearn._sources.cells.schema import Schema
from streamlearn._storage import State, files, interpreting, pickles
from streamlearn._storage.upgrades import read_model_pickle

if TYPE_CHECKING:
    from streamlearn._estimators.mini_batch import MiniBatch

Event = Mapping[Any, Any]

CLASS_NAMES = {
    "linear": "LinearRegression",
    "perceptron": "Perceptron",
    "logistic": "LogisticRegression",
}
MUTABLE = {"learning_rate", "l2", "margin", "threshold"}


class Estimator(base.Estimator):
    _MODEL: ClassVar[str]
    _learner: Learner
    init: str | os.PathLike[str] | None = None  # It is not saved, as its weights are.

    learning_rate = Parameter[float | None]()
    solver = Parameter[str | None]()
    text = Parameter[list[str] | None]()
    cross = Parameter[list[str] | None]()
    hash = Parameter[int | None]()
    drop = Parameter[list[str] | None]()
    keep = Parameter[list[str] | None]()
    categorical = Parameter[list[str] | None]()
    missing = Parameter[list[str] | None]()
    time = Parameter[list[str] | None]()
    time_format = Parameter[list[str] | None]()
    sparse = Parameter[bool]()
    parse_strings = Parameter[bool]()

    def _configure(self, arguments: Mapping[str, Any]) -> None:
        """Make the learner from the constructor's `locals()`."""
        values = {
            name: OPTIONS[name].coerced(value) if OPTIONS[name].spec.keyword else value
            for name, value in arguments.items()
            if name in OPTIONS
        }
        self._learner = Learner(ModelConfig.of(values | {"model": self._MODEL}), Schema.of(values))
        if (path := arguments.get("init")) is not None:
            self.init = path
            InitialWeights(Path(path), self._learner).apply()

    def end_epoch(self) -> None:
        """Mark the end of a pass: `batch` takes its step, and `minibatch` uses up a short batch."""
        self._learner.end_epoch()

    def _mini_batch(self, rows: Any) -> "MiniBatch":
        from streamlearn._estimators.mini_batch import MiniBatch  # narwhals is slow to import.

        return MiniBatch(rows, self._learner)

    # What was learned

    @property
    def weights(self) -> dict[Any, Any]:
        """The weight of each feature, in the input's own units. It is read-only."""
        return self._by_label(lambda each: ReadOnlyDict(each.weights))  # type: ignore[no-any-return]

    @property
    def intercept(self) -> Any:
        """The `b` in `z = w·x + b`."""
        return self._by_label(lambda each: each.intercept)

    @property
    def standard_errors(self) -> dict[Any, Any] | None:
        """That of each weight of `exact`, or of `frozen().weights` with `auto`. Otherwise None."""
        return self._standard_errors(lambda each: ReadOnlyDict(each.weights))  # type: ignore[no-any-return]

    @property
    def intercept_standard_error(self) -> Any:
        """As `standard_errors`, for the intercept."""
        return self._standard_errors(lambda each: each.intercept)

    def _standard_errors(self, get: Callable[[StandardErrors], Any]) -> Any:
        def of_score(score: Coefficients) -> Any:
            errors = self._learner.standard_errors(score)
            return errors and get(errors)

        return self._by_label(of_score)

    def _by_label(self, get: Callable[[Coefficients], Any]) -> Any:
        scores = self._learner.coefficients()
        by_label = ReadOnlyDict({each.label[0]: get(each) for each in scores if each.label})
        return by_label or get(scores[0])

    def _coefficients_for(self, x: Event) -> Coefficients:
        return self._learner.coefficients()[0]

    def debug_one(self, x: Event) -> str:
        """Return a table of what each feature adds to the score."""
        return contribution_table(self._learner, self._coefficients_for(x), x)

    def explain_one(self, x: Event) -> dict[str, float]:
        """Return how far each part of an event moves the score from a typical event's."""
        learner = self._learner
        with learner.adapter:
            explanation = Explanation(FeatureGroups(learner.model), self._coefficients_for(x))
            return explanation.effects(learner.adapter.describe_one(x))

    # Copies

    def frozen(self) -> Self:
        """Return a copy that predicts as `streamlearn predict` does, and refuses to learn.

        Use it to score rows that do not continue the stream, such as held-out ones. With `auto` it
        has the long-run weights alone, without the correction from the latest labels.
        """
        return self._from_learner(self._learner.copy(), frozen=True)

    def clone(
        self, new_params: dict[str, Any] | None = None, include_attributes: bool = False
    ) -> Self:
        """Return a model with the same settings, and with `include_attributes` the same state."""
        clone, ours = super().clone(new_params), self._learner
        keywords = [option.name for option in Schema.declared() if option.spec.keyword]
        changes = {name: getattr(clone._learner.schema, name) for name in keywords}
        schema = replace(ours.schema, **changes)
        if not include_attributes:
            clone._learner.set_schema(schema, ours.columns)
            return clone
        clone._learner = ours.copy(clone._learner.config, schema)
        if ours.is_frozen:
            clone._learner.freeze()
        return clone

    def __deepcopy__(self, _memo: object) -> Self:
        return self._from_learner(self._learner.copy(), self._learner.is_frozen)

    @classmethod
    def _from_learner(cls, learner: Learner, frozen: bool = False) -> Self:
        estimator = cls.__new__(cls)
        estimator._learner = learner
        if frozen:
            learner.freeze()
        return estimator

    # Saving

    def _state(self) -> State:
        return self._learner.state() | ({"frozen": True} if self._learner.is_frozen else {})

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model for `streamlearn.load`, atomically, and never over a foreign file."""
        target = Path(path)
        if target.exists() and target.stat().st_size:
            with files.opened(target):
                pass
        with self._learner.adapter:
            files.write(target, self._state())

    def __getstate__(self) -> bytes:
        with self._learner.adapter:
            return pickles.dumps(self._state())

    def __setstate__(self, stored: object) -> None:
        with interpreting(origin := "the pickled model"):
            learner = Learner.restored(content := read_model_pickle(stored, origin))
            if learner.config.model != self._MODEL:
                raise ValueError(f"it is a {learner.config.model} model")
            if content.get("frozen"):
                learner.freeze()
            self._learner = learner

    # Parameters

    def __repr__(self) -> str:
        """Leave out the many keyword-only parameters that are at their defaults."""
        unset = [
            name
            for name, option in OPTIONS.items()
            if option.spec.keyword and getattr(self, name, None) == shown(name, option.default)
        ]
        unset += ["init"] * (self.init is None)
        lines = super().__repr__().split("\n")
        return "\n".join(line for line in lines if line.strip().partition("=")[0] not in unset)

    @property
    def _mutable_attributes(self) -> set[str]:
        return MUTABLE & {*self._learner.solver_spec.takes, *self._learner.model_spec.takes}

    def _change(self, name: str, value: Any) -> None:
        learner = self._learner
        if name not in self._mutable_attributes:
            raise SettingsError(f"{name} cannot change under the {learner.solver_name} solver")
        config = replace(learner.config, **{name: value})
        if choose_solver(config) != learner.solver_name:
            config = replace(config, solver=learner.solver_name)
        learner.reconfigure(config)


def learner_of(estimator: Estimator) -> Learner:
    return estimator._learner


def estimator_for(learner: Learner, frozen: bool = False) -> Any:
    name = "Forecaster" if learner.model.timed else CLASS_NAMES[learner.config.model]
    return getattr(streamlearn, name)._from_learner(learner, frozen)


def load(path: str | os.PathLike[str], key: str | None = None) -> Any:
    """Open what `save` or `--checkpoint` wrote. `key` picks a model from a run with `--by`."""
    with files.opened(Path(path)) as content:
        learner = Learner.restored(content).for_key(None if key is None else str(key), path)
    return estimator_for(learner, bool(content.get("frozen")))
