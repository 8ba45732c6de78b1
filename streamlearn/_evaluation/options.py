"""The settings of progressive validation."""

from dataclasses import dataclass

from streamlearn._errors import SettingsError
from streamlearn._kernel.model import MAX_PENDING
from streamlearn._settings import Settings, fixed, setting
from streamlearn._spans import Span, span


@dataclass(frozen=True)
class ValidationOptions(Settings):
    SECTION = "Validation"

    window: int = fixed(1000, "The labels in the recent metric.", "N", least=1, most=1_000_000)
    delay: Span = fixed(
        0, "Reveal each label N events late, or a span such as 2h.", "N", normalize=span
    )
    join_labels: bool = fixed(False, "A later row with an event's --id brings its label.")
    max_pending: int = setting(MAX_PENDING, "The most events to keep waiting.", "N", least=1)
    drift: bool = setting(False, "Report when the error rises.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.delay and self.join_labels:
            raise SettingsError("labels come late either by --delay or by --join-labels, not both")
        if isinstance(self.delay, int) and self.delay > self.max_pending:
            raise SettingsError(f"--delay {self.delay} needs a --max-pending at least as large")

    @property
    def is_late(self) -> bool:
        return bool(self.delay or self.join_labels)
