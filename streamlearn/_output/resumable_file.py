"""An output file that a resumed run continues without a gap or a repeat."""

import os
import sys
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from streamlearn._errors import CheckpointError
from streamlearn._file_digest import digest_of, ends_of, read_at
from streamlearn._output.writer import InterruptibleWriter
from streamlearn._storage import State

GLIMPSE_BYTES = 1 << 12


class ResumableFile:
    """A resumed run's file must begin as the checkpoint's `mark` says that it was left.

    What follows may be a killed run's. If `is_unsaved` knows it for that, it is cut off, as it will
    be written again. With no such test nothing is cut, and what is there is not written twice.
    """

    def __init__(
        self, path: str, mark: State | None, is_unsaved: Callable[[bytes], bool] | None = None
    ) -> None:
        self._path, self._closing = path, ExitStack()
        self._file = None
        self._size = self._end = 0  # What this run answers for, and what the file holds.
        if path == "-":
            self._outlet = InterruptibleWriter(sys.stdout.fileno(), "stdout")
        elif Path(path).exists() and not Path(path).is_file():
            self._outlet = InterruptibleWriter.to_device(path)
            self._closing.callback(os.close, self._outlet.fileno())
        else:
            with ExitStack() as closing:
                self._file = closing.enter_context(Path(path).open("a+b", buffering=0))
                self._outlet = InterruptibleWriter(self._file.fileno(), path)
                self._take_up(mark, is_unsaved)
                self._closing = closing.pop_all()
        self.continued = self._size > 0
        self.is_terminal = self._outlet.isatty()

    def _take_up(self, mark: State | None, is_unsaved: Callable[[bytes], bool] | None) -> None:
        assert self._file
        end = self._end = self._file.seek(0, os.SEEK_END)
        if mark and end:
            as_left = self._begins_as(mark)
            self._size = mark["size"] if as_left else 0
            rest = read_at(self._file, self._size, GLIMPSE_BYTES)
            if not (not rest or is_unsaved(rest) if is_unsaved else as_left):
                raise CheckpointError(
                    f"{self._path} is not as the checkpoint left it, and has not been touched; "
                    "move it away, or name a new file"
                )
        if (is_unsaved or not mark) and self._size < end:
            self._end = self._file.truncate(self._size)

    def _begins_as(self, mark: State) -> bool:
        assert self._file
        if mark["size"] not in range(self._end + 1):
            return False
        ends = ends_of(self._file, mark["size"])
        if "digest" in mark:
            return bool(mark["digest"] == digest_of(ends))
        # Version 1 kept no digest.
        return Path(mark["path"]).name == Path(self._path).name and ends[1][-1:] in b"\n"

    def write(self, data: bytes | memoryview) -> None:
        if self._file and self._size < self._end:
            there = read_at(self._file, self._size, len(data))
            if there == data[: len(there)]:
                self._size, data = self._size + len(there), data[len(there) :]
            else:
                self._size = self._end
                if read_at(self._file, self._end - 1, 1) != b"\n":
                    data = b"\n" + data
        self._size += self._outlet.write(data)

    def mark(self) -> State | None:
        """Make what was written durable, and return how to find its end again."""
        if self._file is None:
            return None
        os.fsync(self._file.fileno())
        # Another program may have emptied the file, as logrotate's copytruncate does.
        end = self._file.seek(0, os.SEEK_END)
        size = self._size = min(self._size, end) if self._size < self._end else end
        digest = digest_of(ends_of(self._file, size))
        return {"path": str(Path(self._path).resolve()), "size": size, "digest": digest}

    def close(self) -> None:
        self._closing.close()
