"""Every model, solver and transformer, with the settings that choose it."""

from collections.abc import Callable, Collection
from functools import cache

from streamlearn._errors import SettingsError
from streamlearn._kernel import losses, sgd
from streamlearn._kernel.auto import Auto, AutoPerceptron
from streamlearn._kernel.exact import Exact
from streamlearn._kernel.exposure import Exposure
from streamlearn._kernel.features import Transformer
from streamlearn._kernel.solver import Solver
from streamlearn._kernel.transformers import Crosses, Hashing, Words
from streamlearn._learner.config import ModelConfig
from streamlearn._learner.probabilities import ProbabilisticClassification
from streamlearn._learner.regression import task_for
from streamlearn._learner.tasks import BinaryClassification, Task
from streamlearn._settings import flag
from streamlearn._sources.cells.crosses import crosses_in
from streamlearn._startup import frozen_dataclass


@frozen_dataclass
class SolverSpec:
    build: Callable[[ModelConfig], Solver]
    takes: Collection[str] = ()  # The settings that it uses, of those that some solvers do not.
    has_long_run: bool = False
    steps_each_pass: bool = False
    can_pool: bool = False


@frozen_dataclass
class ModelSpec:
    title: str
    task: Callable[[ModelConfig], Task]
    default_solver: str  # In Python. Files come with no scaler in front, so there it is auto.
    solvers: dict[str, SolverSpec]
    takes: Collection[str] = ()  # The settings that it uses with any solver.


def _descent(config: ModelConfig) -> tuple[float, float]:
    return config.learning_rate or 0.01, config.l2 or 0.0


def _sgd(loss: losses.Loss, config: ModelConfig) -> Solver:
    if config.l1:
        return sgd.L1SGD(loss, *_descent(config), config.l1)
    return sgd.SGD(loss, *_descent(config))


def _exact(config: ModelConfig) -> Solver:
    if config.loss != "squared":
        raise SettingsError(f"the exact solver is least squares; for {config.loss} use auto or sgd")
    return Exact(config.l2 or 0.0)


def _mistakes(config: ModelConfig) -> tuple[losses.Loss, float]:
    return losses.PerceptronLoss(config.margin), config.learning_rate or 1.0


_DESCENT, _MISTAKES = ("learning_rate", "l2"), ("learning_rate", "margin")
_LOSS = ("loss", "quantile", "power", "exposure")

MODELS = {
    "linear": ModelSpec(
        "Linear regression",
        task_for,
        "auto",
        {
            "auto": SolverSpec(
                lambda r: Auto(r.regression_loss(), r.nonlinear),
                ["nonlinear"],
                has_long_run=True,
                can_pool=True,
            ),
            "sgd": SolverSpec(lambda r: _sgd(r.regression_loss(), r), (*_DESCENT, "l1")),
            "minibatch": SolverSpec(
                lambda r: sgd.MiniBatchSGD(r.regression_loss(), *_descent(r), r.batch_size or 32),
                (*_DESCENT, "batch_size"),
            ),
            "batch": SolverSpec(
                lambda r: sgd.MiniBatchSGD(r.regression_loss(), *_descent(r), 0),
                _DESCENT,
                steps_each_pass=True,
            ),
            "exact": SolverSpec(_exact, ["l2"]),
        },
        takes=["on_divergence", "interval", "horizon", "step", "cycle", "known", "gaps", *_LOSS],
    ),
    "perceptron": ModelSpec(
        "Perceptron",
        lambda r: BinaryClassification(r.positive),
        "sgd",
        {
            "auto": SolverSpec(lambda _: AutoPerceptron(), has_long_run=True),
            "sgd": SolverSpec(lambda r: sgd.PerceptronSGD(*_mistakes(r)), _MISTAKES),
            "averaged": SolverSpec(lambda r: sgd.AveragedPerceptron(*_mistakes(r)), _MISTAKES),
        },
        takes=["positive"],
    ),
    "logistic": ModelSpec(
        "Logistic regression",
        ProbabilisticClassification,
        "auto",
        {
            "auto": SolverSpec(
                lambda r: Auto(losses.Logistic(), r.nonlinear),
                ["nonlinear"],
                has_long_run=True,
                can_pool=True,
            ),
            "sgd": SolverSpec(lambda r: _sgd(losses.Logistic(), r), (*_DESCENT, "l1")),
        },
        takes=["positive", "threshold"],
    ),
}

# In the order that they run. Each gives the transformers that the settings ask for.
TRANSFORMERS: list[Callable[[ModelConfig], list[Transformer]]] = [
    lambda config: [Exposure(config.exposure)] if config.exposure else [],
    lambda config: [Words(column) for column in config.text],
    lambda config: [Crosses(crosses_in(config.cross))] if config.cross else [],
    lambda config: [Hashing(config.hash)] if config.hash else [],
]


def settings_of(kind: ModelSpec) -> set[str]:
    return {*kind.takes, *(name for solver in kind.solvers.values() for name in solver.takes)}


def foreign_settings(model: str) -> set[str]:
    """Return the settings that are for other models alone."""
    return set().union(*map(settings_of, MODELS.values())) - settings_of(MODELS[model])


def shared_settings() -> set[str]:
    """Return the settings that do not depend on the solver."""
    solvers = [solver for kind in MODELS.values() for solver in kind.solvers.values()]
    own = {"model", "solver"}.union(*(solver.takes for solver in solvers))
    return {each.name for each in ModelConfig.declared()} - own


def choose_solver(config: ModelConfig) -> str:
    """Return the solver's name. A setting that would be ignored is an error."""
    if config.model not in MODELS:
        raise SettingsError(f"--model is one of {', '.join(MODELS)}, not {config.model!r}")
    kind, name = MODELS[config.model], config.solver
    if name is None:
        name = kind.default_solver if config.learning_rate is None else "sgd"
    if name not in kind.solvers:
        raise SettingsError(f"this model has no solver {name!r}; it has {', '.join(kind.solvers)}")
    for setting, _ in config.changed():
        users = [user for user, solver in kind.solvers.items() if setting in solver.takes]
        if users and name not in users:
            raise SettingsError(
                f"the {name} solver would ignore {setting}; choose a solver that uses it: "
                + ", ".join(users)
            )
        if setting in foreign_settings(config.model):
            raise SettingsError(
                f"the {config.model} model would ignore {flag(setting)}; see --model"
            )
    return name


@cache
def help_words() -> dict[str, str]:
    """Return what the flags' help says of the catalogue."""
    others = {model: [*kind.solvers][2:] for model, kind in MODELS.items()}
    solvers = [f"for {model} also {', '.join(names)}" for model, names in others.items() if names]
    return {"models": ", ".join(MODELS), "solvers": "; ".join(solvers)}
