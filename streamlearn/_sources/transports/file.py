"""Files, which may grow, move and be rotated, while they are read or between runs."""

import os
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from streamlearn._errors import DataError
from streamlearn._file_digest import ends_of, extended, read_at
from streamlearn._sources.formats.registry import FORMATS
from streamlearn._sources.transports import fingerprints
from streamlearn._sources.transports.fingerprints import (
    FileMatcher,
    Fingerprint,
    file_positions,
    is_older_copy,
    matches,
)
from streamlearn._sources.transports.positions import Locator, Position, Positions
from streamlearn._sources.transports.source import (
    POLL_SECONDS,
    CutOff,
    ReadControl,
    Source,
    Stopped,
    Transport,
)
from streamlearn._storage import State

# Files of these kinds are written whole.
FINISHED = (
    ".gz",
    *(suffix for each in FORMATS.values() if each.magic for suffix in each.extensions),
)


class File(Transport):
    def __init__(self, name: str, follow: bool) -> None:
        super().__init__(name, follow)
        # A symbolic link may be repointed, so only its folder is resolved.
        self._path = Path(name).parent.resolve() / Path(name).name
        self._positions = Positions()
        # The saved positions of the file that had this name when the run began, of the one that had
        # it before a rotation, and of the last one with a related name.
        self._own: Position | None = None
        self._before: Position | None = None
        self._related: Position | None = None
        self._finished: list[Fingerprint] = []
        self._is_old_copy = False

    @classmethod
    def accepts(cls, name: str) -> bool:
        return True

    def may_grow_beside(self, later: Sequence[str]) -> bool:
        """To follow log.csv.1 beside log.csv would read each rotated file twice."""
        own = Path(self.name)
        is_rotated = any(
            fingerprints.are_related(own.name, other.name)
            and (own.name.startswith(other.name) or _has_digits(own) > _has_digits(other))
            for other in map(Path, later)
            if other.parent == own.parent
        )
        return not (is_rotated or own.suffix.lower() in FINISHED)

    def check(self) -> None:
        if Path(self.name).is_dir():
            raise DataError(f"{self.name} is a folder; name the files in it")
        (Path(self.name).parent if self.follow else Path(self.name)).stat()

    @property
    def size(self) -> int | None:
        return None if self.follow else self._path.stat().st_size

    @property
    def path(self) -> str:
        return self.name

    def resume(self, positions: Positions) -> str:
        self._positions, known = positions, fingerprints.saved_files(positions)
        self._own = self._claim(known) if _has_bytes(self._path) else None
        if self._own and self._own.offset:
            return f"going on with {self.name} from line {self._own.line:,}"
        if self._is_old_copy:
            return f"passing over {self.name}, which is an older copy of a file that was learned"
        for position, fingerprint in known:
            name = fingerprint.path.rpartition(os.sep)[2]
            if position.offset and fingerprints.are_related(name, self._path.name):
                self._related = position
                if name == self._path.name and self._had_this_name(fingerprint):
                    self._before = position
        return super().resume(positions)

    @property
    def is_rewritten(self) -> bool:
        last = self._last_at_this_name()
        old = last and Fingerprint(**last.transport_state)
        return bool(old and not fingerprints.find_rotated(self._path, old))

    def _had_this_name(self, fingerprint: Fingerprint) -> bool:
        """Whether a file of this name was in this folder, which may since have been moved."""
        folder = Path(fingerprint.path).parent
        if folder == self._path.parent or not folder.exists():
            return True
        return fingerprints.find_rotated(self._path, fingerprint) is not None

    def _claim(self, known: list[tuple[Position, Fingerprint]]) -> Position | None:
        """Find or create the file's position. Two sources of one run never share a position."""
        positions = self._positions
        with self._path.open("rb", buffering=0) as file:
            status, matcher = os.fstat(file.fileno()), FileMatcher(file)
            same_inode = (match for match in known if match[1].inode == status.st_ino)
            found = [match for match in same_inode if matcher.matches(match[1])]
            found = found or [match for match in known if matcher.matches(match[1])]
            size = status.st_size
            whole = Fingerprint.of(self._path, status.st_ino, size, ends_of(file, size))
        if not (found or self.follow):
            written = status.st_mtime_ns
            self._is_old_copy = any(is_older_copy(whole, written, each) for _, each in known)
            if self._is_old_copy:
                return None
        position, fingerprint = max(
            found,
            key=lambda match: (match[0].key not in positions.claimed, match[0].offset),
            default=(Position(), whole),
        )
        if position.key is None or position.key in positions.claimed:
            position = replace(position, key=positions.new_key())
        fingerprint = replace(fingerprint, path=str(self._path), inode=status.st_ino)
        position = position.at(vars(fingerprint))
        positions.claimed.add(position.key)
        positions.record(position)
        return position

    def sources(self, control: ReadControl) -> Generator[Source, None, None]:
        self.check()
        if self._is_old_copy:
            return
        last = self._last_at_this_name()
        path = last and self._find(last, control)
        if self.follow and not (path or self._path.exists()):
            control.warn(f"waiting for {self.name}, which does not exist yet")
        path = path or self._wait(lambda: self._path if _has_bytes(self._path) else None, control)
        while True:
            name = self.name if path == self._path else str(Path(self.name).with_name(path.name))
            source = _FileSource(name, control, self.follow, self._path, self._is_known)
            with closing(source):
                starts = filter(source.matches, filter(None, (last, self._own)))
                source.position = next(starts, None) or Position(self._positions.new_key())
                rotated = bool(last and last.offset)
                source.predecessor = last if rotated else self._related
                source.is_rotated = rotated and self.follow
                yield source
                if path == self._path and not self.follow:
                    return
                self._finished.append(source.fingerprint())
                last = source.position if source.position.offset else last
                path = self._wait(source.successor, control)
            following = "the new file" if path == self._path else path.name
            control.warn(f"{self.name} was rotated; going on from the start of {following}")

    def _last_at_this_name(self) -> Position | None:
        """Return the position of an earlier file of this name, unless another source uses it."""
        own, before = self._own, self._before
        if before and before.key not in self._positions.claimed:
            return before
        return own if own and not matches(self._path, Fingerprint(**own.transport_state)) else None

    def _find(self, position: Position, control: ReadControl) -> Path | None:
        path = fingerprints.find_rotated(self._path, Fingerprint(**position.transport_state))
        control.warn(
            f"{self.name} has become {path.name}; going on with that first, from line "
            f"{position.line:,}"
            if path
            else f"the file that was {self.name} is gone or changed; {_out_of_reach(position)}"
        )
        return path

    def _wait(self, find: Callable[[], Path | None], control: ReadControl) -> Path:
        while not (path := find()) and self.follow:
            control.caught_up_at = time.monotonic()
            if control.stop.wait(POLL_SECONDS):
                raise Stopped
        return path or self._path

    def _is_known(self, path: Path) -> bool:
        others = self._positions.claimed - {self._own and self._own.key}
        known = [
            fingerprint
            for position, fingerprint in file_positions(self._positions.all())
            if position.offset or position.key in others
        ]
        return matches(path, *self._finished, *known)


class _FileSource(Source):
    """One file's bytes. If rotation copies them to another file, reading continues there."""

    is_file = True

    def __init__(
        self,
        name: str,
        control: ReadControl,
        follow: bool,
        named_path: Path,
        is_known: Callable[[Path], bool],
    ) -> None:
        super().__init__(name, control, Position(), follow)
        self._named_path, self._is_known = named_path, is_known
        self._path = Path(name)
        self._file = self._path.open("rb", buffering=0)
        # The ends of the bytes that were read, to detect that the file has changed.
        self._ends = b"", b""
        self._content: list[int] | None = None  # As in a fingerprint.

    def close(self) -> None:
        self._file.close()

    def matches(self, position: Position) -> bool:
        return FileMatcher(self._file).matches(Fingerprint(**position.transport_state))

    def fingerprint(self) -> Fingerprint:
        inode = os.fstat(self._file.fileno()).st_ino
        fingerprint = Fingerprint.of(self._named_path, inode, self.bytes_read, self._ends)
        return replace(fingerprint, verbatim=self.verbatim, content=self._content)

    def unzipped(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        size, ends = 0, (b"", b"")
        for chunk in super().unzipped(chunks):
            size, ends = size + len(chunk), extended(ends, chunk)
            content = Fingerprint.of(self._named_path, 0, size, ends)
            self._content = [size, content.digest, content.head or 0]
            yield chunk

    def locator(self, offset: int) -> Locator:
        return partial(_state_at, self._path, self.fingerprint())

    def seek(self, size: int) -> None:
        self.bytes_read, self._ends = size, ends_of(self._file, size)

    def chunks(self) -> Iterator[bytes]:
        while not self.control.stop.is_set():
            # This is checked first, so that what was written before the rotation is still read.
            successor = self.successor() if self.follow else None
            now, wanted = time.monotonic(), self._next_size()
            chunk = read_at(self._file, self.bytes_read, wanted)
            if self._is_changed():
                if not self._move_to(
                    fingerprints.find_rotated(self._named_path, self.fingerprint())
                ):
                    self.control.warn(f"{self.name} was cut short; {_out_of_reach(self.position)}")
                    raise CutOff
            elif chunk:
                self._ends = extended(self._ends, chunk)
                self.bytes_read += len(chunk)
                yield chunk
                if len(chunk) < wanted and self.follow and not successor:
                    self.control.caught_up_at = now
            elif not self.follow:
                return
            elif not successor:
                yield b""
                self.control.caught_up_at = now
                self.control.stop.wait(POLL_SECONDS)
            elif not self._move_to(successor):
                raise CutOff
        raise Stopped

    def _next_size(self) -> int:
        """End a chunk at a line break if one is near, or it would be copied to join the next."""
        most = self.control.chunk_bytes
        near = most // 256
        ending = read_at(self._file, self.bytes_read + most - near, near)
        return most - near + (ending.rfind(b"\n") + 1 or near)

    def successor(self) -> Path | None:
        """Return the next file once it is in use. Until then a writer may append to this one."""
        path = self._named_path
        with suppress(FileNotFoundError):
            in_place = os.path.samestat(path.stat(), os.fstat(self._file.fileno()))
            if in_place and not self._is_changed():
                return None
        rotated = fingerprints.find_rotated(path, self.fingerprint())
        between = rotated and fingerprints.rotated_after(path, rotated, self._is_known)
        return between or (path if _has_bytes(path) else None)

    def _is_changed(self) -> bool:
        return ends_of(self._file, self.bytes_read) != self._ends

    def _move_to(self, path: Path | None) -> bool:
        """Continue in another file, if it begins with all that was read."""
        if path is None:
            return False
        file = path.open("rb", buffering=0)
        if moved := ends_of(file, self.bytes_read) == self._ends:
            self._path, self._file, file = path, file, self._file
        file.close()
        return moved


def _state_at(path: Path, fingerprint: Fingerprint, offset: int) -> State:
    if fingerprint.verbatim and fingerprint.size > offset:
        with suppress(OSError), path.open("rb", buffering=0) as file:
            fingerprint = fingerprint.narrowed(file, offset)
    return vars(fingerprint)


def _has_digits(path: Path) -> bool:
    return any(map(str.isdigit, path.name))


def _has_bytes(path: Path) -> bool:
    with suppress(FileNotFoundError):
        return path.stat().st_size > 0
    return False


def _out_of_reach(position: Position) -> str:
    return f"any rows that it had from line {position.line:,} on are out of reach"
