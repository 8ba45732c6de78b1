"""When reports and checkpoints are due."""

import sys
import time

from streamlearn._evaluation.validation import Validation

UNLIMITED = sys.maxsize


class Schedule:
    """Due each `every` events, or else at powers of two if `doubling`. It is also due after
    `seconds`, if any count has changed.
    """

    def __init__(
        self,
        validation: Validation,
        every: int | None,
        seconds: float | None,
        doubling: bool = False,
    ) -> None:
        self._validation = validation
        self._every, self._doubling, self._seconds = every, doubling, seconds
        self._began = time.monotonic()
        self.restart()

    def restart(self, events: int | None = None) -> None:
        events = self._validation.events if events is None else events
        self._last_counts = self._counts()
        now = time.monotonic()
        # Work that takes long, like saving thousands of models, is done less often.
        self._deadline = now + max(self._seconds or 0, 10 * (now - self._began))
        if self._every:
            self._next = (events // self._every + 1) * self._every
        else:
            self._next = 1 << events.bit_length() if self._doubling else UNLIMITED

    def max_events(self) -> int:
        return self._next - self._validation.events

    def is_due(self) -> bool:
        self._began = time.monotonic()
        timed = (
            self._seconds and self._counts() != self._last_counts and self._began >= self._deadline
        )
        return bool(timed or self.max_events() <= 0)

    def _counts(self) -> tuple[int, ...]:
        validation = self._validation
        return validation.epoch, validation.events, validation.metrics.count, validation.skipped
