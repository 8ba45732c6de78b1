"""The learner, which every door leads to."""

import warnings
from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import Self

from streamlearn import _memory
from streamlearn._errors import CheckpointError, SettingsError
from streamlearn._kernel.exact import Exact
from streamlearn._kernel.model import BatchLoop, DictAdapter, Model
from streamlearn._learner.catalogue import MODELS, TRANSFORMERS, choose_solver
from streamlearn._learner.coefficients import Coefficients, coefficients_of
from streamlearn._learner.config import ModelConfig
from streamlearn._learner.keys import Keys
from streamlearn._learner.tasks import Task
from streamlearn._settings import Overrides
from streamlearn._sources.cells.absent_columns import AbsentColumnWarner
from streamlearn._sources.cells.columns import ColumnResolver
from streamlearn._sources.cells.dicts import DictReader, coded_columns
from streamlearn._sources.cells.schema import Schema
from streamlearn._storage import State, as_text, of_tag

TAG = "learner/2"
COPY_COST = 4  # Copying this many features costs about as much as a dry run of one value.


class Learner:
    """What the columns mean, a task, and a model for each key.

    `adapter` takes dicts to `model`, and `blocks.replay` takes blocks. With keys, `model` learns
    nothing, and speaks for the keys that have no model.
    """

    def __init__(
        self,
        config: ModelConfig,
        schema: Schema,
        columns: Sequence[str] = (),
        task: Task | None = None,
    ) -> None:
        self.config, self.solver_name = config, choose_solver(config)
        self.model_spec = MODELS[config.model]
        self.solver_spec = self.model_spec.solvers[self.solver_name]
        self.task = task or self.model_spec.task(config)
        self.keyed = schema.by is not None
        self.is_consistent = True  # False once some keys have run ahead of another's error.
        self.schema = schema
        self._transformers = tuple(each for make in TRANSFORMERS for each in make(config))
        self.model, self.keys, self.adapter = self._new_model(), Keys(), DictAdapter()
        if not self.keyed:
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
        return cls(config, replace(schema, parse_strings=True))

    def _new_model(self) -> Model:
        solver = self.task.wrap(partial(self.solver_spec.build, self.config), self.schema)
        return Model(solver, self._transformers, self.task.numbering)

    # What the columns mean

    def set_schema(self, schema: Schema, columns: Sequence[str] | None = None) -> None:
        """Take up a meaning, and the features' columns as they were first spelled."""
        if (schema.by is not None) != self.keyed:
            raise SettingsError("--by contradicts the saved file, which holds a single model")
        columns = self.columns if columns is None else list(columns)
        schema = replace(schema, text=self.config.text, cross=self.config.cross)
        schema = self.task.adjust_schema(schema)
        self.reader = DictReader(schema, columns)
        self.schema = schema
        self.columns: list[str] = columns
        self.adapter.attach(self.model, self.reader, self.task.labels)

    def adopt_columns(self, columns: ColumnResolver) -> None:
        """Keep what a reader has found out: the default target, the columns and their kinds."""
        ours = self.schema.target, len(self.schema.nominal), len(self.columns)
        if (columns.target, len(columns.nominal), len(columns.known)) != ours:
            found = replace(self.schema, target=columns.target, nominal=(*sorted(columns.nominal),))
            self.set_schema(found, columns.known)
        if columns.sparse and self.model.transformers and not self.schema.sparse:
            self.set_schema(replace(self.schema, sparse=True))

    def switch_to_files(self, overrides: Overrides[Schema]) -> None:
        """Read cells from now on. Where strings such as `01234` were categories, they stay so."""
        schema = overrides.apply(self.schema)
        if not schema.parse_strings:
            coded, verbatim = coded_columns(self.model.names, schema)
            categorical = (*schema.categorical, *coded)
            schema = replace(schema, categorical=categorical, verbatim=verbatim)
        self.set_schema(replace(schema, parse_strings=True))

    def feature_columns(self) -> list[str]:
        """For a model that has never read a table, they are told from its features' names."""
        names = (name.partition("=")[0] for name in self.model.names if isinstance(name, str))
        plain = (name for name in names if "." not in name)
        return self.columns or list(dict.fromkeys([*plain, *self.config.text]))

    def find_key(self, key: str) -> int:
        """Return a key's index, and give it a model if it is new."""
        index = self.keys.index.get(key)
        return self.keys.add(key, self._new_model()) if index is None else index

    def resume_with(self, overrides: Overrides[ModelConfig], origin: object) -> None:
        """Take up those of the given settings that may change. The rest must agree."""
        config = overrides.resume(replace(self.config, solver=self.solver_name), origin)
        choose_solver(config)
        self.config = replace(config, solver=self.config.solver)
        self.task.tune(self.config)

    # What was learned

    @property
    def events(self) -> int:
        return sum(model.solver.events for model in self.keys.models)

    def model_of(self, key: str) -> Model:
        return self.keys.models[self.keys.index[key]] if key in self.keys.index else self.model

    def fits(self, key: str = "") -> list[Coefficients]:
        """Return a key's one fit or, with more than two labels, one for each."""
        with self.adapter:
            return coefficients_of(self.model_of(key), self.task.labels)

    def end_epoch(self) -> int:
        """Mark the end of a pass, and return how many updates that made."""
        with self.adapter:
            heads = [model.solver for model in self.keys.models]
            before = sum(head.updates for head in heads)
            for head in heads:
                head.end_epoch()
            return sum(head.updates for head in heads) - before

    def use_long_run(self) -> None:
        if not self.solver_spec.has_long_run:
            raise SettingsError(f"--long-run is for the auto solver, not {self.solver_name}")
        for model in self.keys.models:
            model.solver.long_run = True

    def reconfigure(self, config: ModelConfig) -> None:
        """Go on from what the one model has learned, with other settings for the same solver."""
        with self.adapter:
            self.config = config
            self.task.tune(config)
            self._rebuild(self.model.state())

    def _rebuild(self, state: State) -> None:
        self.model = self.keys.models[0] = self._new_model().restore(state)
        self.set_schema(self.schema)

    def merge(self, other: "Learner") -> None:
        twin = other.copy().model
        ours, theirs = self.model.solver, twin.solver
        if not (isinstance(ours, Exact) and isinstance(theirs, Exact)):
            raise SettingsError("only models with the exact solver, and no band, can be merged")
        for name, value in self.config.state().items():
            if name != "solver" and value != (its := getattr(other.config, name)):
                raise SettingsError(f"cannot merge models with {name} of {value} and {its}")
        with self.adapter:
            ours.merge(theirs, self.model.slots_for(twin.names))

    def prepare_rollback(self, loop: BatchLoop, n_rows: int, n_values: int) -> Callable[[], None]:
        """Return a function that puts the one model back as it is now, should the loop fail.

        A small batch for a wide model is checked by a dry run. Only a divergence can then fail it,
        so it is enough to save the slots that the batch uses.
        """
        model, labels, size = self.model, self.task.labels, len(self.model.names)
        solver, has_all_labels = (
            model.solver,
            len(model.label_codes) == len(labels.codes if labels else ()),
        )
        if size > COPY_COST * n_values and has_all_labels:
            slots, n_unseen = loop.dry_run()
            growth = 2 * solver.memory_usage(size + n_unseen) if n_unseen else 0
            if size + n_unseen <= solver.max_features and _memory.has_room(growth):
                if not solver.can_diverge:
                    return lambda: None
                if solver.has_sparse_updates(n_rows):
                    return partial(_restore_slots, solver.snapshot(slots), model, size)
        state = {name: list(value) for name, value in model.state().items() if name != "solver"}
        return partial(self._rebuild, state | {"solver": deepcopy(solver.state())})

    # State

    def state(self) -> State:
        """It shares memory with the models, so use it before they learn again."""
        own: State = {
            "tag": TAG,
            "settings": self.config.state(),
            "schema": self.schema.state(),
            "columns": self.columns,
            "labels": self.task.labels.state() if self.task.labels else [],
        }
        if self.task.keeps_positive_class:
            own["keeps_positive_class"] = True
        models = zip(self.keys.index, self.keys.models, strict=True)
        keyed = {"keyed": ([key, model.state()] for key, model in models)} if self.keyed else {}
        return {"model": own | self.model.state()} | keyed

    def copy(self, config: ModelConfig | None = None, schema: Schema | None = None) -> "Learner":
        """Return a learner that has learned the same, perhaps with other settings."""
        with self.adapter:
            twin = Learner(config or self.config, schema or self.schema, self.columns)
            return twin._fill(self.state())

    @classmethod
    def restored(cls, content: State) -> Self:
        state = of_tag(content["model"], TAG)
        config, columns = ModelConfig.restored(state["settings"]), [*map(as_text, state["columns"])]
        try:
            learner = cls(config, Schema.restored(state["schema"]), columns)
        except SettingsError as error:  # The file is at fault, and not the user.
            raise ValueError(error) from None
        return learner._fill(content)

    def _fill(self, content: State) -> Self:
        if self.task.labels:
            self.task.labels.restore(content["model"]["labels"])
            self.task.keeps_positive_class = "keeps_positive_class" in content["model"]
        if self.model.restore(content["model"]).solver.events:
            self.adapter.expected_columns = None
        for key, state in content["keyed"] if self.keyed else ():
            self.keys.add(as_text(key), self._new_model().restore(state))
        return self

    def for_key(self, key: str | None, origin: object) -> "Learner":
        """Return a learner with one key's model alone. None stands for the only model."""
        if key is None and not self.keyed:
            return self
        if self.schema.by is None:
            raise CheckpointError(f"{origin} holds a single model, not one for each key")
        if key not in self.keys.index:
            examples = ", ".join(map(repr, list(self.keys.index)[:5]))
            raise CheckpointError(
                f"{origin} holds a model for each key; name one, such as {examples}"
            )
        model = self.model_of(key)
        state = model.state()
        if self.task.labels:
            own = self.task.labels.subset(model.label_codes)
            state |= {"labels": own.state(), "label_codes": list(own.codes.values())}
        schema = replace(self.schema, by=None, drop=(*self.schema.drop, self.schema.by))
        return Learner(self.config, schema, self.columns)._fill({"model": state})


def _restore_slots(restore: Callable[[], None], model: Model, n_features: int) -> None:
    restore()
    model.truncate(n_features)
