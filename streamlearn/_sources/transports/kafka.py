"""Reads a Kafka topic as a line for each message. Offsets are kept only in the checkpoint."""

from collections.abc import Generator, Iterator
from contextlib import closing
from typing import Any

import numpy as np

from streamlearn._arrays import Indices
from streamlearn._errors import DataError
from streamlearn._sources.transports.brokers import SCHEME, Brokers
from streamlearn._sources.transports.positions import Locator, Position, Positions
from streamlearn._sources.transports.source import ReadControl, Source, Stopped, Transport
from streamlearn._sources.transports.subscription import (
    Bookmark,
    Subscription,
    TopicState,
    bookmarks_after,
)
from streamlearn._startup import frozen_dataclass
from streamlearn._storage import State, as_count

DEFAULTS = {"group.id": "streamlearn", "fetch.wait.max.ms": 100, "fetch.queue.backoff.ms": 10}
FIXED = {"enable.auto.commit": False, "enable.partition.eof": True, "auto.offset.reset": "error"}
PREFIX_BYTES = 5  # Schema Registry's serializers begin with a zero byte and the schema's id.
_ON_ONE_LINE = bytes.maketrans(b"\r\n", b"  ")


class Kafka(Transport):
    holds_messages = True

    def __init__(self, name: str, follow: bool) -> None:
        super().__init__(name, follow)
        self._saved: dict[str | None, tuple[Position, TopicState]] = {}
        self._subscription: Subscription | None = None

    @classmethod
    def accepts(cls, name: str) -> bool:
        return name.startswith(SCHEME)

    def check(self) -> None:
        Brokers(self.name, self.config)

    @property
    def path(self) -> str:
        return self.name

    @property
    def lag(self) -> int | None:
        return self._subscription.lag if self._subscription else None

    def resume(self, positions: Positions) -> str:
        """A topic is identified by its name and its cluster's id, and not by an address."""
        for old in positions.all():
            if old.key and old.key.startswith(SCHEME) and _topic(old.key) == _topic(self.name):
                state = _restored(old.transport_state)
                self._saved[old.key] = Position(old.key, 0, old.line, old.dialect), state
                positions.claimed.add(old.key)
        return f"going on with {self.name}" if self._saved else super().resume(positions)

    def sources(self, control: ReadControl) -> Generator[Source, None, None]:
        from confluent_kafka import Consumer

        brokers = Brokers(self.name, self.config)
        with closing(brokers.client(Consumer, DEFAULTS, FIXED)) as consumer:

            def poll() -> None:
                consumer.poll(0)
                if control.stop.is_set():
                    raise Stopped

            try:
                cluster = brokers.describe(consumer, poll, needs_leader=False)
                key = f"{SCHEME}{cluster.cluster_id}/{brokers.topic}"
                if self._saved and key not in self._saved:
                    control.warn(f"{self.name} is on another cluster, so it is read from its start")
                start, state = self._saved.get(key, (Position(key), TopicState(None, {})))
            except ConnectionError as error:
                raise DataError(str(error)) from None
            self._subscription = Subscription(
                brokers, consumer, control, state, self.follow, cluster
            )
            yield _TopicSource(self.name, control, start, self._subscription)


def _topic(name: str) -> str:
    return name.rpartition("/")[2]


def _restored(state: State) -> TopicState:
    bookmarks = {
        as_count(partition): Bookmark(as_count(offset), *last)
        for partition, offset, *last in state["offsets"]
    }
    if not all(isinstance(mark.timestamp, int) for mark in bookmarks.values()):
        raise ValueError("a message's time is not a number")
    return TopicState(state.get("topic_id"), bookmarks)


@frozen_dataclass
class _Batch:
    before: TopicState
    ends: Indices  # Where it begins in the text, and where each of its lines ends.
    messages: list[Any]

    def state_after(self, count: int) -> State:
        bookmarks = self.before.bookmarks | bookmarks_after(self.messages[:count])
        offsets = [[partition, *mark] for partition, mark in sorted(bookmarks.items())]
        return {"transport": "kafka", "topic_id": self.before.id, "offsets": offsets}


class _TopicSource(Source):
    holds_messages = True

    def __init__(
        self, name: str, control: ReadControl, start: Position, subscription: Subscription
    ) -> None:
        super().__init__(name, control, start, subscription.follow)
        self._subscription = subscription
        self._batches: list[_Batch] = []
        self._has_warned = False

    def chunks(self) -> Iterator[bytes]:
        for messages in self._subscription.batches():
            yield self._lines(messages) if messages else b""

    def _lines(self, messages: list[Any]) -> bytes:
        values = [message.value() or b"" for message in messages]
        if b"\0" in (text := b"".join(values)):
            values = list(map(self._without_prefix, values))
        if b"\n" in text or b"\r" in text:
            values = [value.rstrip(b"\r\n").translate(_ON_ONE_LINE) for value in values]
        text = b"\n".join([*values, b""])
        sizes = np.fromiter(map(len, values), np.intp, len(values)) + 1
        before = TopicState(self._subscription.topic_id, dict(self._subscription.bookmarks))
        self._batches.append(_Batch(before, np.append(self.bytes_read, sizes).cumsum(), messages))
        self.bytes_read += len(text)
        return text

    def _without_prefix(self, value: bytes) -> bytes:
        if not value.startswith(b"\0") or len(value) <= PREFIX_BYTES:
            return value
        if value[PREFIX_BYTES:].lstrip().startswith(b"{"):
            return value[PREFIX_BYTES:]
        if not self._has_warned:
            self._has_warned = True
            self.control.warn(
                f"{self.name} has messages with Schema Registry's prefix that are not JSON; Avro "
                "and Protobuf cannot be read, so convert them to JSON in another topic"
            )
        return value

    def locator(self, offset: int) -> Locator:
        batches = tuple(self._batches)
        self._batches = [batch for batch in batches if batch.ends[-1] >= offset]

        def position(offset: int) -> State:
            batch = next(batch for batch in batches if batch.ends[-1] >= offset)
            return batch.state_after(int(np.searchsorted(batch.ends[1:], offset, "right")))

        return position
