"""Reads a Kafka topic as a line for each message. Offsets are kept only in the checkpoint."""

import time
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from streamlearn._arrays import Indices
from streamlearn._errors import DataError
from streamlearn._sources.transports.brokers import PATIENCE_SECONDS, SCHEME, Brokers
from streamlearn._sources.transports.positions import Locator, Position, Positions
from streamlearn._sources.transports.source import (
    POLL_SECONDS,
    ReadControl,
    Source,
    Stopped,
    Transport,
)
from streamlearn._storage import State, as_count

if TYPE_CHECKING:
    from confluent_kafka import Consumer

Offsets = dict[int, int]  # The offset of each partition's next message.

MAX_MESSAGES = 8192
REFRESH_SECONDS = 3  # The interval between metadata requests, which also detect an outage.
DEFAULTS = {"group.id": "streamlearn", "fetch.wait.max.ms": 100, "fetch.queue.backoff.ms": 10}
FIXED = {"enable.auto.commit": False, "enable.partition.eof": True, "auto.offset.reset": "error"}
_ON_ONE_LINE = bytes.maketrans(b"\r\n", b"  ")


class Kafka(Transport):
    holds_messages = True

    def __init__(self, name: str, follow: bool) -> None:
        super().__init__(name, follow)
        self._saved: dict[str | None, tuple[Position, Offsets]] = {}

    @classmethod
    def accepts(cls, name: str) -> bool:
        return name.startswith(SCHEME)

    def check(self) -> None:
        Brokers(self.name, self.config)

    @property
    def path(self) -> str:
        return self.name

    def resume(self, positions: Positions) -> str:
        """A topic is identified by its name and its cluster's id, and not by an address."""
        for old in positions.all():
            if old.key and old.key.startswith(SCHEME) and _topic(old.key) == _topic(self.name):
                saved = old.transport_state["offsets"]
                offsets = {as_count(partition): as_count(at) for partition, at in saved}
                self._saved[old.key] = Position(old.key, 0, old.line, old.dialect), offsets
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
                cluster = brokers.describe(consumer, poll)
                key = f"{SCHEME}{cluster.cluster_id}/{brokers.topic}"
                if self._saved and key not in self._saved:
                    control.warn(f"{self.name} is on another cluster, so it is read from its start")
                start, offsets = self._saved.get(key, (Position(key), {}))
                partitions = list(cluster.topics[brokers.topic].partitions)
                subscription = _Subscription(
                    brokers, consumer, control, offsets, partitions, self.follow
                )
            except ConnectionError as error:
                raise DataError(str(error)) from None
            yield _TopicSource(self.name, control, start, subscription)


def _topic(name: str) -> str:
    return name.rpartition("/")[2]


class _Subscription:
    """Keeps the consumer assigned to every partition, at an offset that exists."""

    def __init__(
        self,
        brokers: Brokers,
        consumer: "Consumer",
        control: ReadControl,
        offsets: Offsets,
        partitions: list[int],
        follow: bool,
    ) -> None:
        self._brokers, self._consumer, self._reading = brokers, consumer, control
        self.offsets, self.follow = dict(offsets), follow
        self._partitions, self._is_assigned, self._is_down = partitions, False, False
        self._unread: Offsets | None = None  # Where the partitions ended, until they are read.
        self._active_at = self._refreshed_at = time.monotonic()

    def batches(self) -> Iterator[list[Any]]:
        """Yield the messages that have arrived, even if none. The caller advances `offsets`."""
        while self.follow or self._unread != {}:
            if self._reading.stop.is_set():
                raise Stopped
            if not self._is_assigned or time.monotonic() > self._refreshed_at + REFRESH_SECONDS:
                self._refresh()
            now = time.monotonic()
            messages = self._consumer.consume(MAX_MESSAGES, POLL_SECONDS)
            is_all = len(messages) < MAX_MESSAGES
            if messages:
                self._active_at = time.monotonic()
            if any(message.error() for message in messages):
                messages = [
                    each for each in messages if not (each.error() and self._handle_error(each))
                ]
            yield messages
            if self._unread:
                self._unread = {p: end for p, end in self._unread.items() if self.offsets[p] < end}
            if self.follow and is_all and (self._unread == {} or self._is_down):
                self._reading.caught_up_at = now
            if not self.follow and time.monotonic() > self._active_at + PATIENCE_SECONDS:
                raise DataError(str(self._brokers.failure()))

    def _handle_error(self, notice: Any) -> bool:
        error = notice.error()
        if error.code() == error._PARTITION_EOF:  # A transaction's last offset holds no message.
            (self._unread or {}).pop(notice.partition(), None)
        elif error.code() in (error._AUTO_OFFSET_RESET, error._UNKNOWN_PARTITION):
            self._is_assigned = False
        else:
            raise DataError(str(self._brokers.failure(self._brokers.scrubbed(error))))
        return True

    def _refresh(self) -> None:
        from confluent_kafka import KafkaException

        brokers = self._brokers
        try:
            if self.follow:
                cluster = brokers.describe(self._consumer, lambda: None, waits=False)
                topic = cluster.topics[brokers.topic]
                self._is_assigned &= topic.partitions.keys() == set(self._partitions)
                self._partitions = list(topic.partitions)
            if not self._is_assigned:
                self._assign()
        except (ConnectionError, KafkaException) as error:
            if not self._is_down:
                known = error if isinstance(error, ConnectionError) else brokers.failure()
                self._reading.warn(f"{known}; waiting")
            self._is_down = True
        else:
            if self._is_down:
                self._reading.warn(f"{brokers.name} is back")
            self._is_down = False
        self._refreshed_at = time.monotonic()

    def _assign(self) -> None:
        from confluent_kafka import TopicPartition

        topic, is_new = self._brokers.topic, not self.offsets
        watermarks = self._consumer.get_watermark_offsets
        held = {p: watermarks(TopicPartition(topic, p), timeout=5) for p in self._partitions}
        for partition, (first, end) in held.items():
            if (at := self.offsets.get(partition)) is None or not first <= at <= end:
                self.offsets[partition] = first
                if not is_new:
                    reason = _reset_reason(at, first)
                    self._reading.warn(f"{self._brokers.name}, partition {partition}: {reason}")
        self._consumer.assign([TopicPartition(topic, p, self.offsets[p]) for p in held])
        if self._unread is None:
            self._unread = {partition: end for partition, (_, end) in held.items()}
        self._is_assigned, self._active_at = True, time.monotonic()


def _reset_reason(offset: int | None, first: int) -> str:
    if offset is None:
        return f"this one is new, and is read from offset {first:,}"
    if offset < first:
        return f"offsets {offset:,} to {first - 1:,} expired before they were read, and are lost"
    return f"it ends before offset {offset:,}, so it was made anew, and is read from its start"


@dataclass(frozen=True)
class _Batch:
    before: Offsets
    ends: Indices  # Where it begins in the text, and where each of its lines ends.
    partitions: list[int]
    offsets: list[int]

    def after(self, count: int) -> Offsets:
        last = dict(zip(self.partitions[:count], self.offsets, strict=False))
        return self.before | {partition: offset + 1 for partition, offset in last.items()}


class _TopicSource(Source):
    holds_messages = True

    def __init__(
        self, name: str, control: ReadControl, start: Position, subscription: _Subscription
    ) -> None:
        super().__init__(name, control, start, subscription.follow)
        self._subscription = subscription
        self._batches: list[_Batch] = []

    def chunks(self) -> Iterator[bytes]:
        for messages in self._subscription.batches():
            yield self._lines(messages) if messages else b""

    def _lines(self, messages: list[Any]) -> bytes:
        values = [message.value() or b"" for message in messages]
        if b"\n" in (text := b"".join(values)) or b"\r" in text:
            values = [value.rstrip(b"\r\n").translate(_ON_ONE_LINE) for value in values]
        text = b"\n".join([*values, b""])
        sizes = np.fromiter(map(len, values), np.intp, len(values)) + 1
        batch = _Batch(
            dict(self._subscription.offsets),
            np.append(self.bytes_read, sizes).cumsum(),
            [message.partition() for message in messages],
            [message.offset() for message in messages],
        )
        self._batches.append(batch)
        self._subscription.offsets = batch.after(len(messages))
        self.bytes_read += len(text)
        return text

    def locator(self, offset: int) -> Locator:
        batches = tuple(self._batches)
        self._batches = [batch for batch in batches if batch.ends[-1] >= offset]

        def position(offset: int) -> State:
            batch = next(batch for batch in batches if batch.ends[-1] >= offset)
            offsets = batch.after(int(np.searchsorted(batch.ends[1:], offset, "right")))
            return {"transport": "kafka", "offsets": sorted(offsets.items())}

        return position
