"""How far each source has been read."""

from collections.abc import Callable
from dataclasses import asdict, replace
from itertools import count

from streamlearn._sources.formats.dialect import Dialect
from streamlearn._sources.formats.registry import FORMATS
from streamlearn._startup import frozen_dataclass
from streamlearn._storage import State, as_count

MAX_POSITIONS = 10_000  # Beyond this many, the oldest that this run does not use are forgotten.

# Maps an offset in the text to the transport's own state at that offset, as JSON.
Locator = Callable[[int], State]


def no_locator(_offset: int) -> State:
    return {}


@frozen_dataclass
class Position:
    key: str | None = None  # Its name in a checkpoint. Without one it is not saved.
    offset: int = 0  # In bytes of the text, after unzipping and transcoding to UTF-8.
    line: int = 1
    dialect: Dialect | None = None
    locator: Locator = no_locator

    @property
    def transport_state(self) -> State:
        return self.locator(self.offset)

    def at(self, transport_state: State) -> "Position":
        return replace(self, locator=lambda _: transport_state)


class Positions:
    """A checkpoint's positions, ordered so that the one that moved last is at the end."""

    def __init__(self, state: State | None = None) -> None:
        self._by_key = {key: _restored(key, **saved) for key, saved in (state or {}).items()}
        self.saved = self.all()  # As they were before this run.
        self.claimed: set[str | None] = set()  # The keys that this run's sources use.
        numbers = [int(key) for key in self._by_key if key.isdecimal()]
        self._numbers = count(max(numbers, default=0) + 1)

    def all(self) -> list[Position]:
        return list(self._by_key.values())

    def new_key(self) -> str:
        return str(next(self._numbers))

    def record(self, position: Position) -> None:
        if position.key is None:
            return
        self.forget(position)
        self._by_key[position.key] = position
        if len(self._by_key) > MAX_POSITIONS + len(self.claimed):
            self.forget(next(old for old in self.all() if old.key not in self.claimed))

    def forget(self, position: Position) -> None:
        self._by_key.pop(position.key or "", None)

    def forget_unstarted(self) -> None:
        """Drop the sources that an earlier run never started, unless this run has them too."""
        for position in self.all():
            if not position.offset and position.key not in self.claimed:
                self.forget(position)

    def state(self) -> State:
        self._by_key = {
            key: position.at(position.transport_state) for key, position in self._by_key.items()
        }
        return {
            key: position.transport_state
            | {"offset": position.offset, "line": position.line}
            | {"dialect": position.dialect and asdict(position.dialect)}
            for key, position in self._by_key.items()
        }


def _restored(
    key: str, offset: int, line: int, dialect: State | None, **transport_state: object
) -> Position:
    position = Position(
        key, as_count(offset), as_count(line), _dialect(dialect) if dialect else None
    )
    return position.at(transport_state)


def _dialect(state: State) -> Dialect:
    dialect = Dialect(**state)
    texts = dialect.delimiter, dialect.header, dialect.title or "", *dialect.names
    if not (
        isinstance(dialect.names, list)
        and all(isinstance(text, str) for text in texts)
        and dialect.format in FORMATS
        and dialect.newline in ("\n", "\r")
        and dialect.thousands in (None, "", ".", ",")
        and len(dialect.delimiter.encode()) == bool(dialect.names)
    ):
        raise ValueError("the saved dialect is invalid")
    return dialect
