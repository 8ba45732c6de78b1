"""CSV and its kin, as tables."""

import csv
from collections.abc import Generator, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from streamlearn._sources.cells.columns import Layout, Role
from streamlearn._sources.cells.numbers import decimal_mark, doubtful_mark, undressed
from streamlearn._sources.formats.dialect import BOM, Dialect, folded, split
from streamlearn._sources.formats.header import Heading, detect, unrivalled
from streamlearn._sources.formats.records import Cursor, Records
from streamlearn._sources.formats.request import Request
from streamlearn._sources.formats.rows import Parser, table_of
from streamlearn._sources.formats.scan import Kind
from streamlearn._sources.table import Cells, Fault, Table

MOST_ROWS = 1 << 16
TRIAL_ROWS = 64
NUMBERED = (Role.FEATURE, Role.TARGET, Role.WEIGHT)
TURN = "the columns change order here; give the parts as separate sources"


def read(cursor: Cursor, dialect: Dialect | None, request: Request) -> Iterator[Table]:
    heading = Heading(dialect) if dialect else detect(cursor, request)
    while heading:
        heading = yield from _read_part(cursor, heading, request)


def _read_part(
    cursor: Cursor, heading: Heading, request: Request
) -> Generator[Table, None, Heading | None]:
    """Read up to a header in another order, if there is one, and return that."""
    dialect = heading.dialect
    layout = request.columns.of_table(cursor.name, dialect.names)
    parser, mend = Parser(dialect, layout, request.numeric), partial(_mended, heading)
    batches = cursor.batches(dialect.delimiter, dialect.newline, dialect.names, MOST_ROWS)
    for records in unrivalled(cursor.name, batches, heading):
        plain = (records.kinds == Kind.PLAIN) & (records.fields == len(layout))
        plain &= records.spots.lines >= heading.data_line
        # While the decimal mark is open, every fraction is left as text, which is slow.
        for rows in (TRIAL_ROWS, len(records)):
            if dialect.mark == "open":
                table = table_of(records.part(0, rows), plain[:rows], mend, parser)
                dialect = _settled(cursor.name, dialect, table, layout, request)
        if parser.dialect is not dialect or parser.numeric != request.numeric:
            parser = Parser(dialect, layout, request.numeric)
            table = table_of(records, plain, mend, parser)
        elif dialect.mark != "open":
            table = table_of(records, plain, mend, parser)
        if not (turn := next((fault for fault in table.faults if fault.reason == TURN), None)):
            yield table
            continue
        # The header gets a table to itself, so that each place has the right dialect.
        if i := int(np.searchsorted(records.spots.ends, turn.end)):
            yield table_of(records.part(0, i), plain[:i], mend, parser)
        header = records.text(i).lstrip(BOM)
        names = [name.strip() for name in split(header, dialect.delimiter)]
        dialect = replace(dialect, names=names, header=header)
        table = table_of(records.part(i, i + 1), plain[i : i + 1], mend, parser)
        yield replace(table, dialect=dialect)
        cursor.move(*table.end)
        return Heading(dialect)
    return None


def _settled(
    source: str, dialect: Dialect, table: Table, layout: Layout, request: Request
) -> Dialect:
    """Return the dialect as the first row that has a point or a comma in a number leaves it."""
    row = min(_first_marked(table.cells), default=None)
    if row is None:
        return dialect
    cells = zip(split(table.text(row), dialect.delimiter), layout, strict=False)
    dialect = dialect.settled_by(cell.strip() for cell, (_, role) in cells if role in NUMBERED)
    if dialect.delimiter == "," and dialect.thousands == ".":  # "1,2" may as well be a list.
        return replace(dialect, mark="guessed")
    if (dialect.delimiter, dialect.mark, dialect.thousands) == (";", "guessed", ","):
        request.note(
            f"{source}, line {table.spots.lines[row]}: taking the point for the decimal mark; "
            "if it groups thousands, give --decimal ,"
        )
    return dialect


def _first_marked(cells: Cells) -> Iterator[int]:
    marked = np.array([role in NUMBERED and _has_mark(raw) for _, role, raw in cells.cells])
    if marked.any():
        yield int(np.searchsorted(cells.starts, marked[cells.codes].argmax(), "right")) - 1
    for role, column in cells.roles.items():
        if role in NUMBERED and (marked := np.array([*map(_has_mark, column.cells)])).any():
            yield int(marked[column.codes].argmax())


def _has_mark(raw: object) -> bool:
    if not (isinstance(raw, str) and ("." in raw or "," in raw)):
        return False
    number = undressed(raw)
    return bool(decimal_mark(number) or doubtful_mark(number))


def _mended(heading: Heading, records: Records, i: int, faults: list[Fault]) -> list[str] | None:
    dialect, line, kind = heading.dialect, records.spots.lines[i], int(records.kinds[i])
    width = len(dialect.names)
    if kind == Kind.BLANK:
        return None
    if kind == Kind.OPEN_QUOTE:
        faults.append(records.skip(i, "a quote opens here and does not close"))
        return None
    try:
        cells = split(records.text(i), dialect.delimiter)
    except csv.Error:
        faults.append(records.skip(i, "a line break is outside quotes"))
        return None
    if not cells:  # A byte-order mark alone.
        return None
    if dialect.is_header(cells):
        if folded(cells) != dialect.folded_names:
            faults.append(records.spots.fault(i, TURN, fatal=True))
        return None
    if line < heading.data_line:
        reason = f"these look like units; if they are the header, give --header-line {line}"
        faults.append(records.skip(i, reason))
        return None
    if len(cells) != width and (folded(cells[width:]) or any(dialect.names[len(cells) :])):
        faults.append(records.skip(i, f"expected {width} fields, found {len(cells)}"))
        return None
    return cells[:width] + [""] * (width - len(cells))
