"""An output file that a resumed run continues without a gap or a repeat."""

import os
import sys
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path

from streamlearn._errors import CheckpointError
from streamlearn._file_digest import digest_of, ends_of, read_at
from streamlearn._output.writer import InterruptibleWriter
from streamlearn._storage import State
from streamlearn._system import sync_folder

PEEK_BYTES = 1 << 12


class ResumableFile:
    """On resuming, the file must begin with the bytes that the checkpoint's `mark` describes.

    A killed run may have written more after them. If `is_unsaved` recognises that tail, it is cut
    off, as it will be written again. Without `is_unsaved`, nothing is cut, and lines that are there
    already are not written twice.
    """

    def __init__(
        self, path: str, mark: State | None, is_unsaved: Callable[[bytes], bool] | None = None
    ) -> None:
        self._path, self._closing = path, ExitStack()
        self._file = None
        self._size = self._end = 0  # The bytes written by the run, and those in the file.
        if path == "-":
            self._writer = InterruptibleWriter(sys.stdout.fileno(), "stdout")
        elif Path(path).exists() and not Path(path).is_file():
            self._writer = InterruptibleWriter.to_device(path)
            self._closing.callback(os.close, self._writer.fileno())
        else:
            with ExitStack() as closing:
                self._file = closing.enter_context(Path(path).open("a+b", buffering=0))
                self._writer = InterruptibleWriter(self._file.fileno(), path)
                self._resume(mark, is_unsaved)
                if not self._size:  # A checkpoint must not outlive the new file's name in a crash.
                    with suppress(PermissionError):
                        sync_folder(Path(path).resolve().parent)
                self._closing = closing.pop_all()
        self.continued = self._size > 0
        self.is_terminal = self._writer.isatty()

    def _resume(self, mark: State | None, is_unsaved: Callable[[bytes], bool] | None) -> None:
        assert self._file
        end = self._end = self._file.seek(0, os.SEEK_END)
        if mark and end:
            as_left = self._starts_with(mark)
            self._size = mark["size"] if as_left else 0
            rest = read_at(self._file, self._size, PEEK_BYTES)
            if not (not rest or is_unsaved(rest) if is_unsaved else as_left):
                raise CheckpointError(
                    f"{self._path} is not as the checkpoint left it, and has not been touched; "
                    "move it away, or name a new file"
                )
        if (is_unsaved or not mark) and self._size < end:
            self._end = self._file.truncate(self._size)

    def _starts_with(self, mark: State) -> bool:
        assert self._file
        if mark["size"] not in range(self._end + 1):
            return False
        ends = ends_of(self._file, mark["size"])
        if mark["digest"] is None:  # Then only the file's name and a line's end can be checked.
            return Path(mark["path"]).name == Path(self._path).name and ends[1][-1:] in b"\n"
        return bool(mark["digest"] == digest_of(ends))

    def write(self, data: bytes | memoryview) -> None:
        if self._file and self._size < self._end:
            there = read_at(self._file, self._size, len(data))
            if there == data[: len(there)]:
                self._size, data = self._size + len(there), data[len(there) :]
            else:
                self._size = self._end
                if read_at(self._file, self._end - 1, 1) != b"\n":
                    data = b"\n" + data
        self._size += self._writer.write(data)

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
