"""Reads JSON Lines."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from streamlearn._arrays import Coded, Indices
from streamlearn._errors import DataError, SettingsError
from streamlearn._sources.cells.columns import FEATURE_ROLES, ColumnResolver, Layout, Role, absent
from streamlearn._sources.cells.rule import text_of
from streamlearn._sources.formats._parsers import RecordKind, split_objects
from streamlearn._sources.formats.context import FormatContext
from streamlearn._sources.formats.dialect import BOM, Dialect
from streamlearn._sources.formats.records import Cursor, Records
from streamlearn._sources.limits import MAX_COLUMNS, MAX_NESTED_NAME, MAX_NESTING
from streamlearn._sources.table import Fault, RawCell, RawCells, RawColumn, RawTable, by_role

MAX_ROWS = 8192
MAX_KEYS = 1000  # The keys to remember, for the message about an option that names none of them.


class _TooDeep(Exception):
    pass


def read(cursor: Cursor, dialect: Dialect | None, context: FormatContext) -> Iterator[RawTable]:
    if cursor.at_start and (first := cursor.search(rb"[^\s\xef\xbb\xbf]")) and first[0] == b"[":
        raise DataError(f"{cursor.name} is a JSON array, not JSON Lines; give --format json")
    newline = dialect.newline if dialect else cursor.newline() if cursor.at_start else "\n"
    if newline != "\n":  # A resumed run could not detect this from the last line.
        thousands = context.rule(None).thousands
        dialect = Dialect([], "", newline, thousands, "", "jsonl")
    return read_lines(cursor, dialect, context)


def read_lines(
    cursor: Cursor, dialect: Dialect | None, context: FormatContext
) -> Iterator[RawTable]:
    keys: dict[str, None] = {}
    for records in cursor.batches("", dialect.newline if dialect else "\n", [], MAX_ROWS):
        yield replace(table_of(cursor.name, records, context, keys), dialect=dialect)
    # There is no header, so a misspelt name can be reported only at the end.
    context.columns.awaited.discard(cursor.name)
    if keys and (unmet := context.columns.unmet()):
        raise SettingsError(absent(cursor.name, *unmet[0], keys))


def table_of(
    source: str, records: Records, context: FormatContext, keys: dict[str, None]
) -> RawTable:
    """Return the records as a table, and add to the `keys` that have been met."""
    columns, kept = context.columns, np.flatnonzero(records.kinds != RecordKind.BLANK)
    if len(kept) and not columns.lacks_target():
        with suppress(ValueError):
            return records.table(_flat_cells(records, kept, context, keys), kept, [])
    rows: dict[int, list[RawCell]] = {}
    faults: list[Fault] = []
    for i in kept.tolist():
        if fields := _fields(records, i, columns, faults):
            columns.default_target(source, fields)
            rows[i] = [(*columns.of_field(key, fields), raw) for key, raw in fields.items()]
            if len(keys) < MAX_KEYS:
                keys.update(dict.fromkeys(fields))
    return records.table(_ragged_cells(list(rows.values())), np.array(list(rows), np.intp), faults)


def _flat_cells(
    records: Records, kept: Indices, context: FormatContext, keys: dict[str, None]
) -> RawCells:
    """The fast path, for valid objects with nothing nested. Others raise `ValueError`."""
    names: list[str] = []
    layout: Layout = []

    def is_numeric(key: bytes) -> bool:
        names.append(_name_of(key))
        layout.append(context.columns.of_field(names[-1], ()))
        return layout[-1][1] in context.numeric

    starts, ends = records.bounds[kept], records.bounds[kept + 1]
    # This limit keeps rows with few keys in common from making a huge, mostly empty table.
    most = min(MAX_COLUMNS, int(ends[-1] - starts[0]) // len(kept) // 2 + 16)
    found = split_objects(records.data, starts, ends, most, is_numeric)
    if found is None or len({name.casefold() for name in names}) < len(names):
        raise ValueError
    columns = []
    for (name, role), column, numbers, codes in zip(layout, *found, strict=False):
        raws = json.loads(f"[{b','.join(column.spellings).decode()}]") if column.spellings else []
        cells = Coded(codes, [None, *raws]) if raws else None
        if role is not Role.DROP:
            columns.append((role, RawColumn(name, cells, numbers if column.has_numbers else None)))
    if len(keys) < MAX_KEYS:
        keys.update(dict.fromkeys(names))
    return RawCells.from_columns(columns, len(kept))


def _name_of(key: bytes) -> str:
    name = key[1:-1].decode()
    return text_of(name if name.isprintable() and "\\" not in name else json.loads(key.decode()))


def _fields(
    records: Records, i: int, columns: ColumnResolver, faults: list[Fault]
) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    try:
        event = decode(records.text(i).lstrip(BOM))
        if not isinstance(event, dict) or not event:
            faults.append(records.skip(i, "this is not a JSON object with keys"))
            return {}
        _flatten(event, "", 1, columns, fields)
        if len(fields) <= MAX_COLUMNS:
            return fields
        limit = f"{MAX_COLUMNS:,} keys"
    except json.JSONDecodeError as error:
        faults.append(records.skip(i, f"the JSON is broken at character {error.colno}"))
        return {}
    except (RecursionError, _TooDeep):
        limit = f"{MAX_NESTING} levels of nesting, or {MAX_NESTED_NAME:,} characters in their names"
    faults.append(records.skip(i, f"this record is past the limit of {limit}", fatal=True))
    return {}


def decode(text: str) -> object:
    try:
        return json.loads(text)
    except json.JSONDecodeError:
        raise
    except ValueError:  # Python refuses to read a whole number of thousands of digits.
        return json.loads(text, parse_int=str)


def _flatten(
    event: dict[str, Any], prefix: str, depth: int, columns: ColumnResolver, fields: dict[str, Any]
) -> None:
    if depth > MAX_NESTING or len(prefix) > MAX_NESTED_NAME:
        raise _TooDeep
    for key, value in event.items():
        name = prefix + text_of(key)
        if isinstance(value, dict) and columns.of_field(name, ())[1] is not Role.DROP:
            _flatten(value, f"{name}.", depth + 1, columns, fields)
        else:
            fields[name] = value


def _ragged_cells(rows: list[list[RawCell]]) -> RawCells:
    """Each row may have keys of its own, so the features are kept by row and not by column."""
    cells: list[RawCell] = []
    starts = [0]
    others: dict[tuple[Role, str], tuple[str, list[object]]] = {}
    for r, row in enumerate(rows):
        for name, role, raw in row:
            if role in FEATURE_ROLES:
                cells.append((name, role, raw))
            elif role is not Role.DROP:
                column = role, name.casefold() if role is Role.KEY else ""
                if column not in others:
                    others[column] = name, [None] * len(rows)
                others[column][1][r] = raw
        starts.append(len(cells))
    named = [(role, RawColumn(name, Coded.of(raws))) for (role, _), (name, raws) in others.items()]
    codes = np.arange(len(cells), dtype=np.intc)
    numbers = np.empty((len(rows), 0))
    return RawCells([], numbers, cells, np.array(starts, np.intp), codes, *by_role(named))
