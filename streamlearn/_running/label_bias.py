"""Watches joined labels for the signs that the model is learning a wrong rate."""

import math

from streamlearn._errors import DataError
from streamlearn._evaluation.validation import Validation
from streamlearn._output.console import Console
from streamlearn._running.callbacks import Callback

MIN_LABELS = 20  # Fewer may all be the same by chance.
MIN_UNLABELLED = 100
MAX_OVERDUE_SHARE = 0.05
NEGATIVE_LABELS = "0", "false", "no"  # A run of these alone is usual where class 1 is rare.


class LabelBiasWarner(Callback):
    """Says each thing once. If it `stops`, a log with only one side's labels ends the run."""

    def __init__(self, validation: Validation, console: Console, stops: bool) -> None:
        assert validation.pending
        self._validation, self._pending = validation, validation.pending
        self._console, self._stops = console, stops
        self._warned: set[str] = set()
        self._expired_before = self._pending.expired
        self._unmatched_before = 0  # Labels that are read before any event cannot have matched.

    def tick(self) -> None:
        pending, options = self._pending, self._validation.options
        if pending.expired > self._expired_before:
            if pending.holds_labels:
                self._warn(
                    f"a --label-window of {options.label_window} holds more events than there is "
                    "room for, so the rest are not learned, and count as expired; raise "
                    f"--max-pending, which is {options.max_pending:,}"
                )
            elif problem := self._one_sided(pending.expired):
                if self._stops:
                    raise DataError(problem)
                self._warn(problem)
        if pending.holds_labels and pending.overdue >= MIN_LABELS:
            in_time = self._validation.metrics.count - pending.defaulted
            if pending.overdue > MAX_OVERDUE_SHARE * in_time:
                self._warn(
                    "many labels come after their events have taken the default label, which "
                    f"biases the model towards it; is --label-window {options.label_window} too "
                    "short, or is the labels' source behind?"
                )
        if not self._validation.events:
            self._unmatched_before = pending.unmatched
        # Until windows have closed, the labels may be those of events from before the start.
        if (pending.defaulted if pending.holds_labels else pending.expired) >= MIN_UNLABELLED:
            self._warn_if_none_match(pending.unmatched - self._unmatched_before)

    def finish(self) -> None:
        pending = self._pending
        if problem := self._one_sided(pending.expired + pending.counts()["pending"]):
            self._warn(problem)
        if self._validation.events:
            self._warn_if_none_match(pending.unmatched)
        is_full = pending.waiting_labels >= pending.max_pending
        if pending.holds_labels and is_full and pending.unmatched > pending.max_pending:
            self._warn(
                "more labels have waited for their events than --max-pending allows, so some are "
                "lost; give every source a --time column, so that they are read in step"
            )

    def _warn_if_none_match(self, unmatched: int) -> None:
        pending = self._pending
        if math.isnan(pending.only_label) and min(unmatched, pending.waiting_labels) >= MIN_LABELS:
            self._warn(
                "no label has matched an event so far; do the labels spell their ids as the "
                "events do, in the same letter case?"
            )

    def _one_sided(self, unlabelled: int) -> str | None:
        pending, labelled = self._pending, self._validation.metrics.count
        if pending.holds_labels or not math.isfinite(y := pending.only_label):
            return None
        labels = self._validation.learner.task.labels
        label = labels.texts[int(y)] if labels else f"{y:g}"
        is_common = labelled >= MIN_LABELS and unlabelled >= max(MIN_UNLABELLED, labelled)
        if not is_common or label.casefold() in NEGATIVE_LABELS:
            return None
        return (
            f"every label so far is {label!r:.60}, and most events get none, so the model learns "
            "that it always comes; if no label means another one, as in a log of clicks, give "
            "--label-window and --default-label"
        )

    def _warn(self, text: str) -> None:
        if text not in self._warned:
            self._warned.add(text)
            self._console.warn(text)
