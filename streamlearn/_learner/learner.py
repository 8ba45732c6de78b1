"""The learner, which the command line, the estimators, the server and Spark all use."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Self

from streamlearn._errors import CheckpointError, SettingsError
from streamlearn._kernel.exact import Exact
from streamlearn._kernel.model import Baselines, DictAdapter, Model, PooledBaselines
from streamlearn._kernel.pooling import Pooled
from streamlearn._learner.catalogue import MODELS, TRANSFORMERS, choose_solver
from streamlearn._learner.coefficients import (
    Coefficients,
    StandardErrors,
    coefficients_of,
    standard_errors_of,
)
from streamlearn._learner.config import ModelConfig
from streamlearn._learner.keys import Keys, PooledKeys
from streamlearn._learner.tasks import Task
from streamlearn._settings import Overrides
from streamlearn._sources.cells.absent_columns import AbsentColumnWarner
from streamlearn._sources.cells.columns import ColumnResolver, listing
from streamlearn._sources.cells.dicts import DictReader, coded_columns
from streamlearn._sources.cells.schema import Schema
from streamlearn._storage import State, as_text, of_tag

TAG = "learner/2"


class Learner:
    """A schema, a task, and a model for each key: all that is saved as "the model".

    `adapter` takes dicts to `model`, and `blocks.process_block` takes blocks. With keys, `model`
    predicts for an unknown key. If they are pooled it is also every key's model, and otherwise it
    learns nothing. One key of a pool, taken out by `for_key`, is pooled but not keyed.
    """

    def __init__(
        self,
        config: ModelConfig,
        schema: Schema,
        columns: Sequence[str] = (),
        task: Task | None = None,
        pooled: bool | None = None,
    ) -> None:
        self.config, self.solver_name = config, choose_solver(config)
        self.model_spec = MODELS[config.model]
        self.solver_spec = self.model_spec.solvers[self.solver_name]
        self.task = task or self.model_spec.task(config)
        self.keyed = bool(schema.by)
        self.pooled = self._should_pool() if pooled is None else pooled
        self.is_consistent = True  # False if an error left some keys ahead of the others.
        self.has_replayed = False  # Whether several passes have made it count rows again.
        self.schema = schema
        self._transformers = tuple(each for make in TRANSFORMERS for each in make(config))
        self.adapter = DictAdapter()
        self._start_keys(self._new_model())
        if not (self.keyed or self.pooled):
            self.keys.add("", self.model)
        self.set_schema(schema, columns)
        if config.text or config.cross:
            self.adapter.expected_columns = AbsentColumnWarner(
                self.schema, partial(warnings.warn, stacklevel=5)
            )

    @classmethod
    def for_files(cls, config: ModelConfig, schema: Schema) -> Self:
        """Raw files come with no scaler in front, so the solver is auto unless a rate is given."""
        if config.solver is None and config.learning_rate is None:
            config = replace(config, solver="auto")
        if not schema.by and (config.pool is not None or config.max_keys):
            raise SettingsError("--pool, --no-pool and --max-keys need --by")
        return cls(config, replace(schema, parse_strings=True))

    def _should_pool(self) -> bool:
        can_pool = self.solver_spec.can_pool and not self.config.horizon
        if self.config.pool and not can_pool:
            raise SettingsError(
                "--pool is for linear and logistic regression with the auto solver, and not for "
                "forecasts"
            )
        return self.keyed and can_pool and self.config.pool is not False

    def _start_keys(self, model: Model) -> None:
        pool, self.model = model.keyed, model
        self.keys = PooledKeys(model, pool) if isinstance(pool, Pooled) else Keys(self._new_model)
        self.keys.set_limit(self.config.max_keys)

    def _new_model(self) -> Model:
        build, task = partial(self.solver_spec.build, self.config), self.task
        solver, pool = task.pooled(build) if self.pooled else (task.wrap(build, self.schema), None)
        model = Model(solver, self._transformers, task.assign_class, bool(self.config.exposure))
        model.keyed = pool
        return model

    def new_baselines(self) -> Baselines:
        baselines = self.task.baselines()
        return PooledBaselines(baselines) if self.pooled and self.keyed else baselines

    # The schema

    def set_schema(self, schema: Schema, columns: Sequence[str] | None = None) -> None:
        """Use a schema. `columns` has the feature columns' names as they were first spelled."""
        if len(schema.by) != len(by := self.schema.by):
            holds = f"keys of {listing(by)}" if by else "a single model"
            raise SettingsError(f"--by contradicts the saved file, which holds {holds}")
        if {*map(str.casefold, schema.by)} == {*map(str.casefold, by)}:
            schema = replace(schema, by=by)  # In another order, they would make other keys.
        columns = self.columns if columns is None else list(columns)
        schema = replace(schema, text=self.config.text, cross=self.config.cross)
        schema = replace(schema, exposure=self.config.exposure)
        schema = self.task.adjust_schema(schema)
        self.reader = DictReader(schema, columns)
        self.schema = schema
        self.columns: list[str] = columns
        self.adapter.attach(self.model, self.reader, self.task.labels)

    def adopt_columns(self, columns: ColumnResolver) -> None:
        """Keep what a reader has inferred: the default target, the columns and their types."""
        ours = self.schema.target, len(self.schema.nominal), len(self.columns)
        if (columns.target, len(columns.nominal), len(columns.known)) != ours:
            found = replace(self.schema, target=columns.target, nominal=(*sorted(columns.nominal),))
            self.set_schema(found, columns.known)
        if columns.sparse and self.model.transformers and not self.schema.sparse:
            self.set_schema(replace(self.schema, sparse=True))

    def switch_to_files(self, overrides: Overrides[Schema]) -> None:
        """Parse strings from now on, except in columns where the likes of `01234` are codes."""
        schema = overrides.apply(self.schema)
        if not schema.parse_strings:
            coded, verbatim = coded_columns(list(self.model.iter_names()), schema)
            categorical = (*schema.categorical, *coded)
            schema = replace(schema, categorical=categorical, verbatim=verbatim)
        self.set_schema(replace(schema, parse_strings=True))

    def feature_columns(self) -> list[str]:
        """If the model has never read a table, these are inferred from its features' names."""
        features = self.model.iter_names()
        names = (name.partition("=")[0] for name in features if isinstance(name, str))
        columns = (name for name in names if "." not in name)
        return self.columns or list(dict.fromkeys([*columns, *self.config.text]))

    def resume_with(self, overrides: Overrides[ModelConfig], origin: object) -> None:
        """Apply the settings that may change on resuming. The others must agree with ours.

        The solvers keep the settings that they were built with, and a `copy` has the new ones.
        """
        if overrides.values.get("pool") is False and self.pooled:
            raise SettingsError(
                f"--no-pool contradicts {origin}, whose keys are pooled; leave the option out, or "
                "use a new checkpoint"
            )
        saved = replace(self.config, solver=self.solver_name, pool=self.pooled)
        config = overrides.resume(saved, origin)
        try:
            choose_solver(config)
        except SettingsError as error:
            raise SettingsError(f"an option contradicts {origin}: {error}") from None
        self.config = replace(config, solver=self.config.solver, pool=self.config.pool)
        self.keys.set_limit(config.max_keys)
        self.task.reconfigure(self.config)

    # What was learned

    @property
    def events(self) -> int:
        return sum(model.solver.events for model in self.keys.distinct_models)

    @property
    def pool(self) -> Pooled | None:
        return self.keys.pool if isinstance(self.keys, PooledKeys) else None

    def model_of(self, key: str | None) -> Model:
        """None stands for an unknown key. A pooled model is that key's until it is next used."""
        index = -1 if key is None else self.keys.index.get(key, -1)
        if pool := self.pool:
            pool.key, pool.long_run = index, self.model.solver.long_run
        return self.model if index < 0 else self.keys.models[index]

    def coefficients(self, key: str | None = "") -> list[Coefficients]:
        """Return a key's one score or, with more than two labels, one for each."""
        with self.adapter:
            return coefficients_of(self.model_of(key), self.task.labels)

    def standard_errors(self, score: Coefficients, key: str | None = "") -> StandardErrors | None:
        """There are none after several passes, as the solvers count a row again in each."""
        with self.adapter:
            return None if self.has_replayed else standard_errors_of(self.model_of(key), score)

    def end_epoch(self) -> int:
        """Mark the end of a pass, and return how many updates that made."""
        with self.adapter:
            self.adapter.check_not_frozen()
            solvers = [model.solver for model in self.keys.distinct_models]
            before = sum(solver.updates for solver in solvers)
            for solver in solvers:
                solver.end_epoch()
            return sum(solver.updates for solver in solvers) - before

    def use_long_run(self) -> None:
        if not self.solver_spec.has_long_run:
            raise SettingsError(f"--long-run is for the auto solver, not {self.solver_name}")
        for model in self.keys.distinct_models:
            model.solver.long_run = True

    @contextmanager
    def using_long_run(self) -> Iterator[None]:
        """Lock the one model, and meanwhile let it predict from its long-run weights."""
        with self.adapter:
            solver = self.model.solver
            before, solver.long_run = solver.long_run, True
            try:
                yield
            finally:
                solver.long_run = before

    def freeze(self) -> None:
        """Refuse to learn from now on. A forecast continues its series, so it alone keeps the
        correction from the latest labels.
        """
        self.adapter.is_frozen = True
        self.model.solver.long_run = not self.model.timed

    @property
    def is_frozen(self) -> bool:
        return self.adapter.is_frozen

    def reconfigure(self, config: ModelConfig) -> None:
        """Keep what the one model has learned, and go on with other settings for its solver."""
        with self.adapter:
            self.config = config
            self.task.reconfigure(config)
            self.replace_model(self.model.state())

    def replace_model(self, state: State) -> None:
        model = self._new_model().restore(state)
        model.solver.long_run = self.model.solver.long_run
        lines = list(self.keys.lines()) if self.pooled else []
        self._start_keys(model)
        if lines:
            self.keys.restore_line(*lines[0])
        else:
            self.keys.add("", model)
        self.set_schema(self.schema)

    def merge(self, other: "Learner") -> None:
        self.adapter.check_not_frozen()
        other_model = other.copy().model
        ours, theirs = self.model.solver, other_model.solver
        if not (isinstance(ours, Exact) and isinstance(theirs, Exact)):
            raise SettingsError("only models with the exact solver, and no band, can be merged")
        for name, value in self.config.state().items():
            if name != "solver" and value != (other_value := getattr(other.config, name)):
                raise SettingsError(f"cannot merge models with {name} of {value} and {other_value}")
        with self.adapter:
            ours.merge(theirs, self.model.slots_for(other_model.names))
            self.has_replayed |= other.has_replayed

    # State

    def state(self) -> State:
        """The state shares memory with the models, so use it before they learn again."""
        own: State = {
            "tag": TAG,
            "settings": self.config.state(),
            "schema": self.schema.state(),
            "columns": self.columns,
            "labels": self.task.labels.state() if self.task.labels else [],
        }
        if self.task.keeps_positive_class:
            own["keeps_positive_class"] = True
        if self.has_replayed:
            own["has_replayed"] = True
        if self.pooled:
            own["pooled"] = True
        lines = self.keys.lines()
        keyed = {"keyed": lines if self.keyed else list(lines)} if self.keyed or self.pooled else {}
        return {"model": own | self.keys.usage_state() | self.model.state()} | keyed

    def copy(self, config: ModelConfig | None = None, schema: Schema | None = None) -> "Learner":
        """Return a learner that has learned the same, perhaps with other settings."""
        with self.adapter:
            config, schema = config or self.config, schema or self.schema
            copy = Learner(config, schema, self.columns, pooled=self.pooled)
            return copy._restore(self.state())

    @classmethod
    def restored(cls, content: State) -> Self:
        state = of_tag(content["model"], TAG)
        config, columns = ModelConfig.restored(state["settings"]), [*map(as_text, state["columns"])]
        try:
            schema = Schema.restored(state["schema"])
            learner = cls(config, schema, columns, pooled="pooled" in state)
        except SettingsError as error:  # The file is at fault, and not the user.
            raise ValueError(error) from None
        return learner._restore(content)

    def _restore(self, content: State) -> Self:
        self.has_replayed = "has_replayed" in content["model"]
        if self.task.labels:
            self.task.labels.restore(content["model"]["labels"])
            self.task.keeps_positive_class = "keeps_positive_class" in content["model"]
        if self.model.restore(content["model"]).solver.events:
            self.adapter.expected_columns = None
        for key, state in content["keyed"] if self.keyed or self.pooled else ():
            self.keys.restore_line(key, state)
        if not self.keyed and self.keys.names != [""]:
            raise ValueError("a single model has keys")
        self.keys.restore_usage(content["model"])
        return self

    def for_key(self, key: str | None, origin: object) -> "Learner":
        """Return a learner with one key's model alone. None stands for the only model."""
        if key is None and not self.keyed:
            return self
        if not self.keyed:
            raise CheckpointError(f"{origin} holds a single model, not one for each key")
        if key not in self.keys.index:
            examples = ", ".join(map(repr, list(self.keys.index)[:5]))
            raise CheckpointError(
                f"{origin} holds a model for each key; name one, such as {examples}"
            )
        model = self.model_of(key)
        state = model.state() | ({"has_replayed": True} if self.has_replayed else {})
        if self.task.labels:
            own = self.task.labels.subset(model.label_codes)
            state |= {"labels": own.state(), "label_codes": list(own.codes.values())}
        schema = replace(self.schema, by=(), drop=(*self.schema.drop, *self.schema.by))
        content: State = {"model": state}
        if self.pool:
            index = self.keys.index[key]
            content["keyed"] = [[[""], self.pool.state_of_keys(index, index + 1)]]
        config = replace(self.config, pool=None, max_keys=None)
        return Learner(config, schema, self.columns, pooled=self.pooled)._restore(content)
