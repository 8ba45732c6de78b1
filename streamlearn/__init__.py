"""Online linear regression, the perceptron and logistic regression, as river estimators.

The names in `__all__`, and those of `streamlearn.spark`, are the public interface.
"""

from importlib.util import find_spec as _find_spec

if _find_spec("streamlearn._kernel.head") is None:
    raise ImportError(
        "streamlearn's compiled kernel is not built. In the source folder, run `make setup` or "
        "`pip install -e .`; both need a C compiler."
    )

from streamlearn._errors import (
    CheckpointError,
    DataError,
    DivergenceError,
    SettingsError,
    StreamlearnError,
)
from streamlearn._estimators.base import load
from streamlearn._estimators.late import LateLabels
from streamlearn._estimators.linear import LinearRegression
from streamlearn._estimators.logistic import LogisticRegression
from streamlearn._estimators.perceptron import Perceptron
from streamlearn._sources.pairs import read_events

__all__ = [
    "CheckpointError",
    "DataError",
    "DivergenceError",
    "LateLabels",
    "LinearRegression",
    "LogisticRegression",
    "Perceptron",
    "SettingsError",
    "StreamlearnError",
    "load",
    "read_events",
]
