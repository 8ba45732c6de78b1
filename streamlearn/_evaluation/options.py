"""The settings of progressive validation."""

from streamlearn._errors import SettingsError
from streamlearn._kernel.model import MAX_PENDING
from streamlearn._learner.config import parse_label
from streamlearn._settings import Settings, fixed, setting
from streamlearn._sources.reader import Merging
from streamlearn._spans import Span, span
from streamlearn._startup import frozen_dataclass


@frozen_dataclass
class ValidationOptions(Settings):
    SECTION = "Validation"

    window: int = setting(1000, "The labels in the recent metric.", "N", least=1, most=1_000_000)
    delay: Span = fixed(
        0, "Reveal each label N events late, or a span such as 2h.", "N", normalize=span
    )
    join_labels: bool = setting(False, "A later row with an event's --id brings its label.")
    label_window: Span = setting(
        0, "Wait for a label for N more events, or a span such as 1h.", "SPAN", normalize=span
    )
    default_label: object = setting(
        None, "The label of an event that got none in its window.", "LABEL", parse=parse_label
    )
    max_pending: int = setting(MAX_PENDING, "The most events to keep waiting.", "N", least=1)
    drift: bool = setting(False, "Report when the error rises.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.delay and self.join_labels:
            raise SettingsError("labels come late either by --delay or by --join-labels, not both")
        if (self.label_window or self.default_label is not None) and not self.join_labels:
            raise SettingsError("--label-window and --default-label need --join-labels")
        if isinstance(self.delay, int) and self.delay > self.max_pending:
            raise SettingsError(f"--delay {self.delay} needs a --max-pending at least as large")

    @property
    def merging(self) -> Merging:
        return Merging(True, self.join_labels, labels_first=bool(self.label_window))

    @property
    def is_late(self) -> bool:
        return bool(self.delay or self.join_labels)
