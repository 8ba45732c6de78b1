"""Turns records of delimited fields into a table, with the compiled parser."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from streamlearn._arrays import Coded, Indices
from streamlearn._sources.cells.columns import FEATURE_ROLES, Layout, Role
from streamlearn._sources.formats._parsers import FieldParser
from streamlearn._sources.formats.dialect import Dialect
from streamlearn._sources.formats.records import Records
from streamlearn._sources.table import Fault, RawCell, RawCells, RawColumn, RawTable, by_role

# Returns a record's cells, one for each column, or None if it holds no event.
Repair = Callable[[Records, int, list[Fault]], list[str] | None]
EMPTY: RawCell = ("", Role.FEATURE, None)  # The parser gives an empty field the code 0.
NO_MARK = "\xff"  # This byte never occurs in UTF-8, so no fraction is parsed.


def table_of(
    records: Records, plain: NDArray[np.bool_], repair: Repair, parser: "RowParser"
) -> RawTable:
    """The parser takes only strict CSV, so other records are repaired and appended to its input."""
    dialect = parser.dialect
    faults: list[Fault] = []
    usable, starts = plain.copy(), records.bounds[:-1].copy()
    pieces, size, between = [records.data], len(records.data), f'"{dialect.delimiter}"'
    for i in (~plain).nonzero()[0].tolist():
        if cells := repair(records, i, faults):
            if '"' in "".join(cells):
                cells = [cell.replace('"', '""') for cell in cells]
            pieces.append(f'{dialect.newline}"{between.join(cells)}"'.encode())
            usable[i], starts[i] = True, size + 1
            size += len(pieces[-1])
    kept = usable.nonzero()[0]
    return records.table(parser.cells(b"".join(pieces), starts[kept]), kept, faults, dialect)


class RowParser:
    """Configures the compiled parser for a layout, and labels its output with the columns."""

    def __init__(self, dialect: Dialect, layout: Layout, numeric: set[Role]) -> None:
        self.dialect, self.numeric, self._layout = dialect, set(numeric), layout
        columns = range(len(layout))
        features = [i for i in columns if layout[i][1] is Role.FEATURE]
        self._names = [layout[i][0] for i in features]
        self._others = [i for i in columns if layout[i][1] not in (*FEATURE_ROLES, Role.DROP)]
        numbered = features + [i for i in self._others if layout[i][1] in numeric]
        self._slots = {column: slot for slot, column in enumerate(numbered)}
        groups = [0 if role in FEATURE_ROLES else -1 for _, role in layout]
        for group, column in enumerate(self._others, 1):
            groups[column] = group
        mark = "," if dialect.thousands == "." else "."
        if mark == dialect.delimiter or dialect.mark == "open":
            mark = NO_MARK
        self._parser = FieldParser(
            dialect.delimiter.encode(),
            dialect.newline.encode(),
            mark.encode("latin-1"),
            [self._slots.get(column, -1) for column in columns],
            groups,
        )

    def cells(self, data: bytes, row_starts: Indices) -> RawCells:
        numbers, starts, codes, other_codes, (texts, *other_texts) = self._parser.parse(
            data, row_starts
        )
        others = []
        for group, column in enumerate(self._others):
            name, role = self._layout[column]
            parsed = numbers[:, self._slots[column]] if column in self._slots else None
            cells = [None, *(text for _, text in other_texts[group])]
            others.append((role, RawColumn(name, Coded(other_codes[:, group], cells), parsed)))
        feature_cells = [EMPTY, *((*self._layout[column], text) for column, text in texts)]
        numbers = numbers[:, : len(self._names)]
        return RawCells(
            self._names, numbers, feature_cells, starts, codes, *by_role(others), are_finite=True
        )
