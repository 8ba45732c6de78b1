"""The queue of events that wait for late labels, with its window and its default label."""

import math
from collections.abc import Hashable
from numbers import Real

from streamlearn._errors import DataError, SettingsError
from streamlearn._kernel.model import PendingLabels
from streamlearn._learner.learner import Learner
from streamlearn._spans import Span, seconds_in


def pending_labels(
    learner: Learner, max_pending: int, window: Span, default_label: Hashable
) -> PendingLabels:
    """A `window` of 0 and a `default_label` of None stand for none."""
    n_events = window if isinstance(window, int) else 0
    if default_label is not None and not window:
        raise SettingsError("--default-label needs --label-window, to say when an event takes it")
    if isinstance(window, str) and not learner.schema.time:
        raise SettingsError(f"--label-window {window} needs --time to name the column of times")
    if n_events >= max_pending:
        raise SettingsError(f"--label-window {window} needs a larger --max-pending")
    pending = PendingLabels(max_pending)
    target = math.nan if default_label is None else _target_of(learner, default_label)
    pending.set_window(n_events, seconds_in(window), target)
    return pending


def _target_of(learner: Learner, label: Hashable) -> float:
    if labels := learner.task.labels:
        try:
            return labels.add(labels.match(label))
        except DataError as error:
            raise SettingsError(f"--default-label: {error}") from None
    solver = learner.model.solver
    if not (isinstance(label, Real) and abs(float(label)) <= solver.max_value):
        raise SettingsError(f"--default-label must be a number, as the target is, not {label!r}")
    if float(label) < solver.min_target:
        raise SettingsError(f"--default-label {label} is a target that this loss does not take")
    return float(label)
