"""The solvers of version 2, as those of version 3.

Every stored solver passes through `solver`, also those inside an interval or a forecast. Every
stored list of experts' scores passes through `expert_scores`.
"""

import numpy as np

from streamlearn._arrays import Floats
from streamlearn._storage import State
from streamlearn._storage.upgrades import version_2_auto

TEXTBOOK_TAGS = {
    "sgd-regression/1": "sgd/1",
    "sgd-logistic/1": "sgd/1",
    "batch-regression/1": "minibatch/1",
    "perceptron/1": "perceptron/2",
    "averaged-perceptron/1": "averaged-perceptron/2",
}
TEXTBOOK_ARRAYS = {
    "intercept": "intercepts",
    "descent": "progress",
    "score_sum": "score sum",
    "lags": "offsets",
    "intercept_lag": "intercept offset",
}


def solver(old: State, n_classes: int) -> State:
    match old["tag"]:
        case "auto-linear/2":
            return version_2_auto.regression(old["arrays"])
        case "auto-logistic/1":
            return version_2_auto.classification(old["arrays"], n_classes)
        case "auto-perceptron/2":
            return version_2_auto.perceptron(old["arrays"])
        case "exact/1":
            return old
    arrays = {_renamed(name): array for name, array in old["arrays"].items()}
    return {"tag": TEXTBOOK_TAGS[old["tag"]], "arrays": {"progress": np.zeros(2)} | arrays}


def _renamed(name: str) -> str:
    if name.startswith("weights"):
        return f"weights {name.removeprefix('weights') or 0}"
    return TEXTBOOK_ARRAYS.get(name, name)


def expert_scores(old: Floats, model: str) -> Floats:
    """Logistic regression's experts have no successors, so its labels get plain `learn`."""
    if model == "perceptron" or not len(old):
        return old
    return version_2_auto.regression_scores(old) if model == "linear" else np.empty(0)
