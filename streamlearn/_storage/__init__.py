"""The one format for models, checkpoints and pickles. See docs/checkpoints.md."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from streamlearn._errors import CheckpointError, OutOfRoom, SettingsError

State = dict[str, Any]

VERSION = 3


def check_version(version: int, origin: object) -> None:
    if version > VERSION:
        raise CheckpointError(
            f"{origin} has format version {version}, and this streamlearn reads up to {VERSION}; "
            "upgrade streamlearn"
        )


@contextmanager
def interpreting(origin: object) -> Iterator[None]:
    """Turn whatever goes wrong while making sense of stored data into one clear error."""
    try:
        yield
    except (CheckpointError, SettingsError, OutOfRoom):
        raise
    except (
        ArithmeticError,
        AttributeError,
        LookupError,
        RecursionError,
        TypeError,
        ValueError,
    ) as error:
        raise CheckpointError(f"{origin} is damaged, or is not a streamlearn file") from error


def of_tag(state: State, tag: str) -> State:
    if state["tag"] != tag:
        raise ValueError(f"{state['tag']!r} is not {tag!r}")
    return state


def as_count(value: object) -> int:
    if type(value) is not int or not 0 <= value < 1 << 53:
        raise ValueError(f"{value!r} is not a count")
    return value


def as_text(value: object) -> str:
    if not isinstance(value, str):
        raise ValueError(f"{value!r} is not text")
    return value
