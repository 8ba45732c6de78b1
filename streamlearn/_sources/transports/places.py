"""How far each source has been read."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from itertools import count

from streamlearn._sources.formats.dialect import Dialect
from streamlearn._sources.formats.registry import FORMATS
from streamlearn._storage import State, as_count

MOST_PLACES = 10_000  # Beyond these, the oldest that this run has no use for are forgotten.

# From an offset in the text to the transport's own account of it, as JSON.
Mark = Callable[[int], State]


def unmarked(_offset: int) -> State:
    return {}


@dataclass(frozen=True)
class Place:
    key: str | None = None  # Its name in a checkpoint. Without one it is not saved.
    offset: int = 0  # Into the text, once unzipped and in UTF-8.
    line: int = 1
    dialect: Dialect | None = None
    mark: Mark = unmarked

    @property
    def position(self) -> State:
        return self.mark(self.offset)

    def at(self, position: State) -> "Place":
        return replace(self, mark=lambda _: position)


class Places:
    """A checkpoint's places, with the one that moved last at the end."""

    def __init__(self, state: State | None = None) -> None:
        self._places = {key: _restored(key, **saved) for key, saved in (state or {}).items()}
        self.saved = self.all()  # As they were before this run.
        self.claimed: set[str | None] = set()  # By the sources of this run.
        numbers = [int(key) for key in self._places if key.isdecimal()]
        self._numbers = count(max(numbers, default=0) + 1)

    def all(self) -> list[Place]:
        return list(self._places.values())

    def get(self, key: str) -> Place | None:
        return self._places.get(key)

    def new_key(self) -> str:
        return str(next(self._numbers))

    def record(self, place: Place) -> None:
        if place.key is None:
            return
        self.forget(place)
        self._places[place.key] = place
        if len(self._places) > MOST_PLACES + len(self.claimed):
            self.forget(next(old for old in self.all() if old.key not in self.claimed))

    def forget(self, place: Place) -> None:
        self._places.pop(place.key or "", None)

    def forget_unbegun(self) -> None:
        """Drop what an earlier run was given and never began, unless this run has it too."""
        for place in self.all():
            if not place.offset and place.key not in self.claimed:
                self.forget(place)

    def state(self) -> State:
        self._places = {key: place.at(place.position) for key, place in self._places.items()}
        return {
            key: place.position
            | {"offset": place.offset, "line": place.line}
            | {"dialect": place.dialect and asdict(place.dialect)}
            for key, place in self._places.items()
        }


def _restored(key: str, offset: int, line: int, dialect: State | None, **position: object) -> Place:
    place = Place(key, as_count(offset), as_count(line), _dialect(dialect) if dialect else None)
    return place.at(position)


def _dialect(state: State) -> Dialect:
    dialect = Dialect(**state)
    texts = dialect.delimiter, dialect.header, *dialect.names
    if not (
        isinstance(dialect.names, list)
        and all(isinstance(text, str) for text in texts)
        and dialect.format in FORMATS
        and dialect.newline in ("\n", "\r")
        and dialect.thousands in (None, "", ".", ",")
        and len(dialect.delimiter.encode()) == bool(dialect.names)
    ):
        raise ValueError("a dialect is not one that could have been found")
    return dialect
