"""Reads CSV and other delimited text."""

import csv
from collections.abc import Generator, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from streamlearn._sources.cells.columns import Layout, Role
from streamlearn._sources.cells.numbers import ambiguous_mark, bare_number, decimal_mark
from streamlearn._sources.formats._parsers import RecordKind
from streamlearn._sources.formats.context import FormatContext
from streamlearn._sources.formats.dialect import BOM, Dialect, folded, split
from streamlearn._sources.formats.header import Header, detect
from streamlearn._sources.formats.other_tables import SecondTableFinder, checked_for_other_header
from streamlearn._sources.formats.records import Cursor, Records
from streamlearn._sources.formats.rows import RowParser, table_of
from streamlearn._sources.table import Fault, RawCells, RawTable

MAX_ROWS = 1 << 16
TRIAL_ROWS = 64
NUMERIC_ROLES = (Role.FEATURE, Role.TARGET, Role.WEIGHT)
REORDERED = "the columns change order here; give the parts as separate sources"


def read(cursor: Cursor, dialect: Dialect | None, context: FormatContext) -> Iterator[RawTable]:
    header = Header(dialect) if dialect else detect(cursor, context)
    while header:
        header = yield from _read_part(cursor, header, context)


def _read_part(
    cursor: Cursor, header: Header, context: FormatContext
) -> Generator[RawTable, None, Header | None]:
    """Read until a header with the columns in another order, and return it if there is one."""
    dialect = header.dialect
    layout = context.columns.of_table(cursor.name, dialect.names)
    parser = RowParser(dialect, layout, context.numeric)
    repair = partial(_repaired, header, context.keeps_empty_rows)
    batches = cursor.batches(dialect.delimiter, dialect.newline, dialect.names, MAX_ROWS)
    second_table = SecondTableFinder(header)
    for records in checked_for_other_header(cursor.name, batches, header):
        plain = _are_plain(records, header)
        if second_table.in_gap or not plain.all():
            second_table.check(records)
            plain = _are_plain(records, header)
        # Fractions stay text, which is slow, until the decimal mark is known. So look for the mark
        # in a few rows first.
        for rows in (TRIAL_ROWS, len(records)):
            if dialect.mark == "open":
                table = table_of(records.part(0, rows), plain[:rows], repair, parser)
                dialect = _with_decimal_mark(cursor.name, dialect, table, layout, context)
        if parser.dialect is not dialect or parser.numeric != context.numeric:
            parser = RowParser(dialect, layout, context.numeric)
            table = table_of(records, plain, repair, parser)
        elif dialect.mark != "open":
            table = table_of(records, plain, repair, parser)
        reordered = next((fault for fault in table.faults if fault.reason == REORDERED), None)
        if not reordered:
            yield table
            continue
        # The header gets a table of its own, so that each position has the right dialect.
        if i := int(np.searchsorted(records.locations.ends, reordered.end)):
            yield table_of(records.part(0, i), plain[:i], repair, parser)
        text = records.text(i).lstrip(BOM)
        names = [name.strip() for name in split(text, dialect.delimiter)]
        dialect = replace(dialect, names=names, header=text)
        table = table_of(records.part(i, i + 1), plain[i : i + 1], repair, parser)
        yield replace(table, dialect=dialect)
        cursor.move(*table.end)
        return Header(dialect)
    return None


def _are_plain(records: Records, header: Header) -> NDArray[np.bool_]:
    plain: NDArray[np.bool_] = records.kinds == int(RecordKind.PLAIN)
    plain &= records.fields == len(header.dialect.names)
    return plain & (records.locations.lines >= header.data_line) if header.data_line else plain


def _with_decimal_mark(
    source: str, dialect: Dialect, table: RawTable, layout: Layout, context: FormatContext
) -> Dialect:
    """Return the dialect with the decimal mark of the first row whose numbers show one."""
    row = min(_first_marked(table.cells), default=None)
    if row is None:
        return dialect
    cells = zip(split(table.text(row), dialect.delimiter), layout, strict=False)
    dialect = dialect.with_mark_from(
        cell.strip() for cell, (_, role) in cells if role in NUMERIC_ROLES
    )
    if dialect.delimiter == "," and dialect.thousands == ".":  # "1,2" may as well be a list.
        return replace(dialect, mark="guessed")
    if (dialect.delimiter, dialect.mark, dialect.thousands) == (";", "guessed", ","):
        context.note(
            f"{source}, line {table.locations.lines[row]}: taking the point for the decimal mark; "
            "if it groups thousands, give --decimal ,"
        )
    return dialect


def _first_marked(cells: RawCells) -> Iterator[int]:
    marked = np.array([role in NUMERIC_ROLES and _has_mark(raw) for _, role, raw in cells.cells])
    if marked.any():
        yield int(np.searchsorted(cells.starts, marked[cells.codes].argmax(), "right")) - 1
    for role, column in cells.roles.items():
        if role in NUMERIC_ROLES and column.cells:
            marked = np.array([*map(_has_mark, column.cells.values)])
            if marked.any():
                yield int(marked[column.cells.codes].argmax())


def _has_mark(raw: object) -> bool:
    if not (isinstance(raw, str) and ("." in raw or "," in raw)):
        return False
    number = bare_number(raw)
    return bool(decimal_mark(number) or ambiguous_mark(number))


def _repaired(
    header: Header, keeps_empty_rows: bool, records: Records, i: int, faults: list[Fault]
) -> list[str] | None:
    dialect, line, kind = header.dialect, records.locations.lines[i], int(records.kinds[i])
    width = len(dialect.names)
    if kind == RecordKind.BLANK:
        is_row = keeps_empty_rows and records.fields[i] == width and line >= header.data_line
        return [""] * width if is_row and all(f.line != line for f in records.faults) else None
    if kind == RecordKind.OPEN_QUOTE:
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
            faults.append(records.locations.fault(i, REORDERED, fatal=True))
        return None
    if line < header.data_line:
        reason = f"these look like units; if they are the header, give --header-line {line}"
        faults.append(records.skip(i, reason))
        return None
    if len(cells) != width and (folded(cells[width:]) or any(dialect.names[len(cells) :])):
        faults.append(records.skip(i, f"expected {width} fields, found {len(cells)}"))
        return None
    return cells[:width] + [""] * (width - len(cells))
