"""The solvers of version 2, as those of version 3.

Every stored solver passes through `solver`, also those inside an interval or a forecast. Every
stored list of experts' scores passes through `expert_scores`.
"""

from dataclasses import dataclass

from streamlearn._arrays import Floats
from streamlearn._storage import State


@dataclass(frozen=True)
class SolverKind:
    model: str  # "linear", "perceptron" or "logistic".
    solver: str  # Such as "auto" or "sgd".
    nonlinear: bool


def solver(old: State, kind: SolverKind, n_features: int, n_classes: int) -> State:
    """`old` has a `tag` and `arrays`. In a forecast, `n_features` includes the lag terms."""
    return old


def expert_scores(old: Floats, kind: SolverKind) -> Floats:
    """If the length is not the solver's `n_expert_scores`, the label gets plain `learn`."""
    return old
