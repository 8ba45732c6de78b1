"""The settings that say which model to make."""

from functools import partial

from streamlearn._errors import SettingsError
from streamlearn._kernel.losses import REGRESSION_LOSSES, Loss
from streamlearn._kernel.solver import MAX_VALUE
from streamlearn._settings import Settings, fixed, setting
from streamlearn._sources.block_builder import label_of
from streamlearn._sources.cells.crosses import as_typed
from streamlearn._sources.cells.rule import BadCell, CellRule
from streamlearn._sources.cells.schema import Schema
from streamlearn._spans import Span, span
from streamlearn._startup import frozen_dataclass

MAX_STEPS = 100_000  # In a horizon or a cycle.

_loss = partial(fixed, section="Regression losses", keyword=True)
_feature = partial(fixed, section="Features", keyword=True)
_forecast = partial(fixed, section="Forecasts and bands")


def parse_label(text: str) -> object:
    try:
        return label_of(CellRule(Schema(), thousands="").value(text, is_label=True))
    except BadCell as problem:
        raise SettingsError(f"the label {text!r} {problem}") from None


@frozen_dataclass
class ModelConfig(Settings):
    SECTION = "Model"

    model: str = fixed("linear", "One of {models}.", "NAME")
    solver: str | None = fixed(None, "auto (the default) or sgd; {solvers}.", "NAME")
    learning_rate: float | None = setting(
        None,
        "The step size. Without --solver, selects sgd.  [default: 0.01, or 1 for the perceptron]",
        "RATE",
        above=0,
        most=MAX_VALUE,
    )
    batch_size: int | None = fixed(
        None, "The events in a step of minibatch.  [default: 32]", "N", least=1
    )
    l2: float | None = setting(
        0.0,
        "Shrink the weights, as ridge regression does. Not for auto or the perceptron.",
        "PENALTY",
        least=0,
        most=MAX_VALUE,
    )
    l1: float | None = fixed(
        0.0,
        "Shrink sgd's weights, some to exactly 0, as the lasso does.",
        "PENALTY",
        least=0,
        most=MAX_VALUE,
        keyword=True,
    )
    margin: float | None = setting(
        None,
        "Also update the perceptron when it is right by at most M. Not for auto.",
        "M",
        least=0,
        most=MAX_VALUE,
    )
    positive: object = fixed(None, "The label of class 1.", "LABEL", parse=parse_label)
    # For the estimators alone. A run always stops, so that its checkpoint stays valid.
    on_divergence: str = setting("raise", keyword=True)
    threshold: float | None = setting(
        None,
        "In logistic regression, predict class 1 from this probability up.",
        "P",
        least=0,
        most=1,
        keyword=True,
    )

    loss: str = _loss("squared", f"One of {', '.join(REGRESSION_LOSSES)}.", "NAME")
    quantile: float | None = _loss(
        None, "The quantile that --loss quantile predicts.  [default: 0.5]", "Q", above=0, below=1
    )
    power: float | None = _loss(
        None, "The power of --loss tweedie, from 1 to 2.  [default: 1.5]", "P", least=1, most=2
    )
    exposure: str | None = _loss(None, "Predict this column times a rate.", "COL")

    text: tuple[str, ...] = _feature((), "Read a column as words and word pairs.", "COL")
    cross: tuple[str, ...] = _feature(
        (), "Add the product of two or three columns.", "A,B", coerce=as_typed
    )
    nonlinear: bool = _feature(
        False, "Add hinges and products of the numeric features, where they help."
    )
    hash: int | None = _feature(
        None, "At most 2^BITS weights for categories, words and crosses.", "BITS", least=1, most=30
    )

    pool: bool | None = fixed(
        None,
        "With --by, let the keys learn from each other.  [default: yes, if auto can]",
        opposite="--no-pool",
        section="Keys",
    )
    max_keys: int | None = setting(
        None,
        "Beyond this many keys, evict the idlest.  [default: 1000000, if pooled]",
        "N",
        least=1,
        most=10**9,
        section="Keys",
    )

    interval: float | None = setting(
        None,
        "Add a band meant to hold this share of targets.",
        "P",
        above=0,
        below=1,
        keyword=True,
        section="Forecasts and bands",
    )
    horizon: Span | None = _forecast(
        None,
        "Forecast H steps of --time ahead, or rows, or a span such as 24h.",
        "H",
        normalize=span,
    )
    step: Span | None = _forecast(
        None, "The series' step, if not the usual gap.", "SPAN", normalize=span
    )
    cycle: tuple[Span, ...] = _forecast(
        (), "One of up to two cycles, in steps or as a span; 1 means none.", "SPAN", normalize=span
    )
    known: tuple[str, ...] = _forecast(
        (), "A column that is known in advance. Of the others, only the past is used.", "COL"
    )
    gaps: str | None = setting(
        None, "What a step without a row means.", "missing|zero", section="Forecasts and bands"
    )
    # Whether a forecast takes every column as known and every step as open, and corrects for
    # neither jumps nor known effects. A saved model must go on with the terms that it learned.
    basic_forecast: bool = fixed(False)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.on_divergence not in ("raise", "skip"):
            raise SettingsError(f"on_divergence is 'raise' or 'skip', not {self.on_divergence!r}")
        if self.loss not in REGRESSION_LOSSES:
            losses = ", ".join(REGRESSION_LOSSES)
            raise SettingsError(f"--loss is one of {losses}, not {self.loss!r}")
        for name, loss in REGRESSION_LOSSES.items():
            for parameter in {*loss.parameters} - {*REGRESSION_LOSSES[self.loss].parameters}:
                if getattr(self, parameter) is not None:
                    raise SettingsError(f"--{parameter} is for --loss {name}")
        if self.exposure is not None and self.horizon is not None:
            raise SettingsError("a forecast takes no --exposure; forecast the rate itself")
        for name in "step", "cycle", "known", "gaps":
            if getattr(self, name) not in (None, ()) and self.horizon is None:
                raise SettingsError(f"--{name} is for forecasts, so give --horizon")
        if self.gaps not in (None, "missing", "zero"):
            raise SettingsError(f"--gaps is 'missing' or 'zero', not {self.gaps!r}")
        if self.known and self.hash and not self.basic_forecast:
            raise SettingsError("--hash would mix --known columns with others; leave one out")
        if self.gaps == "zero" and self.loss == "gamma":
            raise SettingsError("--loss gamma cannot take the targets of --gaps zero")
        if isinstance(self.step, int):
            raise SettingsError(f"--step is a span of time, such as 1h, and not {self.step}")
        if len(self.cycle) > 2:
            raise SettingsError("there can be two cycles at most")
        for steps in (self.horizon, *self.cycle):
            if isinstance(steps, int) and not 1 <= steps <= MAX_STEPS:
                raise SettingsError(
                    f"a horizon or a cycle is 1 to {MAX_STEPS:,} steps, not {steps}"
                )

    def regression_loss(self) -> Loss:
        """Return a new one, as `auto` keeps its scale in it."""
        loss = REGRESSION_LOSSES[self.loss]
        given = {name: getattr(self, name) for name in loss.parameters}
        return loss(**{name: value for name, value in given.items() if value is not None})
