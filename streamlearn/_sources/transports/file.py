"""Files, which may grow, move and be rotated, while they are read or between runs."""

import os
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from streamlearn._content import END_BYTES, ends_of, read_at
from streamlearn._errors import DataError
from streamlearn._sources.transports import imprints
from streamlearn._sources.transports.imprints import Imprint, Probe, file_places, holds
from streamlearn._sources.transports.places import Mark, Place, Places
from streamlearn._sources.transports.source import (
    POLL_SECONDS,
    CutOff,
    Reading,
    Source,
    Stopped,
    Transport,
)
from streamlearn._storage import State


class File(Transport):
    def __init__(self, name: str, follow: bool) -> None:
        super().__init__(name, follow)
        self._path = Path(name).parent.resolve() / Path(name).name  # A link may be pointed anew.
        self._places = Places()
        self._own: Place | None = None  # Of the file that had the name when the run began.
        self._before: Place | None = None  # Of the one that had it until a rotation.
        self._kin: Place | None = None  # Of the last with a name like it.
        self._finished: list[Imprint] = []
        self._spent = False

    @classmethod
    def accepts(cls, name: str) -> bool:
        return True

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

    def resume(self, places: Places) -> str:
        self._places, known = places, imprints.saved_files(places)
        self._own = self._claim(known) if _has_bytes(self._path) else None
        if self._own and self._own.offset:
            return f"going on with {self.name} from line {self._own.line:,}"
        if self._spent:
            return f"passing over {self.name}, which is an older copy of a file that was learned"
        for place, imprint in known:
            name = imprint.path.rpartition(os.sep)[2]
            if place.offset and imprints.are_kin(name, self._path.name):
                self._kin = place
                if name == self._path.name and self._had_this_name(imprint):
                    self._before = place
        return super().resume(places)

    def _had_this_name(self, imprint: Imprint) -> bool:
        """Whether a namesake was in this folder, which may have been moved or copied since."""
        folder = Path(imprint.path).parent
        if folder == self._path.parent or not folder.exists():
            return True
        return imprints.find_rotated(self._path, imprint) is not None

    def _claim(self, known: list[tuple[Place, Imprint]]) -> Place | None:
        """Find the file's place, or give it one. Two sources of one run never share a place."""
        places = self._places
        with self._path.open("rb", buffering=0) as file:
            status, probe = os.fstat(file.fileno()), Probe(file)
            same_inode = (fit for fit in known if fit[1].inode == status.st_ino)
            fits = [fit for fit in same_inode if probe.holds(fit[1])]
            fits = fits or [fit for fit in known if probe.holds(fit[1])]
            size = status.st_size
            whole = Imprint.of(self._path, status.st_ino, size, ends_of(file, size))
        if not (fits or self.follow):
            written = status.st_mtime_ns
            self._spent = any(imprints.is_older_copy(whole, written, each) for _, each in known)
            if self._spent:
                return None
        place, imprint = max(
            fits,
            key=lambda fit: (fit[0].key not in places.claimed, fit[0].offset),
            default=(Place(), whole),
        )
        if place.key is None or place.key in places.claimed:
            place = replace(place, key=places.new_key())
        place = place.at(vars(replace(imprint, path=str(self._path), inode=status.st_ino)))
        places.claimed.add(place.key)
        places.record(place)
        return place

    def sources(self, reading: Reading) -> Generator[Source, None, None]:
        self.check()
        if self._spent:
            return
        last = self._last_at_this_name()
        path = last and self._find(last, reading)
        if self.follow and not (path or self._path.exists()):
            reading.warn(f"waiting for {self.name}, which does not exist yet")
        path = path or self._wait(lambda: self._path if _has_bytes(self._path) else None, reading)
        while True:
            name = self.name if path == self._path else str(Path(self.name).with_name(path.name))
            with closing(_Log(name, reading, self.follow, self._path, self._is_known)) as log:
                starts = (place for place in (last, self._own) if place and log.holds(place))
                log.place = next(starts, None) or Place(self._places.new_key())
                rotated = bool(last and last.offset)
                log.predecessor = last if rotated else self._kin
                log.is_sequel = rotated and self.follow
                yield log
                if path == self._path and not self.follow:
                    return
                self._finished.append(log.imprint())
                last = log.place if log.place.offset else last
                path = self._wait(log.successor, reading)
            following = "the new file" if path == self._path else path.name
            reading.warn(f"{self.name} was rotated; going on from the start of {following}")

    def _last_at_this_name(self) -> Place | None:
        """Return the place of an earlier file of this name, unless another source has it."""
        own, before = self._own, self._before
        if before and before.key not in self._places.claimed:
            return before
        return own if own and not holds(self._path, Imprint(**own.position)) else None

    def _find(self, place: Place, reading: Reading) -> Path | None:
        path = imprints.find_rotated(self._path, Imprint(**place.position))
        reading.warn(
            f"{self.name} has become {path.name}; going on with that first, from line "
            f"{place.line:,}"
            if path
            else f"the file that was {self.name} is gone or changed; {_out_of_reach(place)}"
        )
        return path

    def _wait(self, find: Callable[[], Path | None], reading: Reading) -> Path:
        while not (path := find()) and self.follow:
            if reading.stop.wait(POLL_SECONDS):
                raise Stopped
        return path or self._path

    def _is_known(self, path: Path) -> bool:
        others = self._places.claimed - {self._own and self._own.key}
        known = [
            imprint
            for place, imprint in file_places(self._places.all())
            if place.offset or place.key in others
        ]
        return holds(path, *self._finished, *known)


class _Log(Source):
    """One file's bytes. They may go on in a copy, if that is where they have been put."""

    is_file = True

    def __init__(
        self,
        name: str,
        reading: Reading,
        follow: bool,
        asked_for: Path,
        is_known: Callable[[Path], bool],
    ) -> None:
        super().__init__(name, reading, Place(), follow)
        self._asked_for, self._is_known = asked_for, is_known
        self._path = Path(name)
        self._file = self._path.open("rb", buffering=0)
        self._ends = b"", b""  # Of the bytes that were read, which the file may no longer hold.

    def close(self) -> None:
        self._file.close()

    def holds(self, place: Place) -> bool:
        return Probe(self._file).holds(Imprint(**place.position))

    def imprint(self) -> Imprint:
        inode = os.fstat(self._file.fileno()).st_ino
        imprint = Imprint.of(self._asked_for, inode, self.position, self._ends)
        return replace(imprint, verbatim=self.verbatim)

    def mark(self, offset: int) -> Mark:
        return partial(_position, self._path, self.imprint())

    def seek(self, position: int) -> None:
        self.position, self._ends = position, ends_of(self._file, position)

    def chunks(self) -> Iterator[bytes]:
        while not self.reading.stop.is_set():
            # Asked first, so that what was written before the rotation is still read.
            successor = self.successor() if self.follow else None
            chunk = read_at(self._file, self.position, self.reading.chunk_bytes)
            if self._is_changed():
                if not self._move_to(imprints.find_rotated(self._asked_for, self.imprint())):
                    self.reading.warn(f"{self.name} was cut short; {_out_of_reach(self.place)}")
                    raise CutOff
            elif chunk:
                head, tail = self._ends
                head += chunk[: END_BYTES - len(head)]
                self._ends = head, (tail + chunk[-END_BYTES:])[-END_BYTES:]
                self.position += len(chunk)
                yield chunk
            elif not self.follow:
                return
            elif not successor:
                yield b""
                self.reading.stop.wait(POLL_SECONDS)
            elif not self._move_to(successor):
                raise CutOff
        raise Stopped

    def successor(self) -> Path | None:
        """Return the next file, once it is in use. Until then a writer may go on with this one."""
        path = self._asked_for
        with suppress(FileNotFoundError):
            in_place = os.path.samestat(path.stat(), os.fstat(self._file.fileno()))
            if in_place and not self._is_changed():
                return None
        rotated = imprints.find_rotated(path, self.imprint())
        between = rotated and imprints.rotated_after(path, rotated, self._is_known)
        return between or (path if _has_bytes(path) else None)

    def _is_changed(self) -> bool:
        return ends_of(self._file, self.position) != self._ends

    def _move_to(self, path: Path | None) -> bool:
        """Go on in another file, if it begins with all that was read."""
        if path is None:
            return False
        file = path.open("rb", buffering=0)
        if moved := ends_of(file, self.position) == self._ends:
            self._path, self._file, file = path, file, self._file
        file.close()
        return moved


def _position(path: Path, imprint: Imprint, offset: int) -> State:
    if imprint.verbatim and imprint.size > offset:
        with suppress(OSError), path.open("rb", buffering=0) as file:
            imprint = imprint.narrowed(file, offset)
    return vars(imprint)


def _has_bytes(path: Path) -> bool:
    with suppress(FileNotFoundError):
        return path.stat().st_size > 0
    return False


def _out_of_reach(place: Place) -> str:
    return f"any rows that it had from line {place.line:,} on are out of reach"
