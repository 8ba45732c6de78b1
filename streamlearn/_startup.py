"""Dataclasses and regular expressions that cost little to import, which is most of a short run."""

import re
from dataclasses import dataclass, field, fields
from typing import Any, TypeVar, cast, dataclass_transform

T = TypeVar("T")


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def frozen_dataclass(cls: type[T]) -> type[T]:
    """Like `dataclass(frozen=True)`, which compiles six methods for each class.

    This compiles only `__init__`, and leaves it to mypy to refuse an assignment.
    """
    cls.__doc__ = cls.__doc__ or cls.__name__  # Otherwise one is made from the signature.
    for method in (__eq__, __hash__, __repr__):
        setattr(cls, method.__name__, method)
    return dataclass(cls, repr=False, eq=False)


def _values(instance: Any) -> dict[str, object]:
    return {each.name: getattr(instance, each.name) for each in fields(instance)}


def __eq__(self: object, other: object) -> bool:
    return type(self) is type(other) and _values(self) == _values(other)


def __hash__(self: object) -> int:
    return hash((*_values(self).values(),))


def __repr__(self: object) -> str:
    return f"{type(self).__name__}(**{_values(self)})"


class _LazyPattern:
    def __init__(self, pattern: str, flags: int) -> None:
        self.pattern, self._flags = pattern, flags

    def __getattr__(self, name: str) -> object:
        vars(self)[name] = found = getattr(re.compile(self.pattern, self._flags), name)
        return found


def lazy_pattern(pattern: str, flags: int = 0) -> re.Pattern[str]:
    """Like `re.compile`, but the pattern is compiled when it is first used."""
    return cast(re.Pattern[str], _LazyPattern(pattern, flags))
