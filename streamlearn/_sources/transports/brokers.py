"""Kafka's addresses and clients, for the topics that are read and those that are written."""

import re
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from streamlearn._errors import SettingsError, needing_extra
from streamlearn._startup import lazy_pattern

if TYPE_CHECKING:
    from confluent_kafka import Consumer, KafkaError, Producer
    from confluent_kafka.admin import AdminClient

Client = TypeVar("Client", "Consumer", "Producer", "AdminClient")

SCHEME = "kafka://"
CONNECT_SECONDS = 10
PATIENCE_SECONDS = 30  # How long to wait for brokers that were reachable before.
_ADDRESS = lazy_pattern(SCHEME + r"([\w.:,\[\]-]+)/([\w.-]+)", re.A)


class Brokers:
    """Connects to a topic's brokers. Client messages are `scrubbed`, as they may quote secrets."""

    def __init__(self, name: str, config: Path | None) -> None:
        # The error omits the name, which may hold a password.
        if not (address := _ADDRESS.fullmatch(name)):
            raise SettingsError(
                f"a topic is named {SCHEME}HOST:PORT/TOPIC; give any login in --kafka-config"
            )
        with needing_extra("kafka", SCHEME):
            import confluent_kafka  # noqa: F401
        self.name, (self._servers, self.topic) = name, address.groups()
        self._settings = _properties(config) if config else {}
        self.last_error = ""  # The last error that the client reported.

    def client(self, kind: type[Client], defaults: dict[str, Any], fixed: dict[str, Any]) -> Client:
        import logging

        from confluent_kafka import KafkaException

        silent = logging.Logger("librdkafka", logging.CRITICAL + 1)
        own: dict[str, Any] = {
            "bootstrap.servers": self._servers,
            "error_cb": self._on_error,
            "logger": silent,
        }
        try:
            return kind({"client.id": "streamlearn"} | defaults | self._settings | fixed | own)
        except (KafkaException, TypeError, ValueError) as error:
            raise SettingsError(f"--kafka-config: {self.scrubbed(error.args[0])}") from None

    def _on_error(self, error: "KafkaError") -> None:
        if error.code() != error._ALL_BROKERS_DOWN or not self.last_error:
            self.last_error = self.scrubbed(error)

    def scrubbed(self, error: "KafkaError | str") -> str:
        text = error if isinstance(error, str) else error.str()
        for value in sorted(filter(None, self._settings.values()), key=len, reverse=True):
            text = re.sub(rf"(?<![\w.]){re.escape(value)}(?!\w)", "…", text)
        return text

    def describe(
        self,
        client: Client,
        poll: Callable[[], object],
        waits: bool = True,
        needs_leader: bool = True,
    ) -> Any:
        """Wait for the topic's metadata. `poll` runs the client's callbacks, and may raise."""
        from confluent_kafka import KafkaException

        deadline = time.monotonic() + CONNECT_SECONDS * waits
        while True:
            try:
                cluster = client.list_topics(self.topic, timeout=1)
            except KafkaException:
                problem = None
            else:
                problem = cluster.topics[self.topic].error
                if problem is None or (
                    problem == problem.LEADER_NOT_AVAILABLE and not needs_leader
                ):
                    self.last_error = ""
                    return cluster
                time.sleep(0.2)  # A topic that is being created appears a moment later.
            poll()
            if time.monotonic() >= deadline:
                raise self.failure(self.scrubbed(problem) if problem else None)

    def failure(self, reason: str | None = None) -> ConnectionError:
        silence = "no broker answers" + (f" ({self.last_error})" if self.last_error else "")
        return ConnectionError(f"{self.name}: {reason or silence}")


def _properties(path: Path) -> dict[str, str]:
    settings = {}
    for number, line in enumerate(path.read_text("utf-8-sig", "replace").splitlines(), 1):
        name, equals, value = map(str.strip, line.partition("="))
        if name.startswith(("#", "!")) or not line.strip():
            continue
        if not (equals and re.fullmatch(r"[a-z0-9._]+", name)):
            raise SettingsError(f"{path}, line {number}: this is not `property=value`")
        settings[name] = value
    return settings
