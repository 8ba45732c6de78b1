"""CSV and its kin, as tables."""

import csv
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from streamlearn._arrays import Indices
from streamlearn._sources.cells.columns import FEATURE_ROLES, Layout, Role
from streamlearn._sources.formats.dialect import Dialect, folded, split
from streamlearn._sources.formats.fields import FieldParser
from streamlearn._sources.formats.header import detect
from streamlearn._sources.formats.records import Cursor, Records
from streamlearn._sources.formats.request import Request
from streamlearn._sources.formats.scan import Kind
from streamlearn._sources.table import NO_CELL, Cells, Column, Fault, Table

MOST_ROWS = 1 << 16


def read(cursor: Cursor, dialect: Dialect | None, request: Request) -> Iterator[Table]:
    columns, numeric = request.columns, request.numeric
    dialect = dialect or detect(cursor, request.spelling, columns.meaning.target, request.note)
    if dialect is None:
        return
    layout = columns.of_table(cursor.name, dialect.names)
    parser = _Parser(dialect, layout, numeric)
    for records in cursor.batches(dialect.delimiter, dialect.newline, dialect.names, MOST_ROWS):
        if parser.numeric != numeric:
            parser = _Parser(dialect, layout, numeric)
        # The parser takes strict CSV only, so odd records are left out, or mended after the rest.
        faults: list[Fault] = []
        pieces, size, starts = [records.data], len(records.data), records.bounds[:-1].copy()
        usable = (records.kinds == Kind.PLAIN) & (records.fields == len(layout))
        for i in np.flatnonzero(~usable).tolist():
            if cells := _mended(records, i, dialect, faults):
                quoted = ('"' + cell.replace('"', '""') + '"' for cell in cells)
                pieces.append((dialect.newline + dialect.delimiter.join(quoted)).encode())
                usable[i], starts[i] = True, size + 1
                size += len(pieces[-1])
        kept = np.flatnonzero(usable)
        table = records.table(parser.cells(b"".join(pieces), starts[kept]), kept, faults)
        yield replace(table, dialect=dialect)


def _mended(records: Records, i: int, dialect: Dialect, faults: list[Fault]) -> list[str] | None:
    """Return a record's cells, one for each column, or None if it holds no event."""
    width = len(dialect.names)
    if records.kinds[i] == Kind.BLANK:
        return None
    if records.kinds[i] == Kind.OPEN_QUOTE:
        faults.append(records.skip(i, "a quote opens here and does not close"))
        return None
    try:
        cells = split(records.text(i), dialect.delimiter)
    except csv.Error:
        faults.append(records.skip(i, "a line break is outside quotes"))
        return None
    if dialect.is_header(cells):
        if folded(cells) != dialect.folded_names:
            reason = "the columns change order here; give the parts as separate sources"
            faults.append(records.spots.fault(i, reason, fatal=True))
        return None
    if len(cells) != width and (folded(cells[width:]) or any(dialect.names[len(cells) :])):
        faults.append(records.skip(i, f"expected {width} fields, found {len(cells)}"))
        return None
    return cells[:width] + [""] * (width - len(cells))


class _Parser:
    """Tells the compiled parser where each column goes, and names what comes back."""

    def __init__(self, dialect: Dialect, layout: Layout, numeric: set[Role]) -> None:
        self.numeric, self._layout = set(numeric), layout
        columns = range(len(layout))
        features = [i for i in columns if layout[i][1] is Role.FEATURE]
        self._names = [layout[i][0] for i in features]
        self._others = [i for i in columns if layout[i][1] not in (*FEATURE_ROLES, Role.DROP)]
        numbered = features + [i for i in self._others if layout[i][1] in numeric]
        self._slots = {column: slot for slot, column in enumerate(numbered)}
        groups = [0 if role in FEATURE_ROLES else -1 for _, role in layout]
        for group, column in enumerate(self._others, 1):
            groups[column] = group
        # A comma cannot be both marks, so then a byte that UTF-8 never has stands in.
        mark = "." if dialect.thousands != "." else "," if dialect.delimiter != "," else "\xff"
        self._parser = FieldParser(
            dialect.delimiter.encode(),
            dialect.newline.encode(),
            mark.encode("latin-1"),
            [self._slots.get(column, -1) for column in columns],
            groups,
        )

    def cells(self, data: bytes, row_starts: Indices) -> Cells:
        numbers, starts, codes, other_codes, (texts, *other_texts) = self._parser.parse(
            data, row_starts
        )
        roles = {}
        for group, column in enumerate(self._others):
            name, role = self._layout[column]
            parsed = numbers[:, self._slots[column]] if column in self._slots else None
            cells = [None, *(text for _, text in other_texts[group])]
            roles[role] = Column(name, other_codes[:, group], cells, parsed)
        feature_cells = [NO_CELL, *((*self._layout[column], text) for column, text in texts)]
        return Cells(
            self._names, numbers[:, : len(self._names)], feature_cells, starts, codes, roles
        )
