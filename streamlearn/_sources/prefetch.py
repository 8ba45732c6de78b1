"""Reads ahead in a thread, so that parsing and learning overlap."""

import queue
import threading
from collections.abc import Callable, Generator, Iterator
from contextlib import closing

from streamlearn._sources.block import Block

BLOCKS_AHEAD = 2
TICK_SECONDS = 0.25


def read_in_thread(
    blocks: Generator[Block, None, None],
    put: Callable[[Block], None],
    end: Callable[[BaseException], None],
) -> threading.Thread:
    """Give each block to `put`. Then give `end` the error, or `StopIteration` if there was none."""

    def read() -> None:
        try:
            with closing(blocks):
                for block in blocks:
                    put(block)
            raise StopIteration
        except BaseException as ending:
            end(ending)

    thread = threading.Thread(target=read, daemon=True)
    thread.start()
    return thread


def read_ahead(
    blocks: Generator[Block, None, None], stop: threading.Event
) -> Generator[Block | None, None, None]:
    """Yield the blocks, and None at intervals while none is ready.

    After `stop` is set, the blocks already read are still yielded, since a pipe cannot be reread.
    """
    ahead: queue.Queue[Block | BaseException] = queue.Queue(BLOCKS_AHEAD)
    read_in_thread(blocks, ahead.put, ahead.put)
    item = None
    try:
        while not isinstance(item := _next_or_none(ahead), BaseException):
            yield item
    finally:
        # A thread left inside polars can crash the interpreter as it exits.
        while not isinstance(item, BaseException):
            stop.set()
            item = ahead.get()
    if not isinstance(item, StopIteration):
        raise item


def _next_or_none(ahead: "queue.Queue[Block | BaseException]") -> Block | BaseException | None:
    try:
        return ahead.get(timeout=TICK_SECONDS)
    except queue.Empty:
        return None


def cut(block: Block, room: Callable[[], int]) -> Iterator[Block]:
    """Yield the block in pieces, each of at most `room()` events."""
    while (count := room()) < len(block):
        head, block = block.split(count)
        yield head
    yield block
