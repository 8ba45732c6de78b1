"""Reads several sources at once, each in a thread, and merges their blocks into one stream.

With times, the next row is always the earliest of the sources' next rows. A row that is later than
most of the few after it is misdated, and takes their time, or it would hold its source back. Those
rules look only at unread rows, so a resumed run goes on as an unbroken one would. Without times, a
block waits until the sources before its own have been read up to the moment when it was read.
"""

import math
import threading
import time
from collections import deque
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from streamlearn._arrays import Floats
from streamlearn._kernel.features import timestamps_of
from streamlearn._sources.block import Block
from streamlearn._sources.interleaved import interleaved
from streamlearn._sources.prefetch import BLOCKS_AHEAD, read_in_thread
from streamlearn._sources.transports.source import POLL_SECONDS, ReadControl, Stopped

IDLE_SECONDS = 1  # A source that has had no row for so long no longer holds the others back.
ROWS_AHEAD = 5  # A row's time is checked against so many after it. A live run waits for them.


@dataclass(repr=False, eq=False)
class _Head:
    """What is left of a block that has been read."""

    block: Block
    times: Floats  # NaN where a row has none.
    read_at: float
    caught_up_at: float  # The source's, before this block.


class SourceThread:
    """Reads one source a few blocks ahead. All threads share the condition `changed`."""

    def __init__(
        self,
        blocks: Generator[Block, None, None],
        control: ReadControl,
        changed: threading.Condition,
    ) -> None:
        self.control, self._changed = control, changed
        self.heads: deque[_Head] = deque()
        self.ending: BaseException | None = None
        self.is_closed = self.has_rows = self.has_times = self.has_only_labels = False
        self.last_read_at = -math.inf
        self.thread = read_in_thread(blocks, self._put, self._end)

    def _end(self, ending: BaseException) -> None:
        with self._changed:
            self.ending = ending
            self._changed.notify_all()

    def _put(self, block: Block) -> None:
        times = timestamps_of(block.features, block.rows)[:, 0]
        with self._changed:
            self.last_read_at = time.monotonic()
            if len(block) and not self.has_rows:
                self.has_rows, self.has_only_labels = True, bool(block.is_labelled.all())
            self.has_times |= not np.isnan(times).all()
            self.heads.append(_Head(block, times, self.last_read_at, self.control.caught_up_at))
            self._changed.notify_all()
            self._changed.wait_for(lambda: self._has_room() or self.is_closed)

    def _has_room(self) -> bool:
        return len(self.heads) <= BLOCKS_AHEAD or len(self._times_ahead()) < ROWS_AHEAD

    def _times_ahead(self) -> list[float]:
        """Return the times of the first rows after the first block."""
        times = (time for head in islice(self.heads, 1, None) for time in head.times)
        return list(islice(times, ROWS_AHEAD))

    @property
    def has_begun(self) -> bool:
        return bool(self.heads or self.ending or self.control.caught_up_at > -math.inf)

    def is_past(self, moment: float) -> bool:
        """Whether all that it held at that moment has been taken."""
        if self.heads:
            return self.heads[0].caught_up_at > moment
        return self.ending is not None or self.control.caught_up_at > moment

    def is_idle_since(self, moment: float) -> bool:
        quiet_at = max(moment, self.last_read_at + IDLE_SECONDS)
        return self.ending is not None or self.control.caught_up_at > quiet_at

    def merge_times(self, moment: float) -> Floats | None:
        """Return the times by which to merge the first block, or None until they are known."""
        ahead = self._times_ahead()
        if len(ahead) < ROWS_AHEAD and not self.is_idle_since(moment):
            return None
        return _in_order(self.heads[0].times, ahead)

    def take(self, count: int) -> Block:
        head = self.heads[0]
        if count == len(head.block):
            return self.heads.popleft().block
        taken, head.block = head.block.split(count)
        head.times = head.times[count:]
        return taken


def _in_order(times: Floats, ahead: list[float]) -> Floats:
    """A row that is earlier than the row before it, or has no time, gets that row's time."""
    known = np.append(times, ahead)
    if (known[:-1] <= known[1:]).all() and not np.isnan(times[0]):
        return times
    padded = np.pad(known, (0, ROWS_AHEAD - len(ahead)), "edge")
    following = np.sort(sliding_window_view(padded[1:], ROWS_AHEAD))
    times = np.where(times > following[:, ROWS_AHEAD // 2], following[:, 0], times)
    return np.fmax.accumulate(np.fmax(times, -np.inf))


def merged(
    sources: Sequence[tuple[Generator[Block, None, None], ReadControl]],
    by_time: bool,
    labels_first: bool,
) -> Iterator[Block]:
    """With `labels_first`, sources of labels go before the others where no times decide."""
    changed = threading.Condition()
    threads: list[SourceThread] = []
    try:
        # They begin in turn, so that their headers are met in the same order in every run.
        for blocks, control in sources:
            threads.append(SourceThread(blocks, control, changed))
            with changed:
                while not threads[-1].has_begun:
                    changed.wait(POLL_SECONDS)
        while True:
            with changed:
                while (block := _next_block(threads, by_time, labels_first)) is None:
                    if all(each.ending and not each.heads for each in threads):
                        _raise_stop(threads)
                        return
                    changed.wait(POLL_SECONDS)
                changed.notify_all()
            yield block
    finally:
        _close(threads, changed)


def _next_block(threads: list[SourceThread], by_time: bool, labels_first: bool) -> Block | None:
    for each in threads:
        if each.heads and not len(each.heads[0].block):  # It has only bad rows.
            return each.take(0)
        # After a stop the others' rows would be out of order. Only a pipe's must still be taken.
        goes_on = isinstance(each.ending, Stopped) and not all(
            t.control.replayable for t in threads
        )
        if each.ending and not (each.heads or goes_on or isinstance(each.ending, StopIteration)):
            raise each.ending
    if by_time and all(each.has_times for each in threads if each.has_rows):
        return _earliest(threads)
    if labels_first:
        threads = sorted(threads, key=lambda each: not each.has_only_labels)
    for i, each in reversed([*enumerate(threads)]):
        if each.heads and all(before.is_past(each.heads[0].read_at) for before in threads[:i]):
            return each.take(len(each.heads[0].block))
    return None


def _earliest(threads: list[SourceThread]) -> Block | None:
    """Return the rows in order of time, up to the end of the first block to run out."""
    ready = [each for each in threads if each.heads]
    moment = max((each.heads[0].read_at for each in ready), default=None)
    if moment is None or not all(each.heads or each.is_idle_since(moment) for each in threads):
        return None
    if len(ready) == 1:
        return ready[0].take(len(ready[0].heads[0].block))
    heads = [times for each in ready if (times := each.merge_times(moment)) is not None]
    if len(heads) < len(ready):
        return None
    end, first = min((head[-1], k) for k, head in enumerate(heads))
    counts = [  # Among equal times, the source that was named first goes first.
        int(np.searchsorted(head, end, "right" if k <= first else "left"))
        for k, head in enumerate(heads)
    ]
    times = np.concatenate([head[:n] for head, n in zip(heads, counts, strict=True)])
    parts = [each.take(n) for each, n in zip(ready, counts, strict=True) if n]
    return interleaved(parts, np.argsort(times, kind="stable"))


def _raise_stop(threads: list[SourceThread]) -> None:
    if any(isinstance(each.ending, Stopped) for each in threads):
        raise Stopped


def _close(threads: list[SourceThread], changed: threading.Condition) -> None:
    with changed:
        for each in threads:
            each.is_closed = True
            if not each.ending:
                each.control.stop.set()
        changed.notify_all()
    for each in threads:
        each.thread.join()
