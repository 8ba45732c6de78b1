"""Online linear regression, the perceptron and logistic regression, as river estimators.

The names in `__all__`, and those of `streamlearn.sklearn` and `streamlearn.spark`, are public.
"""

from importlib import import_module as _import_module
from importlib.util import find_spec as _find_spec
from typing import TYPE_CHECKING as _TYPE_CHECKING

if _find_spec("streamlearn._cython") is None:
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

# These are imported on first use, as the command line needs neither them nor river.
_HOMES = {
    "Forecaster": "_estimators.forecaster",
    "LateLabels": "_estimators.late",
    "LinearRegression": "_estimators.linear",
    "LogisticRegression": "_estimators.logistic",
    "Perceptron": "_estimators.perceptron",
    "load": "_estimators.base",
    "read_events": "_sources.read_events",
}

if _TYPE_CHECKING:
    from streamlearn._estimators.base import load
    from streamlearn._estimators.forecaster import Forecaster
    from streamlearn._estimators.late import LateLabels
    from streamlearn._estimators.linear import LinearRegression
    from streamlearn._estimators.logistic import LogisticRegression
    from streamlearn._estimators.perceptron import Perceptron
    from streamlearn._sources.read_events import read_events
else:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'streamlearn' has no attribute {name!r}")
        globals()[name] = getattr(_import_module(f"streamlearn.{_HOMES[name]}"), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return sorted({*globals(), *_HOMES})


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
