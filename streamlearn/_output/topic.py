"""Lines as the messages of a Kafka topic, in place of a `ResumableFile`.

No checkpoint is saved until the brokers have all that came before it. So none is lost, but those
that a killed run sent after its last checkpoint are sent again.
"""

import time
from collections.abc import Callable, Sequence
from itertools import zip_longest
from pathlib import Path
from typing import Any

from streamlearn._output.writer import STALL_SECONDS, InterruptibleWriter
from streamlearn._sources.transports.brokers import PATIENCE_SECONDS, Brokers
from streamlearn._startup import frozen_dataclass

DEFAULTS = {"enable.idempotence": True, "message.timeout.ms": PATIENCE_SECONDS * 1000}
FIXED = {"acks": "all", "delivery.report.only.error": True}
FLUSH_SECONDS = 0.25
OUTAGE_SECONDS = 2  # Messages that are not delivered in this time show an outage.


@frozen_dataclass
class OutagePolicy:
    """For a job that outlasts its brokers' outages. Its messages never time out."""

    warn: Callable[[str], None]
    # A server must not block. It goes on queueing, and its log stands in for the checkpoints.
    blocks: bool = True


class TopicWriter:
    continued = is_terminal = False

    def __init__(self, name: str, config: Path | None, policy: OutagePolicy | None = None) -> None:
        self._brokers, self._policy = Brokers(name, config), policy
        from confluent_kafka import Producer

        self._failure: str | None = None
        self._is_down = False
        defaults = DEFAULTS | ({"message.timeout.ms": 0} if policy else {})
        defaults |= {"queue.buffering.max.messages": 0} if policy and not policy.blocks else {}
        self._producer = self._brokers.client(
            Producer, defaults, FIXED | {"on_delivery": self._on_delivery}
        )
        self._brokers.describe(self._producer, lambda: self._producer.poll(0))

    def _on_delivery(self, error: Any, _message: object) -> None:
        if error and not self._failure:
            self._failure = f"predictions were not delivered: {self._brokers.scrubbed(error)}"

    def write(self, data: bytes | memoryview, keys: Sequence[str] = ()) -> None:
        """Send each line, with its key if it has one."""
        from confluent_kafka import KafkaException

        for line, key in zip_longest(bytes(data).splitlines(), keys):
            message = self._brokers.topic, line, key.encode(errors="replace") if key else None
            try:
                try:
                    self._producer.produce(*message)
                except BufferError:
                    self.mark()
                    self._producer.produce(*message)
            except KafkaException as error:
                self._on_delivery(error.args[0], None)
        self._producer.poll(0)
        self._check()

    def mark(self) -> None:
        self._check()
        if self._policy:
            self._flush_through_outage(self._policy)
        else:
            self._producer.flush()
        self._check()

    def _flush_through_outage(self, policy: OutagePolicy) -> None:
        began = running_at = time.monotonic()
        while self._producer.flush(FLUSH_SECONDS):
            now = time.monotonic()
            running_at = running_at if InterruptibleWriter.stopping else now
            if not self._is_down and now > began + OUTAGE_SECONDS:
                self._is_down = True
                policy.warn(f"{self._brokers.name} takes no predictions; waiting")
            if now > running_at + STALL_SECONDS or (self._is_down and not policy.blocks):
                raise self._brokers.failure("predictions are not delivered")
        if self._is_down:
            self._is_down = False
            policy.warn(f"{self._brokers.name} is back")

    def _check(self) -> None:
        if self._failure:
            raise self._brokers.failure(self._failure)

    def close(self) -> None:
        if not (self._failure or self._is_down):  # That has been raised already.
            self.mark()
