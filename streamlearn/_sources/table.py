"""The table that every format produces: rows of raw cells, not yet given a meaning."""

from collections.abc import Callable, Iterable
from dataclasses import field
from typing import NamedTuple

import numpy as np

from streamlearn._arrays import Coded, Codes, Floats, Indices, row_major
from streamlearn._kernel.features import Features
from streamlearn._sources.cells.columns import FEATURE_ROLES, Role
from streamlearn._sources.formats.dialect import Dialect
from streamlearn._startup import frozen_dataclass

RawCell = tuple[str, Role, object]  # The column's name, its role, and the raw value.
SHOWN_FAULTS = 5  # The rest are only counted.


class Fault(NamedTuple):
    """A bad row or a bad cell."""

    line: int
    end: int  # The offset after its record.
    reason: str
    column: str | None = None
    row: str | None = None  # The text of a skipped record. If it is None, only one cell is lost.
    fatal: bool = False

    def describe(self, source: str) -> str:
        column = "" if self.column is None else f", column {self.column!r}"
        return f"{source}, line {self.line}{column}: {self.reason}"


@frozen_dataclass
class Locations:
    """Each row's first line in its source, and the offset and the line number after it."""

    lines: Indices
    ends: Indices
    next_lines: Indices

    def __getitem__(self, rows: slice | Indices) -> "Locations":
        return Locations(self.lines[rows], self.ends[rows], self.next_lines[rows])

    def after(self, i: int) -> tuple[int, int]:
        return int(self.ends[i]), int(self.next_lines[i])

    def fault(
        self,
        i: int,
        reason: str,
        column: str | None = None,
        row: str | None = None,
        fatal: bool = False,
    ) -> Fault:
        return Fault(int(self.lines[i]), int(self.ends[i]), reason, column, row, fatal)


@frozen_dataclass
class RawColumn:
    """Row r holds `numbers[r]` if the format has parsed a number there, or else `cells.at(r)`."""

    name: str
    cells: Coded[object] | None
    numbers: Floats | None = None


@frozen_dataclass
class RawCells:
    """The features, laid out as `Features` takes them, and a column for each other role.

    `numbers` has a column for each name in `columns`. Row r also holds `cells[code]` for each code
    in `codes[starts[r]:starts[r + 1]]`.
    """

    columns: list[str]
    numbers: Floats
    cells: list[RawCell]
    starts: Indices
    codes: Codes
    roles: dict[Role, RawColumn]
    keys: list[RawColumn]  # The columns of --by, which is the one role that several can share.
    features: Features | None = None  # Set instead by formats whose features need no cell rule.
    are_finite: bool = False  # Whether `numbers` is known to hold no infinity.

    @classmethod
    def from_columns(cls, columns: Iterable[tuple[Role, RawColumn]], rows: int) -> "RawCells":
        names, numbers, coded, others = [], [], [], []
        for role, column in columns:
            if role not in FEATURE_ROLES:
                others.append((role, column))
                continue
            if column.numbers is not None:
                names.append(column.name)
                numbers.append(column.numbers)
            if cells := column.cells:
                coded.append(Coded(cells.codes, [(column.name, role, raw) for raw in cells.values]))
        matrix = np.array(numbers, float).reshape(len(numbers), rows).T
        return cls(names, matrix, *row_major(coded, rows), *by_role(others))


def by_role(columns: list[tuple[Role, RawColumn]]) -> tuple[dict[Role, RawColumn], list[RawColumn]]:
    """Return the `roles` and the `keys` of `RawCells`."""
    roles = dict(columns)
    roles.pop(Role.KEY, None)
    return roles, [column for role, column in columns if role is Role.KEY]


@frozen_dataclass
class RawTable:
    cells: RawCells
    locations: Locations
    text: Callable[[int], str]  # Returns a row's original text, for --rejects.
    end: tuple[int, int]  # The offset and line after the last record, usable or not.
    faults: list[Fault] = field(default_factory=list)
    dialect: Dialect | None = None
