"""All that a run saves: its learner, its validation, and how far it has read and written."""

from dataclasses import dataclass, field, replace
from typing import Self

from streamlearn._errors import CheckpointError
from streamlearn._evaluation.metrics.bands import Coverage
from streamlearn._evaluation.options import ValidationOptions
from streamlearn._evaluation.validation import Validation
from streamlearn._learner.config import ModelConfig
from streamlearn._learner.learner import Learner
from streamlearn._settings import Overrides, differences
from streamlearn._sources.cells.schema import Schema
from streamlearn._sources.read_options import ReadOptions
from streamlearn._sources.transports.positions import Positions
from streamlearn._startup import frozen_dataclass
from streamlearn._storage import State, as_count, as_text, of_tag

TAG = "run/1"


@frozen_dataclass
class CheckpointOverrides:
    """What the user gave of each group of settings that a checkpoint stores."""

    model: Overrides[ModelConfig] = field(default_factory=Overrides)
    schema: Overrides[Schema] = field(default_factory=Overrides)
    validation: Overrides[ValidationOptions] = field(default_factory=Overrides)
    read: Overrides[ReadOptions] = field(default_factory=Overrides)

    def with_default_solver(self, solver: str) -> Self:
        return replace(self, model=Overrides({"solver": solver, **self.model.values}))


NO_OVERRIDES = CheckpointOverrides()


@dataclass(repr=False, eq=False)
class Checkpoint:
    validation: Validation
    read_options: ReadOptions
    positions: Positions = field(default_factory=Positions)
    outputs: State = field(default_factory=dict)  # Where each output file ended, by its option.
    served: State | None = None  # The server's state, which a run saves again unchanged.
    from_fit: bool = False  # Whether `fit` saved it. Any command that resumes it clears this.
    changes: dict[str, str] = field(default_factory=dict)  # The settings that resuming changed.

    @classmethod
    def new(cls, overrides: CheckpointOverrides, learner: Learner | None = None) -> Self:
        """Start a run from the defaults and the overrides, by default with a new learner."""
        learner = learner or Learner.for_files(
            overrides.model.apply(ModelConfig()), overrides.schema.apply(Schema())
        )
        validation = Validation(learner, overrides.validation.apply(ValidationOptions()))
        return cls(validation, overrides.read.apply(ReadOptions()))

    @classmethod
    def resumed(
        cls, content: State, origin: object, overrides: CheckpointOverrides = NO_OVERRIDES
    ) -> Self:
        """Settings that are not given are taken from the file, and only some may differ."""
        learner = Learner.restored(content)
        saved_config = learner.config
        learner.resume_with(overrides.model, origin)
        if changes := differences(saved_config, learner.config):
            learner = learner.copy()
        if "run" not in content:  # It is a model saved from Python.
            learner.switch_to_files(overrides.schema)
            return replace(cls.new(overrides, learner), changes=changes)
        run = of_tag(content["run"], TAG)
        learner.set_schema(overrides.schema.resume(learner.schema, origin))
        saved_options = ValidationOptions.restored(run["validation_options"])
        options = overrides.validation.resume(saved_options, origin)
        changes |= differences(saved_options, options)
        validation = Validation(learner, options)
        validation.restore(run["validation"])
        validation.lag = {as_text(name): as_count(count) for name, count in run["lag"].items()}
        if "interval" in changes and (coverage := validation.metrics.find(Coverage)):
            coverage.restore(Coverage(learner.task).arrays)
        read_options = overrides.read.resume(ReadOptions.restored(run["read_options"]), origin)
        outputs = {name: _checked_mark(mark) for name, mark in run["outputs"].items() if mark}
        positions, served = Positions(run["positions"]), run.get("served")
        return cls(validation, read_options, positions, outputs, served, changes=changes)

    def content(self) -> State:
        run = {
            "tag": TAG,
            "read_options": self.read_options.state(),
            "validation_options": self.validation.options.state(),
            "positions": self.positions.state(),
            "lag": self.validation.lag,
            "outputs": self.outputs,
            "validation": self.validation.state(),
            "sorted_by_label": self.validation.sorted_by_label,
            "from_fit": self.from_fit,
        }
        run |= {"served": self.served} if self.served else {}
        return self.validation.learner.state() | {"run": run}


def check_can_predict(content: State, origin: object) -> None:
    if "run" in content and content["run"]["sorted_by_label"]:
        raise CheckpointError(
            f"{origin} learned rows that were sorted by label, so it knows little but the last "
            "label; learn the table with `streamlearn fit`, which shuffles it"
        )


def _checked_mark(mark: State) -> State:
    for text in mark["path"], mark.get("header", ""), *mark.get("columns", ()):
        as_text(text)
    return mark | {"size": as_count(mark["size"])}
