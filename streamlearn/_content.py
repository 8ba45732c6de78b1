"""Knows a file by what it holds: both ends of its first so many bytes."""

import zlib
from io import BufferedIOBase, RawIOBase

END_BYTES = 1 << 16

Readable = RawIOBase | BufferedIOBase


def read_at(file: Readable, position: int, most: int) -> bytes:
    file.seek(position)
    return file.read(most) or b""


def ends_of(file: Readable, size: int) -> tuple[bytes, bytes]:
    span = min(size, END_BYTES)
    return read_at(file, 0, span), read_at(file, size - span, span)


def digest_of(ends: tuple[bytes, bytes]) -> int:
    return zlib.crc32(ends[1], zlib.crc32(ends[0]))
