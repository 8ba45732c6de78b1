"""What every format is read into: rows of cells whose meaning is not yet settled."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from streamlearn._arrays import Codes, Floats, Indices
from streamlearn._kernel.features import Features
from streamlearn._sources.cells.columns import Role
from streamlearn._sources.formats.dialect import Dialect

Cell = tuple[str, Role, object]  # The column, its role, and what the format gave.
NO_CELL: Cell = ("", Role.FEATURE, None)
SHOWN_FAULTS = 5  # The rest are only counted.


class Fault(NamedTuple):
    line: int
    end: int  # The offset after its record.
    reason: str
    column: str | None = None
    row: str | None = None  # The record's text, if it is skipped. If not, one cell is missing.
    fatal: bool = False

    def describe(self, source: str) -> str:
        column = "" if self.column is None else f", column {self.column!r}"
        return f"{source}, line {self.line}{column}: {self.reason}"


@dataclass(frozen=True)
class Spots:
    """Where rows stand in their source: each one's first line, and the offset and line after it."""

    lines: Indices
    ends: Indices
    next_lines: Indices

    def __getitem__(self, rows: slice | Indices) -> "Spots":
        return Spots(self.lines[rows], self.ends[rows], self.next_lines[rows])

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


@dataclass(frozen=True)
class Column:
    """Row r holds `cells[codes[r]]`, unless the parser has already made it `numbers[r]`."""

    name: str
    codes: Codes
    cells: Sequence[object]
    numbers: Floats | None = None


@dataclass(frozen=True)
class Cells:
    """The features in the form that `Features` takes, and a column for each other role."""

    columns: list[str]
    numbers: Floats
    cells: list[Cell]
    starts: Indices
    codes: Codes
    roles: dict[Role, Column]
    features: Features | None = None  # From a format whose cells need no rule.
    are_finite: bool = False  # Whether `numbers` is known to hold no infinity.

    @classmethod
    def of_features(cls, features: Features, roles: dict[Role, Column]) -> "Cells":
        nothing = np.empty((0, 0)), [NO_CELL], np.zeros(1, np.intp), np.empty(0, np.intc)
        return cls([], *nothing, roles, features)


@dataclass(frozen=True)
class Table:
    cells: Cells
    spots: Spots
    text: Callable[[int], str]  # Of a row, for the rejects.
    end: tuple[int, int]  # The offset and line after the last record, usable or not.
    faults: list[Fault] = field(default_factory=list)
    dialect: Dialect | None = None
