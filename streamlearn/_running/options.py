"""The settings of a job that are not saved: where events come from, and where results go."""

from dataclasses import field
from pathlib import Path
from typing import TYPE_CHECKING

from streamlearn._errors import SettingsError
from streamlearn._evaluation.checkpoint import NO_OVERRIDES, CheckpointOverrides
from streamlearn._learner.learner import Learner
from streamlearn._output.predictions import PredictionFormat
from streamlearn._settings import Overrides, Settings, setting
from streamlearn._sources.transports.pipe import STDIN
from streamlearn._sources.transports.registry import transports_for
from streamlearn._sources.transports.source import Transport
from streamlearn._startup import frozen_dataclass

if TYPE_CHECKING:
    from streamlearn._learner.initial_weights import InitialWeights

CHECKPOINT_SECONDS = 10


@frozen_dataclass
class InputOptions(Settings):
    SECTION = "Input"

    sources: tuple[str, ...] = setting((STDIN,))
    follow: bool = setting(False, "Wait for more rows at the end of each file or topic.")
    strict: bool = setting(False, "Stop at the first bad row or cell.")
    rejects: str | None = setting(None, "Keep the skipped rows in this file.", "PATH")
    kafka_config: Path | None = setting(None, "librdkafka's properties, for kafka://.", "PATH")

    def transports(self) -> list[Transport]:
        return transports_for(self.sources, self.follow, self.kafka_config)


@frozen_dataclass
class EpochOptions(Settings):
    SECTION = "Validation"

    epochs: int | None = setting(None, "Replay the files up to N times.", "N", least=1)

    @property
    def several(self) -> bool:
        return (self.epochs or 1) > 1


@frozen_dataclass
class FitOptions(Settings):
    SECTION = "Validation"

    seed: int = setting(0, "The seed of the shuffle.  [default: 0]", "N", least=0)


@frozen_dataclass
class ReportOptions(Settings):
    SECTION = "Reports"

    json: bool = setting(False, "Report as JSON Lines.")
    plot: Path | None = setting(None, "Draw the learning curves, as PNG or SVG.", "PATH")
    every: int | None = setting(
        None, "Report each N events.  [default: 1, 2, 4, ...]", "N", least=1
    )
    trace: bool = setting(
        False, "Show each event's error and change in weights. Without --solver, selects sgd."
    )


@frozen_dataclass
class PredictionOptions(Settings):
    SECTION = "Predictions"

    predictions: str | None = setting(None, "Write each prediction here; - is stdout.", "PATH")


@frozen_dataclass
class CheckpointOptions(Settings):
    SECTION = "Checkpoints"

    checkpoint: Path | None = setting(None, "Resume from this file, and save to it.", "PATH")
    checkpoint_every: int | None = setting(
        None, f"Save each N events.  [default: each {CHECKPOINT_SECONDS} seconds]", "N", least=1
    )
    snapshots: int = setting(0, "Keep N earlier checkpoints, an hour or more apart.", "N", least=0)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.snapshots and not self.checkpoint:
            raise SettingsError("--snapshots needs --checkpoint")
        if self.checkpoint_every and not self.checkpoint:
            raise SettingsError("--checkpoint-every needs --checkpoint")


@frozen_dataclass
class InitOptions(Settings):
    SECTION = "Model"

    init: Path | None = setting(
        None, "Start from the weights of a checkpoint, a saved model or an export.", "PATH"
    )

    def weights_for(self, learner: Learner) -> "InitialWeights | None":
        if self.init is None:
            return None
        from streamlearn._learner.initial_weights import InitialWeights

        return InitialWeights(self.init, learner)


@frozen_dataclass
class FrozenOptions(Settings):
    """For the commands that use a saved model without learning."""

    SECTION = "Model"

    long_run: bool | None = setting(
        None,
        "Use auto's long-run weights alone (the default), or add its correction from the latest "
        "labels.",
        opposite="--recent",
    )

    def apply(self, learner: Learner) -> None:
        """A forecast continues its series, so by default it keeps the recent correction."""
        long_run = not learner.config.horizon if self.long_run is None else self.long_run
        if long_run and learner.solver_spec.has_long_run:
            learner.use_long_run()


@frozen_dataclass
class ExportOptions(Settings):
    SECTION = "Export"

    format: str = setting("json", "json, or sql for one SELECT from the table `events`.", "NAME")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.format not in ("json", "sql"):
            raise SettingsError(f"--format is json or sql, not {self.format!r}")


@frozen_dataclass
class RunOptions:
    """The settings of `run`. The other commands offer some of them, and leave the rest as is."""

    overrides: CheckpointOverrides = NO_OVERRIDES
    input: InputOptions = field(default_factory=InputOptions)
    passes: EpochOptions = field(default_factory=EpochOptions)
    reports: ReportOptions = field(default_factory=ReportOptions)
    output: PredictionOptions = field(default_factory=PredictionOptions)
    output_format: Overrides[PredictionFormat] = field(default_factory=Overrides)
    saving: CheckpointOptions = field(default_factory=CheckpointOptions)
    start: InitOptions = field(default_factory=InitOptions)
