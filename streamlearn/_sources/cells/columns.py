"""What each column is for."""

import difflib
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from enum import Enum
from itertools import chain

from streamlearn._errors import DataError, SettingsError
from streamlearn._sources.cells.crosses import crosses_in
from streamlearn._sources.cells.schema import Schema


class Role(Enum):
    """A column's use. The value is the option that asks for it."""

    FEATURE = ""
    CATEGORICAL = "categorical"
    TEXT = "text"
    TIME = "time"
    DROP = "drop"
    TARGET = "target"
    WEIGHT = "weight"
    ID = "id"
    KEY = "by"
    CROSS = "cross"  # Only for messages, as a crossed column keeps its own role.


Layout = list[tuple[str, Role]]  # For each column of a table, the name to use and its role.
FEATURE_ROLES = (Role.FEATURE, Role.CATEGORICAL, Role.TEXT, Role.TIME)
PARTS_OF_A_TIME = (".hour", ".weekday", ".month")


class Columns:
    """Matches names in any letter case, to the options and to the columns of earlier sources.

    `known` holds the features' first spellings. `needed` are the roles that every table must fill.
    """

    def __init__(
        self,
        schema: Schema,
        known: Sequence[str] | None,
        needed: Collection[Role],
        note: Callable[[str], None],
    ) -> None:
        self.schema, self.target = schema, schema.target
        self.known = list(known or ())
        self.sparse = False  # Set by a format that has no columns.
        self.nominal = set(schema.nominal)  # In lower case.
        self._needed, self._note = needed, note
        self._first_use = known is None
        self._spellings = {name.casefold(): name for name in self.known}
        self._asked: dict[str, Role] = {}
        self._met: set[str] = set()
        self.seen: set[str] = set()  # Those of `known` that some source has had.
        for role in list(Role)[1:-1]:
            names = getattr(schema, role.value) or ()
            for name in [names] if isinstance(names, str) else names:
                before = self._asked.get(name.strip(), role)
                if before not in (role, Role.CATEGORICAL):
                    raise SettingsError(
                        f"{name!r} is given to both --{before.value} and --{role.value}"
                    )
                self._asked[name.strip()] = role
        self._folded = {name.casefold(): name for name in self._asked}
        # By the columns that could supply each, as `when.hour` may be a column or a part of one.
        self._crossed: dict[str, set[str]] = defaultdict(set)
        for name in chain.from_iterable(crosses_in(schema.cross)):
            role = self._asked.get(self._folded.get(name.casefold(), name), Role.FEATURE)
            if role not in FEATURE_ROLES:
                raise SettingsError(f"{name!r} is given to both --cross and --{role.value}")
            self._crossed[name.casefold()].add(name)
            if name.casefold().endswith(PARTS_OF_A_TIME):
                self._crossed[name.casefold().rpartition(".")[0]].add(name)

    def of_table(self, source: str, names: Sequence[str]) -> Layout:
        present = dict.fromkeys(filter(None, names))
        for name, count in Counter(names).items():
            if name and count > 1 and self.of_field(name, present)[1] is not Role.DROP:
                raise DataError(
                    f"{source}: two columns are named {name!r:.80}; leave them out with --drop, "
                    "rename all with --header-line and --columns, or give --no-header if that "
                    "line is data"
                )
        self.default_target(source, present)
        layout = [self.of_field(name, present) if name else ("", Role.DROP) for name in names]
        filled = {role for _, role in layout}
        lacking_role = [pair for pair in self._asked.items() if pair[1] in {*self._needed} - filled]
        if unmet := lacking_role or self.unmet():
            raise SettingsError(absent(source, *unmet[0], present))

        features = [name for name, role in layout if role in FEATURE_ROLES]
        if lacking := sorted(set(self.known) - {name for name, _ in layout}):
            self._note(f"{source} lacks {listing(lacking)}, which will count as missing")
        if not self.known:
            self.known = features
            self._spellings = {name.casefold(): name for name in features}
        return layout

    def lacks_target(self) -> bool:
        return self.target is None and Role.TARGET in self._needed

    def default_target(self, source: str, names: Collection[str]) -> None:
        """Unless a target is named, take the last column that has no other use."""
        if self.lacks_target():
            usable = {*FEATURE_ROLES} - {Role.TEXT}
            free = [name for name in names if self.of_field(name, names)[1] in usable]
            free = [name for name in free if name.casefold() not in self._crossed]
            if not free:
                raise DataError(f"{source} has no column left to be the target")
            self.target = self._folded[free[-1].casefold()] = free[-1]
            self._asked[self.target] = Role.TARGET

    def of_field(self, name: str, neighbours: Collection[str]) -> tuple[str, Role]:
        """Return the name to use and the role for one column. An exact match beats a loose one."""
        folded = name.casefold()
        asked = name if name in self._asked else self._folded.get(folded, name)
        if asked in self._asked and (asked == name or asked not in neighbours):
            self._met.add(asked)
            role = self._asked[asked]
        else:
            role = Role.CATEGORICAL if folded in self.nominal else Role.FEATURE
        if folded in self._crossed:
            self._met |= self._crossed[folded]
        spelling = self._spellings.get(folded, name)
        if folded in self._spellings:
            self.seen.add(spelling)
        return name if spelling in neighbours else spelling, role

    def unmet(self) -> list[tuple[str, Role]]:
        """Return the names in the options that no column has had, and that may be misspelt."""
        crossed = [(name, Role.CROSS) for names in self._crossed.values() for name in sorted(names)]
        asked = [*self._asked.items(), *crossed] if self._first_use else ()
        return [(name, role) for name, role in asked if name not in self._met]


def check_steps(source: str, schema: Schema, present: Collection[str]) -> None:
    """Refuse a text or a cross that names none of these columns."""
    columns = Columns(Schema(text=schema.text, cross=schema.cross), None, (), lambda _: None)
    for name in present:
        columns.of_field(name, present)
    if unmet := columns.unmet():
        raise SettingsError(absent(source, *unmet[0], present))


def name_for_times(names: Collection[str]) -> str:
    """Return what to call an unnamed column of times, such as pandas' index."""
    taken = {name.casefold() for name in names}
    return next((name for name in ("time", "index", "time_index") if name not in taken), "")


def absent(source: str, name: str, role: Role, present: Collection[str]) -> str:
    parts = PARTS_OF_A_TIME if role is Role.CROSS and "." in name else ()
    hint = closest(name, [column + part for column in present for part in ("", *parts)])
    if len(present) == 1 and not hint:
        hint = " If those are several, give --delimiter."
    elif "," in name and role in (Role.DROP, Role.CATEGORICAL, Role.TEXT):
        hint = f" For several columns, give --{role.value} once for each."
    return f"{source} has no column {name!r} for --{role.value}; it has {listing(present)}.{hint}"


def closest(name: str, present: Collection[str]) -> str:
    by_folded = {column.casefold(): column for column in present}
    close = difflib.get_close_matches(name.casefold(), by_folded, n=1)
    return f" Did you mean {by_folded[close[0]]!r}?" if close else ""


def listing(names: Collection[str], most: int = 40) -> str:
    shown = ", ".join(f"{name!r:.80}" for name in list(names)[:most])
    return shown + (f" and {len(names) - most:,} more" if len(names) > most else "")
