"""Warns of columns that --text or --cross name, and that the first events do not have."""

from collections.abc import Callable, Hashable, Iterable
from itertools import chain, islice

from streamlearn._sources.cells.columns import TIME_PARTS, closest, listing
from streamlearn._sources.cells.crosses import crosses_in
from streamlearn._sources.cells.schema import Schema

WAIT_EVENTS = 100  # How many events to wait for a column.
MAX_SEEN = 1000


class AbsentColumnWarner:
    """For input without a header to check the names against: dicts, namespaces, parts of times."""

    def __init__(self, schema: Schema, note: Callable[[str], None]) -> None:
        crossed = chain.from_iterable(crosses_in(schema.cross))
        self.names = dict.fromkeys(crossed, "--cross") | dict.fromkeys(schema.text, "--text")
        self._note, self._events = note, 0
        self._seen: dict[str, None] = {}

    def observe(self, columns: Iterable[Hashable], events: int) -> None:
        """Record the columns that had a value in some more events."""
        present = {str(column).strip().casefold(): str(column) for column in columns}
        self._seen |= dict.fromkeys(islice(present.values(), MAX_SEEN - len(self._seen)))
        for name in [*self.names]:
            if name.strip().casefold() in present:
                del self.names[name]
        self._events += events
        if self._events >= WAIT_EVENTS:
            self.warn()

    def warn(self) -> None:
        names, self.names = self.names, {}
        for name, flag in names.items() if self._events else ():
            asked = [name.casefold() + part for part in TIME_PARTS]
            parts = [column for column in self._seen if column.casefold() in asked]
            hint = f" It is a time, so name a part: {listing(parts)}." if parts else ""
            self._note(
                f"no event so far has a value of {name!r} for {flag}."
                + (hint or closest(name, self._seen))
            )
