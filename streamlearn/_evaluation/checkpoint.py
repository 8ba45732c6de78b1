"""A run's checkpoint: who may use it, and what it holds besides the model."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Self

from streamlearn import _storage
from streamlearn._errors import CheckpointError
from streamlearn._evaluation.validation import Protocol, Validation
from streamlearn._models.saved import restore_model
from streamlearn._sources.formats.dialect import Dialect
from streamlearn._sources.options import ReadOptions
from streamlearn._sources.transports.places import Place
from streamlearn._storage import State


@dataclass
class RunRecord:
    """How a run reads and scores, and how far it has read and written."""

    options: ReadOptions = field(default_factory=ReadOptions)
    protocol: Protocol = field(default_factory=Protocol)
    columns: list[str] = field(default_factory=list)
    places: dict[str, Place] = field(default_factory=dict)
    outputs: State = field(default_factory=dict)

    @classmethod
    def of(cls, content: State) -> Self:
        """Return the record in a saved file. A model saved from Python has an empty one."""
        if "run" not in content:
            return cls()
        run = content["run"]
        options = {name: _storage.as_hashable(value) for name, value in run["options"].items()}
        places = {
            path: Place(**place | {"dialect": place["dialect"] and Dialect(**place["dialect"])})
            for path, place in run["places"].items()
        }
        protocol = Protocol(**run["protocol"])
        return cls(ReadOptions(**options), protocol, run["columns"], places, run["outputs"])


def content_of(validation: Validation, record: RunRecord) -> State:
    record.places = {name: place.narrowed() for name, place in record.places.items()}
    run = asdict(record) | {"validation": validation.state()}
    return validation.fleet.state() | {"run": run}


def resume(content: State, protocol: Protocol) -> Validation:
    validation = Validation(restore_model(content["model"]), protocol, keyed="keyed" in content)
    validation.restore(content)
    return validation


@contextmanager
def exclusive(path: Path) -> Iterator[None]:
    """Keep other processes off a checkpoint. The system frees the lock if this one is killed."""
    path = path.resolve()
    lock = path.with_name(f".{path.name}.lock")
    try:
        file = lock.open("ab")
    except OSError as error:
        raise CheckpointError(f"cannot save {path}: {error.strerror}") from None
    with file:
        held = False
        with suppress(BlockingIOError, FileNotFoundError):
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            # The last holder may have removed the file between our opening and locking it.
            held = os.path.samestat(os.fstat(file.fileno()), lock.stat())
        if not held:
            raise CheckpointError(f"{path} is in use by another streamlearn process")
        try:
            _storage.remove_drafts(path)
            yield
        finally:
            lock.unlink(missing_ok=True)
