"""Online linear regression, the perceptron and logistic regression, as river estimators.

The names in `__all__`, and those of `streamlearn.spark`, are the public interface.
"""

from importlib.util import find_spec as _find_spec
from typing import TYPE_CHECKING as _TYPE_CHECKING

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

if _TYPE_CHECKING:
    from streamlearn._estimators.forecaster import Forecaster
else:

    def __getattr__(name: str) -> type:
        if name != "Forecaster":
            raise AttributeError(f"module 'streamlearn' has no attribute {name!r}")
        from streamlearn._estimators.forecaster import Forecaster  # river.time_series is slow.

        return Forecaster


__all__ = [
    "CheckpointError",
    "DataError",
    "DivergenceError",
    "Forecaster",
    "LateLabels",
    "LinearRegression",
    "LogisticRegression",
    "Perceptron",
    "SettingsError",
    "StreamlearnError",
    "load",
    "read_events",
]
