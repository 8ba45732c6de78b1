"""Settings are fields of frozen dataclasses.

One declaration gives a setting's flag, its help, the check of its value, its stored form, and
whether it may change when a checkpoint is resumed.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import Field, field, fields, replace
from enum import Enum, auto
from functools import cache
from numbers import Integral, Real
from typing import Any, ClassVar, Generic, Self, TypeVar, get_args, get_origin, get_type_hints

from streamlearn._errors import SettingsError
from streamlearn._startup import frozen_dataclass

T = TypeVar("T")
S = TypeVar("S", bound="Settings")

_ALIKE: dict[type, type] = {int: Integral, float: Real}
_BOOLEANS = {"true": True, "false": False}


class OnResuming(Enum):
    FIXED = auto()  # It may be left out, but not contradicted.
    GROWS = auto()  # What is given adds to what was saved.
    FREE = auto()


@frozen_dataclass
class OptionSpec:
    help: str | None = None  # A setting without help has no flag.
    metavar: str | None = None
    short: str | None = None
    opposite: str | None = None  # The flag that sets a boolean to False.
    section: str | None = None  # Its heading in the help, if not that of its group.
    parse: Callable[[str], Any] | None = None  # By default the field's type reads the text.
    least: float | None = None
    most: float | None = None
    above: float | None = None
    below: float | None = None
    on_resuming: OnResuming = OnResuming.FREE
    normalize: Callable[[Any], Any] | None = None  # Returns a value's canonical form, or raises.
    keyword: bool = False  # Whether the estimators take it as a keyword-only argument.
    coerce: Callable[[Any], Any] | None = None  # Converts a keyword's other accepted forms.


def setting(default: T, help: str | None = None, metavar: str | None = None, **details: Any) -> T:
    return field(default=default, metadata={"as": OptionSpec(help, metavar, **details)})


def fixed(default: T, help: str | None = None, metavar: str | None = None, **details: Any) -> T:
    """Declare a setting that cannot change on resuming, as the saved state depends on it."""
    return setting(default, help, metavar, on_resuming=OnResuming.FIXED, **details)


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


@frozen_dataclass
class Option:
    """One field of a `Settings` class, with its type."""

    name: str
    kind: type  # Of the value, or of each value in a tuple.
    many: bool
    optional: bool
    default: Any
    spec: OptionSpec

    def read(self, text: str) -> Any:
        """Return the value that some typed text stands for. Raises `ValueError`."""
        if parse := self.spec.parse or self.spec.normalize:
            return parse(text)
        try:
            return _BOOLEANS[text.casefold()] if self.kind is bool else self.kind(text)
        except (KeyError, ValueError):
            raise SettingsError(f"{text!r} is not {self._wanted()}") from None

    def coerced(self, value: Any) -> Any:
        """Convert a keyword argument. Where several values are allowed, one alone is too."""
        if self.spec.coerce:
            return self.spec.coerce(value)
        if not self.many:
            return value
        values = [] if value is None else [value] if isinstance(value, str | Real) else value
        return tuple(map(str, values))

    def check(self, value: Any) -> None:
        if value is None and self.optional:
            return
        if self.many != isinstance(value, tuple) and self.kind is not object:
            raise SettingsError(f"{self.name} cannot be {value!r}")
        for each in value if self.many else [value]:
            if not self._allows(each):
                raise SettingsError(f"{self.name} must be {self._wanted()}, not {each!r}")

    def _allows(self, value: Any) -> bool:
        spec = self.spec
        is_of_kind = isinstance(value, _ALIKE.get(self.kind, self.kind))
        return (
            is_of_kind
            and (spec.least is None or value >= spec.least)
            and (spec.above is None or value > spec.above)
            and (spec.below is None or value < spec.below)
            and (spec.most is None or value <= spec.most)
        )

    def _wanted(self) -> str:
        nouns = {int: "a whole number", float: "a finite number", str: "text", bool: "a boolean"}
        spec = self.spec
        low = f" above {spec.above:g}" if spec.above is not None else ""
        low = f" from {spec.least:g} up" if spec.least is not None else low
        high = "" if spec.most is None else f", and at most {spec.most}"
        high = high if spec.below is None else f", and below {spec.below:g}"
        return nouns.get(self.kind, f"a {self.kind.__name__}") + low + high


class Settings:
    """Base of the frozen dataclasses whose fields are made by `setting` or `fixed`."""

    __dataclass_fields__: ClassVar[dict[str, Field[Any]]]
    SECTION = "Options"  # The heading of its flags in the help.

    def __post_init__(self) -> None:
        for each in self.declared():
            each.check(value := getattr(self, each.name))
            if (normalize := each.spec.normalize) and value is not None:
                normalized = tuple(map(normalize, value)) if each.many else normalize(value)
                object.__setattr__(self, each.name, normalized)

    @classmethod
    @cache
    def declared(cls) -> tuple[Option, ...]:
        hints = get_type_hints(cls)
        return tuple(_declared(each, hints[each.name]) for each in fields(cls))

    @classmethod
    def of(cls, values: Mapping[str, Any]) -> Self:
        """Build these settings from flags or keywords, which may include those of other groups."""
        return cls(**cls.among(values))

    @classmethod
    def among(cls, values: Mapping[str, Any]) -> dict[str, Any]:
        return {each.name: values[each.name] for each in cls.declared() if each.name in values}

    def state(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(self)}

    @classmethod
    def restored(cls, state: Mapping[str, Any]) -> Self:
        try:
            return cls(**{name: as_hashable(value) for name, value in state.items()})
        except SettingsError as error:  # The file is at fault, and not the user.
            raise ValueError(error) from None

    def changed(self) -> Iterator[tuple[str, Any]]:
        """Yield the settings that have a flag and are not at their defaults."""
        for each in self.declared():
            if each.spec.help and (value := getattr(self, each.name)) not in (each.default, None):
                yield each.name, value


@frozen_dataclass
class Overrides(Generic[S]):
    """The settings of one group that the user gave explicitly.

    A saved group needs this, since a setting that is left out comes from the checkpoint and not
    from its default. The values are checked together only once they are applied.
    """

    values: Mapping[str, Any] = field(default_factory=dict)

    def __contains__(self, name: str) -> bool:
        return name in self.values

    def apply(self, base: S) -> S:
        return replace(base, **self.values)

    def resume(self, settings: S, origin: object) -> S:
        """Apply them to saved settings. To contradict a fixed one is an error."""
        changes = {}
        for each in settings.declared():
            if each.name not in self:
                continue
            saved, value = getattr(settings, each.name), self.values[each.name]
            if each.spec.on_resuming is OnResuming.GROWS:
                changes[each.name] = tuple(dict.fromkeys([*saved, *value]))
            elif each.spec.on_resuming is OnResuming.FREE:
                changes[each.name] = value
            elif _comparable(value) != _comparable(saved):
                unset = saved in (None, ()) or saved is False
                raise SettingsError(
                    f"{flag(each.name)} {_shown(value)} contradicts {origin}, which was made "
                    f"{'without it' if unset else f'with {_shown(saved)}'}; "
                    "leave the option out, or use a new checkpoint"
                )
        return replace(settings, **changes)


def differences(before: S, after: S) -> dict[str, str]:
    """Return, by name, a phrase for each setting that has changed."""
    pairs = {name: (old, getattr(after, name)) for name, old in before.state().items()}
    return {
        name: f"{flag(name)} is now {_shown(new)}"
        + ("" if old in (None, ()) or old is False else f", and was {_shown(old)}")
        for name, (old, new) in pairs.items()
        if old != new
    }


def as_hashable(value: Any) -> Any:
    """Undo JSON's turning of a tuple, such as a feature name, into a list."""
    return tuple(map(as_hashable, value)) if isinstance(value, list) else value


def _declared(each: Field[Any], hint: Any) -> Option:
    many, parts = get_origin(hint) is tuple, get_args(hint)
    kind = object if each.metadata["as"].normalize else parts[0] if parts else hint
    return Option(each.name, kind, many, type(None) in parts, each.default, each.metadata["as"])


def _comparable(value: object) -> object:
    if isinstance(value, tuple):
        return frozenset(map(_comparable, value))
    return value.strip().casefold() if isinstance(value, str) else value


def _shown(value: object) -> str:
    if isinstance(value, tuple):
        return ", ".join(map(str, value))
    return "on" if value is True else str(value)
