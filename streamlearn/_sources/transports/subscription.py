"""Keeps a Kafka consumer on every partition of a topic, just after the last message that it read.

An offset alone cannot be trusted: the topic may have been made anew, or its log truncated and
written again. The topic's id shows the first. Reading the last message once more shows both.
"""

import time
import zlib
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from streamlearn._errors import DataError
from streamlearn._sources.transports.brokers import PATIENCE_SECONDS, Brokers
from streamlearn._sources.transports.source import POLL_SECONDS, ReadControl, Stopped

if TYPE_CHECKING:
    from confluent_kafka import Consumer
    from confluent_kafka.admin import AdminClient

MAX_MESSAGES = 8192
REFRESH_SECONDS = 3  # The interval between metadata requests, which also detect an outage.
# To wait would not help with these. The last three are about messages that cannot be decoded.
LASTING_ERRORS = "TOPIC_AUTHORIZATION_FAILED", "_BAD_COMPRESSION", "_BAD_MSG", "_NOT_IMPLEMENTED"
NO_TOPIC_ID = "A" * 22  # What brokers before Kafka 2.8 give.


class Bookmark(NamedTuple):
    """A partition's next offset, with the checksum and the time of the message before it."""

    offset: int
    checksum: int | None = None
    timestamp: int = -1

    @classmethod
    def after(cls, message: Any) -> Self:
        return cls(message.offset() + 1, zlib.crc32(message.value() or b""), message.timestamp()[1])


class TopicState(NamedTuple):
    id: str | None
    bookmarks: dict[int, Bookmark]


class Subscription:
    def __init__(
        self,
        brokers: Brokers,
        consumer: "Consumer",
        control: ReadControl,
        state: TopicState,
        follow: bool,
        cluster: Any,
    ) -> None:
        """`cluster` is the metadata that has just come. Unless it has an error, it is used once."""
        self._cluster = None if cluster.topics[brokers.topic].error else cluster
        self._brokers, self._consumer, self._control = brokers, consumer, control
        self.topic_id, self.bookmarks, self.follow = state.id, dict(state.bookmarks), follow
        self.lag: int | None = None  # The messages that are in the topic, and not yet read.
        self._partitions: list[int] = []
        self._is_assigned = self._is_down = False
        self._unread: dict[int, int] | None = None  # Where partitions ended, until they are read.
        self._unverified: set[int] = set()  # Their last message is being read again.
        self._rewound: set[int] = set()  # They are read from their start, for the newer messages.
        self._active_at = self._refreshed_at = time.monotonic()

    def batches(self) -> Iterator[list[Any]]:
        """Yield the messages that have arrived, even if none. `bookmarks` then moves past them."""
        while self.follow or self._unread != {} or not self._is_assigned:
            if self._control.stop.is_set():
                raise Stopped
            if not self._is_assigned or time.monotonic() > self._refreshed_at + REFRESH_SECONDS:
                self._refresh()
            now = time.monotonic()
            messages = self._consumer.consume(MAX_MESSAGES, POLL_SECONDS)
            is_all = len(messages) < MAX_MESSAGES
            is_plain = self._is_assigned and not (self._unverified or self._rewound)
            if not is_plain or any(message.error() for message in messages):
                messages = list(filter(self._is_new, messages))
            before, moved = self.bookmarks, bookmarks_after(messages)
            if messages:
                self._active_at = time.monotonic()
            self._measure_lag(before | moved)
            yield messages
            self.bookmarks = before | moved
            self._unread = self._unread and {
                p: end
                for p, end in self._unread.items()
                if self.bookmarks[p].offset < end or p in self._unverified or p in self._rewound
            }
            if self.follow and is_all and (self._unread == {} or self._is_down):
                self._control.caught_up_at = now
            if not self.follow and time.monotonic() > self._active_at + PATIENCE_SECONDS:
                raise DataError(str(self._brokers.failure()))

    def _is_new(self, message: Any) -> bool:
        if message.error():
            self._handle_error(message)
            return False
        if not self._is_assigned:  # It will come again.
            return False
        partition = message.partition()
        if partition in self._unverified:
            self._unverified.remove(partition)
            old, new = self.bookmarks[partition], Bookmark.after(message)
            if new.offset > old.offset:  # Compaction has removed the last message.
                return True
            if new.checksum != old.checksum:
                self._rewind(partition, f"it has another message at offset {old.offset - 1:,}")
                self._is_assigned = False
            return False
        if partition in self._rewound:
            self._active_at = time.monotonic()
            if 0 <= message.timestamp()[1] <= self.bookmarks[partition].timestamp:
                return False
            self._rewound.remove(partition)
        return True

    def _rewind(self, partition: int, sign: str) -> None:
        has_time = self.bookmarks[partition].timestamp >= 0
        self._rewound.add(partition)
        self._warn(
            partition,
            f"{sign}, so it was truncated or made anew; going on from its "
            + ("first message that is newer than the last one read" if has_time else "start"),
        )

    def _warn(self, partition: int, text: str) -> None:
        self._control.warn(f"{self._brokers.name}, partition {partition}: {text}")

    def _handle_error(self, notice: Any) -> None:
        error, brokers = notice.error(), self._brokers
        if error.code() == error._PARTITION_EOF:  # A transaction's last offset holds no message.
            if self._is_assigned:
                (self._unread or {}).pop(notice.partition(), None)
                self._unverified.discard(notice.partition())
        elif error.code() == error.GROUP_AUTHORIZATION_FAILED:
            pass  # librdkafka looks for the group's coordinator, though we never use the group.
        elif error.fatal() or error.name() in LASTING_ERRORS:
            raise DataError(str(brokers.failure(brokers.scrubbed(error))))
        else:
            if error.code() not in (error._AUTO_OFFSET_RESET, error._UNKNOWN_PARTITION):
                brokers.last_error = brokers.scrubbed(error)
                self._note_outage(brokers.failure(brokers.last_error))
            self._is_assigned = False
            self._control.stop.wait(10 * POLL_SECONDS)

    def _note_outage(self, problem: ConnectionError) -> None:
        if not self._is_down:
            self._control.warn(f"{problem}; waiting")
        self._is_down = True

    def _refresh(self) -> None:
        from confluent_kafka import KafkaException

        brokers = self._brokers
        try:
            if self.follow or not self._is_assigned:
                cluster, self._cluster = self._cluster, None
                cluster = cluster or brokers.describe(self._consumer, lambda: None, waits=False)
                partitions = sorted(cluster.topics[brokers.topic].partitions)
                self._is_assigned &= partitions == self._partitions
                self._partitions = partitions
                if cluster.controller_id in cluster.brokers:  # Only a controller tells the id.
                    self._check_topic_id()
            if not self._is_assigned:
                self._assign()
            elif self._is_down:
                self._control.warn(f"{brokers.name} is back")
                self._is_down = False
        except ConnectionError as error:
            self._note_outage(error)
        except KafkaException as error:
            self._note_outage(brokers.failure(brokers.scrubbed(error.args[0])))
        self._refreshed_at = time.monotonic()

    @cached_property
    def _admin(self) -> "AdminClient":
        from confluent_kafka.admin import AdminClient

        return self._brokers.client(AdminClient, {}, {})

    def _check_topic_id(self) -> None:
        from confluent_kafka import KafkaException, TopicCollection

        name = self._brokers.topic
        try:
            futures = self._admin.describe_topics(TopicCollection([name]), request_timeout=2)
            found = str(futures[name].result().topic_id)
        except KafkaException:  # The last messages are still checked.
            return
        if found != NO_TOPIC_ID:
            if self.topic_id not in (None, found):
                self._control.warn(
                    f"{self._brokers.name} was made anew, so it is read from its start"
                )
                self.bookmarks, self._rewound, self._is_assigned = {}, set(), False
            self.topic_id = found

    def _assign(self) -> None:
        from confluent_kafka import TopicPartition

        topic, is_new, held = self._brokers.topic, not self.bookmarks, {}
        for partition in self._partitions:
            ends = self._consumer.get_watermark_offsets(TopicPartition(topic, partition), timeout=5)
            if ends is None:
                raise self._brokers.failure(f"partition {partition} has no leader that answers")
            held[partition] = ends
        self._unverified = set()
        starts = {p: self._start_of(p, *ends, is_new) for p, ends in held.items()}
        self._consumer.assign([TopicPartition(topic, p, start) for p, start in starts.items()])
        if self._unread is None:
            self._active_at = time.monotonic()
        self._unread, self._is_assigned = {p: end for p, (_, end) in held.items()}, True

    def _start_of(self, partition: int, first: int, end: int, is_new_topic: bool) -> int:
        mark = self.bookmarks.get(partition)
        if mark is None or mark.offset < first:
            self.bookmarks[partition] = Bookmark(first)
            if mark:
                lost = f"offsets {mark.offset:,} to {first - 1:,}"
                self._warn(partition, f"{lost} expired before they were read, and are lost")
            elif not is_new_topic:
                self._warn(partition, f"this one is new, and is read from offset {first:,}")
            return first
        if mark.offset > end and partition not in self._rewound:
            self._rewind(partition, f"it ends before offset {mark.offset:,}")
        if partition in self._rewound:
            return first
        if mark.checksum is None or mark.offset == first:
            return mark.offset
        self._unverified.add(partition)
        return mark.offset - 1

    def _measure_lag(self, bookmarks: dict[int, Bookmark]) -> None:
        """Each fetch brings the partition's end, so this asks nothing of the brokers."""
        from confluent_kafka import TopicPartition

        if self._is_assigned:
            topic, watermarks = self._brokers.topic, self._consumer.get_watermark_offsets
            ends = {
                p: watermarks(TopicPartition(topic, p), cached=True)[1] for p in self._partitions
            }
            ends |= {p: max(ends[p], end) for p, end in (self._unread or {}).items()}
            self.lag = sum(max(0, end - bookmarks[p].offset) for p, end in ends.items())


def bookmarks_after(messages: list[Any]) -> dict[int, Bookmark]:
    last = {message.partition(): message for message in messages}
    return {partition: Bookmark.after(message) for partition, message in last.items()}
