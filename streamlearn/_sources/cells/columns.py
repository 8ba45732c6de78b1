"""Decides what each column is for."""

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
    EXPOSURE = "exposure"  # It is read as a feature is.
    # These are only for messages, as their columns keep their own roles.
    CROSS = "cross"
    KEEP = "keep"
    KNOWN = "known"

    __hash__ = object.__hash__  # `Enum`'s own is slow, and a role is looked up for each cell.


Layout = list[tuple[str, Role]]  # For each column of a table, the name to use and its role.
FEATURE_ROLES = (Role.FEATURE, Role.CATEGORICAL, Role.TEXT, Role.TIME)
TIME_PARTS = (".hour", ".weekday", ".month")


class ColumnResolver:
    """Matches column names, in any letter case, to the options and to earlier sources' columns.

    `known` holds the feature columns as first spelled. Every table must fill the `needed` roles.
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
        self.has_header = False  # Whether `known` is complete. A row of JSON may lack a column.
        self.sparse = False  # Set by a format that has no columns.
        self.nominal = set(schema.nominal)  # In lower case.
        self.declared: set[str] = set()  # The nominal values that a header lists, casefolded.
        # With these two, the sources have columns of their own. A name in the options is misspelt
        # only if none has it, so that is checked when the last of the `awaited` has been seen.
        self.awaited: set[str] = set()
        self.joins_labels = False
        self._needed, self._note = needed, note
        self._first_use = known is None
        self._spellings = {name.casefold(): name for name in self.known}
        self._requested: dict[str, Role] = {}
        self._matched: set[str] = set()
        self.seen: set[str] = set()  # The names in `known` that some source has had.
        for role in list(Role)[1:-3]:
            names = getattr(schema, role.value) or ()
            for name in [names] if isinstance(names, str) else names:
                before = self._requested.get(name.strip(), role)
                if before not in (role, Role.CATEGORICAL):
                    raise SettingsError(
                        f"{name!r} is given to both --{before.value} and --{role.value}"
                    )
                self._requested[name.strip()] = role
        self._folded = {name.casefold(): name for name in self._requested}
        # The names in --cross, by the columns that could supply them. `when.hour` may be a column
        # itself, or a part of the column `when`.
        self._crossed: dict[str, set[str]] = defaultdict(set)
        for name in chain.from_iterable(crosses_in(schema.cross)):
            self._check_is_feature(name, Role.CROSS)
            self._crossed[name.casefold()].add(name)
            if name.casefold().endswith(TIME_PARTS):
                self._crossed[name.casefold().rpartition(".")[0]].add(name)
        self._listed = {
            name.strip().casefold(): (name, role)
            for role in (Role.KEEP, Role.KNOWN)
            for name in getattr(schema, role.value)
        }
        for name, role in self._listed.values():
            self._check_is_feature(name, role)

    def _check_is_feature(self, name: str, use: Role) -> None:
        role = self._requested.get(self._folded.get(name.casefold(), name), Role.FEATURE)
        if role not in FEATURE_ROLES:
            raise SettingsError(f"{name!r} is given to both --{use.value} and --{role.value}")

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
        filled = {(name.casefold(), role) for name, role in layout}
        needed = {Role.ID} if self.joins_labels else {*self._needed}
        self.awaited.discard(source)
        lacking_role = [
            (name, role)
            for name, role in self._requested.items()
            if role in needed and (name.casefold(), role) not in filled
        ]
        if unmet := lacking_role or self.unmet():
            raise SettingsError(absent(source, *unmet[0], present))

        features = [name for name, role in layout if role in FEATURE_ROLES]
        if self.joins_labels and any(role is Role.TARGET for _, role in layout):
            return layout  # These may be labels, which need no features.
        if lacking := sorted(set(self.known) - {name for name, _ in layout}):
            self._note(f"{source} lacks {listing(lacking)}, which will count as missing")
        if not self.known:
            self.known, self.has_header = features, True
            self._spellings = {name.casefold(): name for name in features}
        return layout

    def lacks_target(self) -> bool:
        return self.target is None and Role.TARGET in self._needed

    def default_target(self, source: str, names: Collection[str]) -> None:
        """Unless a target is named, take the last column that has no other use."""
        if self.lacks_target():
            usable = {*FEATURE_ROLES} - {Role.TEXT}
            free = [name for name in names if self._requested_role(name, names) in usable]
            taken = {*self._crossed, *self._listed}
            free = [name for name in free if name.casefold() not in taken]
            if not free:
                raise DataError(f"{source} has no column left to be the target")
            self.target = self._folded[free[-1].casefold()] = free[-1]
            self._requested[self.target] = Role.TARGET

    def of_field(self, name: str, neighbours: Collection[str]) -> tuple[str, Role]:
        """Return the name to use and the role for one column."""
        folded, role = name.casefold(), self._requested_role(name, neighbours)
        if folded in self._listed:
            self._matched.add(self._listed[folded][0])
        elif role is Role.FEATURE and self.schema.keep and folded not in self._crossed:
            role = Role.DROP
        if role is Role.FEATURE and folded in self.nominal:
            role = Role.CATEGORICAL
        if folded in self._crossed:
            self._matched |= self._crossed[folded]
        spelling = self._spellings.get(folded, name)
        if folded in self._spellings:
            self.seen.add(spelling)
        role = Role.FEATURE if role is Role.EXPOSURE else role
        return name if spelling in neighbours else spelling, role

    def _requested_role(self, name: str, neighbours: Collection[str]) -> Role:
        """An exact match beats a loose one."""
        requested = name if name in self._requested else self._folded.get(name.casefold(), name)
        if requested in self._requested and (requested == name or requested not in neighbours):
            self._matched.add(requested)
            return self._requested[requested]
        return Role.FEATURE

    def unmet(self) -> list[tuple[str, Role]]:
        """Return the names in the options that matched no column, and so may be misspelt."""
        crossed = [(name, Role.CROSS) for names in self._crossed.values() for name in sorted(names)]
        is_due = self._first_use and not self.awaited
        requested = [*self._requested.items(), *crossed, *self._listed.values()] if is_due else ()
        return [(name, role) for name, role in requested if name not in self._matched]


def check_steps(source: str, schema: Schema, present: Collection[str]) -> None:
    """Refuse a text or a cross that names none of these columns."""
    columns = ColumnResolver(Schema(text=schema.text, cross=schema.cross), None, (), lambda _: None)
    for name in present:
        columns.of_field(name, present)
    if unmet := columns.unmet():
        raise SettingsError(absent(source, *unmet[0], present))


def name_for_times(names: Collection[str]) -> str:
    """Return what to call an unnamed column of times, such as pandas' index."""
    taken = {name.casefold() for name in names}
    return next((name for name in ("time", "index", "time_index") if name not in taken), "")


def absent(source: str, name: str, role: Role, present: Collection[str]) -> str:
    parts = TIME_PARTS if role is Role.CROSS and "." in name else ()
    hint = closest(name, [column + part for column in present for part in ("", *parts)])
    if len(present) == 1 and not hint:
        hint = " If those are several, give --delimiter."
    elif "," in name and role in (
        Role.DROP,
        Role.CATEGORICAL,
        Role.TEXT,
        Role.KEY,
        Role.KEEP,
        Role.KNOWN,
    ):
        hint = f" For several columns, give --{role.value} once for each."
    return f"{source} has no column {name!r} for --{role.value}; it has {listing(present)}.{hint}"


def closest(name: str, present: Collection[str]) -> str:
    import difflib  # Slow to import.

    by_folded = {column.casefold(): column for column in present}
    close = difflib.get_close_matches(name.casefold(), by_folded, n=1)
    return f" Did you mean {by_folded[close[0]]!r}?" if close else ""


def listing(names: Collection[str], most: int = 40) -> str:
    shown = ", ".join(f"{name!r:.80}" for name in list(names)[:most])
    return shown + (f" and {len(names) - most:,} more" if len(names) > most else "")
