"""Saved files: the atomic write, and the lock that keeps a second writer off."""

import glob
import os
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from streamlearn import _system
from streamlearn._errors import CheckpointError
from streamlearn._storage import State, document, interpreting

BUFFER_BYTES = 1 << 20  # Each key's line is longer than the usual buffer.


@contextmanager
def opened(path: Path) -> Iterator[State]:
    """Give a file's content. Whatever goes wrong in making sense of it is one clear error."""
    with path.open("rb", BUFFER_BYTES) as file, interpreting(path):
        yield document.read(file, path)


def write(path: Path, content: State, choose: Callable[[Path], Path] | None = None) -> Path:
    """Replace the file in one step, so that a crash leaves either the old one or the new.

    `choose` is given the finished temporary file, and returns where it goes. So does this.
    """
    path = path.resolve()
    with _temporary(path) as temporary:
        with temporary.open("xb", BUFFER_BYTES) as file:
            if path.exists():
                temporary.chmod(stat.S_IMODE(path.stat().st_mode))
            file.writelines(document.pieces(content))
            file.flush()
            os.fsync(file.fileno())
        return _move(temporary, choose(temporary) if choose else path)


def copy(path: Path, destination: Path) -> None:
    """Copy a file within its folder, with its time, in one step."""
    import shutil  # Slow to import.

    with _temporary(path) as temporary:
        with path.open("rb") as old, temporary.open("xb") as file:
            shutil.copymode(path, temporary)
            shutil.copyfileobj(old, file)
            file.flush()
            shutil.copystat(path, temporary)
            os.fsync(file.fileno())
        _move(temporary, destination)


@contextmanager
def _temporary(path: Path) -> Iterator[Path]:
    temporary = path.with_name(f".{path.name}.{os.urandom(4).hex()}.tmp")
    try:
        yield temporary
    except OSError as error:
        raise CheckpointError(f"cannot save {path}: {error.strerror}") from error
    finally:
        temporary.unlink(missing_ok=True)


def _move(temporary: Path, path: Path) -> Path:
    temporary.replace(path)
    _system.sync_folder(path.parent)
    return path


def _remove_temporary_files(path: Path) -> None:
    """Clear away what a killed writer left. The caller must be the only writer."""
    for temporary in path.parent.glob(f".{glob.escape(path.name)}.{'[0-9a-f]' * 8}.tmp"):
        temporary.unlink()


@contextmanager
def exclusive(path: Path) -> Iterator[None]:
    """Keep other processes off a checkpoint. The system frees the lock if this one is killed."""
    import portalocker  # Slow to import.

    path = path.resolve()
    lock = portalocker.TemporaryFileLock(path.with_name(f".{path.name}.lock"), timeout=0)
    try:
        lock.acquire()
    except portalocker.AlreadyLocked:
        raise CheckpointError(f"{path} is in use by another streamlearn process") from None
    except (OSError, portalocker.LockException) as error:
        raise CheckpointError(f"cannot save {path}: {error.strerror or error}") from None
    try:
        _remove_temporary_files(path)
        yield
    finally:
        lock.release()
