"""Pure functions from what older releases stored to the current format.

Nothing else knows the old shapes. `version_N` turns version N into version N + 1, and depends on
nothing that may change, such as today's defaults. It is imported only for a file that needs it.
"""

from collections.abc import Callable
from importlib import import_module
from typing import Any

from streamlearn._storage import VERSION, State, check_version, pickles


def upgraded_content(content: State, version: int) -> State:
    """Upgrade a saved model or a checkpoint."""
    if version not in range(1, VERSION + 1):
        raise ValueError(f"there was no version {version}")
    for old in range(version, VERSION):
        content = import_module(f"{__name__}.version_{old}").content(content)
    return content


def read_model_pickle(stored: Any, origin: str) -> State:
    """Return the current form of what an estimator's `__getstate__` gave in any release."""
    return upgraded_content(*_unpickled(stored, origin))


def read_late_labels_pickle(
    stored: Any, origin: str, settings_of: Callable[[Any], State]
) -> tuple[Any, State]:
    """Return the estimator and the state of a `LateLabels` from any release."""
    from streamlearn._storage.upgrades import version_1, version_2_model

    estimator, own = stored if isinstance(stored, tuple) else (stored["model"], stored)
    state, version = _unpickled(own, origin)
    if version < 2:
        state = version_1.late_labels(state)
    if version < 3:
        pending = version_2_model.pending_labels(state["pending"], settings_of(estimator))
        state = state | {"pending": pending, "label_window": 0, "default_label": None, "events": 0}
    return estimator, state


def _unpickled(stored: Any, origin: str) -> tuple[State, int]:
    if isinstance(stored, dict):  # Version 1 had no checksum.
        check_version(stored["version"], origin)
        return stored, stored["version"]
    return pickles.loads(stored, origin)
