"""The file that a job saves to again and again, with its snapshots."""

import glob
import time
from pathlib import Path

from streamlearn._errors import CheckpointReplaced
from streamlearn._file_digest import digest_of, ends_of
from streamlearn._storage import State, files

SNAPSHOT_SECONDS = 3600
STAMP, STAMP_PATTERN = "%Y%m%dT%H%M%SZ", "[0-9]" * 8 + "T" + "[0-9]" * 6 + "Z"


def version_of(path: Path) -> object:
    """Return what changes whenever the file is written or replaced, or None if it is gone."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_mtime_ns, status.st_ctime_ns, status.st_size


class CheckpointFile:
    """The lock keeps off other jobs, but not `cp`. So what is there is checked before each save."""

    def __init__(self, path: Path, snapshots: int = 0) -> None:
        self._path, self._snapshots = path, snapshots
        self._version = version_of(path)
        # Of the file that was read or last saved, and during a save also of the next.
        self._digests = [_digest(path)]

    def is_replaced(self) -> bool:
        if (version := version_of(self._path)) in (None, self._version):
            return False
        if _digest(self._path) not in self._digests:
            return True
        self._version = version  # It is our own, or was only touched.
        return False

    def write(self, content: State) -> None:
        """If the file has been replaced, save beside it, and raise `CheckpointReplaced`."""
        own = self._path.resolve()
        if (written := files.write(own, content, self._destination)) != own:
            raise CheckpointReplaced(
                f"{self._path} was replaced while this job ran, and is left as it is; start again "
                f"to go on from it. What the job had learned is in {written}"
            )
        del self._digests[:-1]

    def _destination(self, temporary: Path) -> Path:
        path = self._path.resolve()
        if self._snapshots and path.exists() and not self.is_replaced():
            self._keep_snapshot(path)
        if self.is_replaced():
            return path.with_name(f"{path.name}.displaced-{time.strftime(STAMP, time.gmtime())}")
        self._digests.append(_digest(temporary))
        return path

    def _keep_snapshot(self, path: Path) -> None:
        pattern = f"{glob.escape(path.name)}.{STAMP_PATTERN}"
        kept = sorted(path.parent.glob(pattern), key=lambda each: each.stat().st_mtime)
        saved_at = path.stat().st_mtime
        if not kept or saved_at >= kept[-1].stat().st_mtime + SNAPSHOT_SECONDS:
            name = f"{path.name}.{time.strftime(STAMP, time.gmtime(saved_at))}"
            kept = [each for each in kept if each.name != name] + [path.with_name(name)]
            files.copy(path, kept[-1])
        for old in kept[: -self._snapshots]:
            old.unlink(missing_ok=True)


def _digest(path: Path) -> object:
    """A saved file's checksum is at one of its ends."""
    try:
        with path.open("rb") as file:
            return digest_of(ends_of(file, file.seek(0, 2)))
    except OSError:
        return None
