"""Wrappers for the system calls that only POSIX systems have."""

import os
import select
import signal
import stat
import struct
import sys
from contextlib import suppress
from pathlib import Path

if sys.platform != "win32":
    import fcntl
    import termios

HANG_UP: int | None = getattr(signal, "SIGHUP", None)
# A writable pipe accepts this many bytes without blocking.
WHOLE_WRITE: int = getattr(select, "PIPE_BUF", 512)
_AT_ONCE, _BINARY = getattr(os, "O_NONBLOCK", 0), getattr(os, "O_BINARY", 0)


def open_at_once(path: str | Path, flags: int) -> int:
    """Open without blocking: waiting for a FIFO's other end would make us ignore signals."""
    return os.open(path, flags | _AT_ONCE | _BINARY, 0o666)


def is_regular(descriptor: int) -> bool:
    return stat.S_ISREG(os.fstat(descriptor).st_mode)


def readable(descriptor: int, seconds: float) -> bool:
    return sys.platform == "win32" or bool(select.select([descriptor], [], [], seconds)[0])


def writable(descriptor: int, seconds: float) -> bool:
    return sys.platform == "win32" or bool(select.select([], [descriptor], [], seconds)[1])


def bytes_waiting(descriptor: int) -> int:
    """Return how much has been written to a pipe, a socket or a terminal, and not yet read."""
    if sys.platform != "win32" and not is_regular(descriptor):
        with suppress(OSError):
            return int(struct.unpack("i", fcntl.ioctl(descriptor, termios.FIONREAD, bytes(4)))[0])
    return 0


def widen_pipe(descriptor: int, size: int) -> None:
    if sys.platform == "linux":
        with suppress(OSError):
            fcntl.fcntl(descriptor, fcntl.F_SETPIPE_SZ, size)


def sync_folder(path: Path) -> None:
    """Flush a folder's entries to disk, which makes a rename in it durable."""
    if sys.platform != "win32":
        folder = os.open(path, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
