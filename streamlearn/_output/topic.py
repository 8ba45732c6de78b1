"""Lines as the messages of a Kafka topic, in place of a `ResumableFile`.

No checkpoint is saved until the brokers have all that came before it. So none is lost, but those
that a killed run sent after its last checkpoint are sent again.
"""

from pathlib import Path
from typing import Any

from streamlearn._sources.transports.brokers import PATIENCE_SECONDS, Brokers

DEFAULTS = {"enable.idempotence": True, "message.timeout.ms": PATIENCE_SECONDS * 1000}
FIXED = {"acks": "all", "delivery.report.only.error": True}


class TopicWriter:
    continued = is_terminal = False

    def __init__(self, name: str, config: Path | None) -> None:
        self._brokers = Brokers(name, config)
        from confluent_kafka import Producer

        self._failure: str | None = None
        self._producer = self._brokers.client(
            Producer, DEFAULTS, FIXED | {"on_delivery": self._on_delivery}
        )
        self._brokers.describe(self._producer, lambda: self._producer.poll(0))

    def _on_delivery(self, error: Any, _message: object) -> None:
        if error and not self._failure:
            self._failure = f"predictions were not delivered: {self._brokers.scrubbed(error)}"

    def write(self, data: bytes | memoryview) -> None:
        from confluent_kafka import KafkaException

        for line in bytes(data).splitlines():
            try:
                try:
                    self._producer.produce(self._brokers.topic, line)
                except BufferError:
                    self.mark()
                    self._producer.produce(self._brokers.topic, line)
            except KafkaException as error:
                self._on_delivery(error.args[0], None)
        self._producer.poll(0)
        self._check()

    def mark(self) -> None:
        self._check()
        self._producer.flush()
        self._check()

    def _check(self) -> None:
        if self._failure:
            raise self._brokers.failure(self._failure)

    def close(self) -> None:
        if not self._failure:  # A failure has been raised already.
            self.mark()
