"""JSON Lines, as tables."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from streamlearn._arrays import Indices, factorise
from streamlearn._errors import DataError, SettingsError
from streamlearn._sources.cells.columns import FEATURE_ROLES, Columns, Layout, Role, absent
from streamlearn._sources.cells.rule import text_of
from streamlearn._sources.formats.dialect import BOM, Dialect
from streamlearn._sources.formats.lines import newline_of
from streamlearn._sources.formats.objects import split_objects
from streamlearn._sources.formats.records import Cursor, Records
from streamlearn._sources.formats.request import Request
from streamlearn._sources.formats.scan import Kind
from streamlearn._sources.limits import MAX_COLUMNS, MAX_NESTED_NAME, MAX_NESTING
from streamlearn._sources.table import NO_CELL, Cell, Cells, Column, Fault, Table

MOST_ROWS = 8192
MOST_KEYS = 1000  # To list, if a name in the options is not among them.


class _PastLimit(Exception):
    pass


def read(cursor: Cursor, dialect: Dialect | None, request: Request) -> Iterator[Table]:
    columns = request.columns
    if cursor.opens and (first := cursor.search(rb"[^\s\xef\xbb\xbf]")) and first[0] == b"[":
        raise DataError(f"{cursor.name} is a JSON array, not JSON Lines; `jq -c '.[]'` converts it")
    newline = dialect.newline if dialect else newline_of(cursor) if cursor.opens else "\n"
    if newline != "\n":  # The last line alone would not show it.
        thousands = request.rule(None).thousands
        dialect = Dialect([], "", newline, thousands, "", "jsonl")
    keys: dict[str, None] = {}
    for records in cursor.batches("", newline, [], MOST_ROWS):
        yield replace(table_of(cursor.name, records, request, keys), dialect=dialect)
    # Without a header, a misspelt name shows only now.
    if keys and (unmet := columns.unmet()):
        raise SettingsError(absent(cursor.name, *unmet[0], keys))


def table_of(source: str, records: Records, request: Request, keys: dict[str, None]) -> Table:
    """Return the records as a table, and add to the `keys` that have been met."""
    columns, kept = request.columns, np.flatnonzero(records.kinds != Kind.BLANK)
    if len(kept) and not columns.lacks_target():
        with suppress(ValueError):
            return records.table(_flat_cells(records, kept, request, keys), kept, [])
    rows: dict[int, list[Cell]] = {}
    faults: list[Fault] = []
    for i in kept.tolist():
        if fields := _fields(records, i, columns, faults):
            columns.default_target(source, fields)
            rows[i] = [(*columns.of_field(key, fields), raw) for key, raw in fields.items()]
            if len(keys) < MOST_KEYS:
                keys.update(dict.fromkeys(fields))
    return records.table(_cells(list(rows.values())), np.array(list(rows), np.intp), faults)


def _flat_cells(records: Records, kept: Indices, request: Request, keys: dict[str, None]) -> Cells:
    """The quick way, for sound objects with nothing nested. Others raise `ValueError`."""
    names: list[str] = []
    layout: Layout = []

    def is_numeric(key: bytes) -> bool:
        names.append(_name_of(key))
        layout.append(request.columns.of_field(names[-1], ()))
        return layout[-1][1] in request.numeric

    starts, ends = records.bounds[kept], records.bounds[kept + 1]
    most = min(MAX_COLUMNS, int(ends[-1] - starts[0]) // len(kept) // 2 + 16)  # Bounds the gaps.
    found = split_objects(records.data, starts, ends, most, is_numeric)
    if found is None or len({name.casefold() for name in names}) < len(names):
        raise ValueError
    members, numbers, codes = found
    cells, dense, coded = [NO_CELL], [], []
    roles: dict[Role, Column] = {}
    for j, (member, (name, role)) in enumerate(zip(members, layout, strict=True)):
        spelled = b",".join(member.spellings).decode()
        raws = json.loads(f"[{spelled}]") if spelled else []
        if role in FEATURE_ROLES:
            dense += [j] * member.has_numbers
            if raws:
                coded.append(np.where(codes[j], codes[j] + (len(cells) - 1), 0))
                cells += [(name, role, raw) for raw in raws]
        elif role is not Role.DROP:
            parsed = numbers[j] if member.has_numbers else None
            roles[role] = Column(name, codes[j], [None, *raws], parsed)
    if len(keys) < MOST_KEYS:
        keys.update(dict.fromkeys(names))
    all_codes, bounds = np.array(coded, np.intc).T.ravel(), np.arange(len(kept) + 1) * len(coded)
    return Cells([layout[j][0] for j in dense], numbers[dense].T, cells, bounds, all_codes, roles)


def _name_of(key: bytes) -> str:
    name = key[1:-1].decode()
    return text_of(name if name.isprintable() and "\\" not in name else json.loads(key.decode()))


def _fields(records: Records, i: int, columns: Columns, faults: list[Fault]) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    try:
        event = _decoded(records.text(i).lstrip(BOM))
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
    except (RecursionError, _PastLimit):
        limit = f"{MAX_NESTING} levels of nesting, or {MAX_NESTED_NAME:,} characters in their names"
    faults.append(records.skip(i, f"this record is past the limit of {limit}", fatal=True))
    return {}


def _decoded(text: str) -> object:
    try:
        return json.loads(text)
    except json.JSONDecodeError:
        raise
    except ValueError:  # Python refuses to read a whole number of thousands of digits.
        return json.loads(text, parse_int=str)


def _flatten(
    event: dict[str, Any], prefix: str, depth: int, columns: Columns, fields: dict[str, Any]
) -> None:
    if depth > MAX_NESTING or len(prefix) > MAX_NESTED_NAME:
        raise _PastLimit
    for key, value in event.items():
        name = prefix + text_of(key)
        if isinstance(value, dict) and columns.of_field(name, ())[1] is not Role.DROP:
            _flatten(value, f"{name}.", depth + 1, columns, fields)
        else:
            fields[name] = value


def _cells(rows: list[list[Cell]]) -> Cells:
    cells: list[Cell] = []
    starts = [0]
    others: dict[Role, tuple[str, list[object]]] = {}
    for r, row in enumerate(rows):
        for name, role, raw in row:
            if role in FEATURE_ROLES:
                cells.append((name, role, raw))
            elif role is not Role.DROP:
                if role not in others:
                    others[role] = name, [None] * len(rows)
                others[role][1][r] = raw
        starts.append(len(cells))
    roles = {role: Column(name, *factorise(raws)) for role, (name, raws) in others.items()}
    codes = np.arange(len(cells), dtype=np.intc)
    return Cells([], np.empty((len(rows), 0)), cells, np.array(starts, np.intp), codes, roles)
