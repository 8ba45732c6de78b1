"""A cheap checksum of a file's prefix, from the first and last 64 KiB of that prefix."""

import zlib
from io import BufferedIOBase, RawIOBase

END_BYTES = 1 << 16

Readable = RawIOBase | BufferedIOBase


def read_at(file: Readable, position: int, most: int) -> bytes:
    file.seek(position)
    return file.read(most) or b""


def ends_of(file: Readable, size: int) -> tuple[bytes, bytes]:
    """Return the start and the end of the file's first `size` bytes."""
    span = min(size, END_BYTES)
    return read_at(file, 0, span), read_at(file, size - span, span)


def extended(ends: tuple[bytes, bytes], chunk: bytes) -> tuple[bytes, bytes]:
    """Return the ends of some bytes, once a chunk has been added to them."""
    head, tail = ends
    return head + chunk[: END_BYTES - len(head)], (tail + chunk[-END_BYTES:])[-END_BYTES:]


def digest_of(ends: tuple[bytes, bytes]) -> int:
    return zlib.crc32(ends[1], zlib.crc32(ends[0]))
