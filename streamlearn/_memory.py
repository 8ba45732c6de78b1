"""Refuses to let the models grow into the memory that saving and reporting will need."""

import re
from contextlib import suppress
from pathlib import Path

import numpy as np

from streamlearn._errors import OutOfRoom

RESERVE = 128 << 20
STRIDE = 16 << 20  # Asking the system is slow, so it is done once for this much growth.
OVERHEAD = 1024  # Of the objects around one model's arrays.
CGROUP = Path("/sys/fs/cgroup")

_unchecked = 0


def claim(size: int) -> None:
    """Call this before allocating so many bytes of learned state."""
    global _unchecked
    _unchecked += size + OVERHEAD
    if _unchecked >= STRIDE:
        if not has_room(size):
            raise OutOfRoom(
                "the models would outgrow the memory that this process may use; "
                "give it more, or use fewer keys or columns"
            )
        _unchecked = 0


def has_room(size: int) -> bool:
    if not size:
        return True
    try:
        np.empty(size + RESERVE, np.uint8)  # Meets a limit on addresses, and touches no page.
    except (MemoryError, ValueError):
        return False
    return all(size + RESERVE <= free for free in _free_bytes())


def _free_bytes() -> list[int]:
    """Return what Linux says that the machine and the container have left, where it does."""
    free = []
    with suppress(OSError, IndexError):
        free.append(1024 * _figure(Path("/proc/meminfo"), "MemAvailable:"))
    with suppress(OSError, IndexError):
        free.append(_figure(CGROUP / "memory.max", "") - _figure(CGROUP / "memory.stat", "anon"))
    return free


def _figure(path: Path, name: str) -> int:
    return int(re.findall(rf"^{name} *(\d+)", path.read_text(), re.M)[0])
