"""The estimators' parameters. Their values live in the learner's settings."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from streamlearn._learner.config import ModelConfig
from streamlearn._sources.cells.schema import Schema

if TYPE_CHECKING:
    from streamlearn._estimators.base import Estimator

T = TypeVar("T")
OneOrMore = str | int | Iterable[Any] | None  # Column names, or other values that can be repeated.

OPTIONS = {option.name: option for option in (*Schema.declared(), *ModelConfig.declared())}


def shown(name: str, value: Any) -> Any:
    """river's `clone` mistakes a tuple for a class and its arguments, so give a list."""
    return list(value) or None if OPTIONS[name].many else value


class Parameter(Generic[T]):
    """An attribute that reads and changes the learner's setting of the same name."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, estimator: "Estimator | None", owner: type) -> T:
        if estimator is None:
            return self  # type: ignore[return-value]
        config, schema = estimator._learner.config, estimator._learner.schema
        value = getattr(config if hasattr(config, self._name) else schema, self._name)
        return shown(self._name, value)  # type: ignore[no-any-return]

    def __set__(self, estimator: "Estimator", value: T) -> None:
        estimator._change(self._name, value)
