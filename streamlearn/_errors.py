"""The errors that streamlearn raises on purpose."""

from collections.abc import Iterator
from contextlib import contextmanager


class StreamlearnError(ValueError):
    """Base of every error below."""


class SettingsError(StreamlearnError):
    """The settings contradict each other, or a checkpoint."""


class DataError(StreamlearnError):
    """An event or an input cannot be used. The model is as it was before that event."""


class DivergenceError(StreamlearnError):
    """A fixed learning rate was too large for the features, and the weights ran away."""


class CheckpointError(StreamlearnError):
    """A saved file is damaged, foreign, too new, in use, or cannot be written."""


class CheckpointReplaced(CheckpointError):
    """Someone else has put another file in the place of a running job's checkpoint."""


class EventError(DataError):
    """One event cannot be used, though the next may be."""


class PastLimit(DataError):
    """An event needs one feature or key too many. Those with nothing new can still be used."""


class OutOfRoom(DataError):
    """The models would outgrow the memory that this process may use."""


@contextmanager
def needing_extra(extra: str, feature: str) -> Iterator[None]:
    """For imports of what is installed only on request."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise SettingsError(
            f"{feature} needs {error.name}; install streamlearn with its `{extra}` extra"
        ) from None
