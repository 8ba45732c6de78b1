"""Reads a JSON document of rows, as pandas, polars and web APIs write them.

The rows are converted to JSON Lines, so a row's number serves as its line.
"""

import codecs
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

from streamlearn._errors import DataError, SettingsError
from streamlearn._sources.cells import periods
from streamlearn._sources.cells.columns import listing, name_for_times
from streamlearn._sources.cells.rule import looks_like_data
from streamlearn._sources.cells.times import ISO
from streamlearn._sources.formats import jsonl
from streamlearn._sources.formats.context import FormatContext
from streamlearn._sources.formats.dialect import Dialect
from streamlearn._sources.formats.records import Cursor
from streamlearn._sources.limits import MAX_JSON_BYTES, MAX_NESTING
from streamlearn._sources.table import RawTable
from streamlearn._sources.transports import source as io

MAX_DEPTH = 4  # How deep in other objects to look for the rows.
_NAMES_KEYS = "columns", "headers", "header", "fields", "cols", "column_names", "columnNames"
_ROWS_KEYS = "data", "rows", "values", "records", "results"
_FIRST_LINE = rb"\A(?:\xef\xbb\xbf)?+\s*+([^\r\n]*+)"


def is_document(cursor: Cursor, context: FormatContext) -> bool:
    """Whether a text that starts with `{` is one document, and not JSON Lines.

    It waits for a second line only if the first could not be an ordinary event.
    """
    first = cursor.search(_FIRST_LINE + rb"[\r\n]") or cursor.search(_FIRST_LINE)
    if not first or cursor.source.follow:
        return False
    try:
        event = jsonl.decode(first[1].decode(errors="replace"))
    except (ValueError, RecursionError):
        if first.end(1) == first.end():  # The line is very long, or the text is cut short.
            return bool(re.search(rb":\s*+[\[{]", first[1][: 1 << 16]))
        line = first[1].rstrip()
        if line.endswith(b",") and (second := cursor.search(_FIRST_LINE + rb"\s++(\S)")):
            return second[2] != b"{" or line.endswith(b"},")
        return line.endswith((b"[", b"{"))
    target = (context.columns.target or "").casefold()
    scalars = (key for key, value in _items(event) if not isinstance(value, dict | list))
    if any(key.casefold() == target for key in scalars) or not _tables(event, target):
        return False
    return not cursor.search(_FIRST_LINE + rb"\s++\S")


def read(cursor: Cursor, _dialect: Dialect | None, context: FormatContext) -> Iterator[RawTable]:
    source = cursor.source
    if source.follow:
        raise SettingsError(f"{source.name} is a JSON document; --follow needs JSON Lines")
    document = _parse(cursor, context.read_options.encoding)
    tables = _tables(document, (context.columns.target or "").casefold())
    if len(tables) > 1:
        raise DataError(
            f"{source.name} holds several tables: {listing(tables)}; pick one, as with "
            "`jq .NAME`, and read that"
        )
    rows = next(iter(tables.values()), iter(document if isinstance(document, list) else [document]))
    source.verbatim = False
    lines = Cursor(source, io.skipping(_as_lines(rows), source.position.offset), "utf-8")
    dialect = Dialect([], "", "\n", context.rule(None).thousands, "", "json")
    yield from jsonl.read_lines(lines, dialect, context)


def _parse(cursor: Cursor, encoding: str) -> object:
    if (data := cursor.read_all(MAX_JSON_BYTES)) is None:
        raise DataError(
            f"{cursor.name} is past the limit of {MAX_JSON_BYTES >> 20} MiB for a JSON document; "
            "save it as JSON Lines, which may have any size"
        )
    try:
        return jsonl.decode(data.removeprefix(codecs.BOM_UTF8).decode().rstrip() or "[]")
    except UnicodeDecodeError:
        problem = f": {io.not_text(encoding)}"
    except json.JSONDecodeError as error:
        problem = f", line {error.lineno}: the JSON is broken at character {error.colno}"
        if error.msg == "Extra data":
            problem += ", where a second value begins; `jq -c .` makes JSON Lines of them"
    except RecursionError:
        problem = f" is past the limit of {MAX_NESTING} levels of nesting"
    raise DataError(cursor.name + problem)


def _as_lines(rows: Iterator[object]) -> Iterator[bytes]:
    while batch := list(islice(rows, 1024)):
        yield "".join(json.dumps(row) + "\n" for row in batch).encode()


def _tables(document: object, target: str) -> dict[str, Iterator[object]]:
    """Return the rows of each table in a document, by its path."""
    found = dict(_search(document, "", target, 0))
    # Beside an array of objects, what looks like columns is more likely metadata.
    arrays = {path: rows for path, rows in found.items() if isinstance(rows, list)}
    return {path: iter(rows) for path, rows in (arrays or found).items()}


def _search(value: Any, path: str, target: str, depth: int) -> Iterator[tuple[str, Any]]:
    if isinstance(value, list) and value and isinstance(value[0], dict):
        if depth and all(isinstance(v, dict) and _column_names(v) and _rows_key(v) for v in value):
            for i, table in enumerate(value):  # SQL services list a table for each statement.
                yield f"{path}[{i}]", _rows_of(table, target, depth)
        else:
            yield path, value
    elif rows := _rows_of(value, target, depth):
        yield path, rows
    elif depth < MAX_DEPTH:
        for key, each in _items(value):
            yield from _search(each, f"{path}.{key}".lstrip("."), target, depth + 1)


def _rows_of(value: Any, target: str, depth: int) -> Iterable[object] | None:
    """Return the rows of a table in any shape but an array of objects."""
    match value:
        case {"schema": {"fields": list(), "primaryKey": ["index"]}, "data": [dict(), *_] as rows}:
            return _with_index(
                [row.pop("index", "") for row in rows if isinstance(row, dict)], rows
            )
        case {"schema": {"fields": list()}, "data": list(rows)}:  # pandas' orient="table"
            return iter(rows)
        case dict() if (names := _column_names(value)) and (key := _rows_key(value)):
            if isinstance((rows := value[key])[0], dict):  # The list of columns is no second table.
                return list(rows)
            return _with_index(value.get("index"), _named(names, rows))
        case [list(first), *rest] if _is_header(first) and (not depth or _is_body(first, rest)):
            return _named(first, rest)
        case [list(first), *_] if not depth:
            return _named(range(1, len(first) + 1), value)
    parts = [each for _, each in _items(value)]
    if len(parts) < (2 if depth else 1):
        return None
    if all(isinstance(each, list) and 0 < len(each) == len(parts[0]) for each in parts):
        is_nested = all(isinstance(each[0], dict | list) for each in parts)
        return None if is_nested else _named(value, map(list, zip(*parts, strict=True)))
    if not all(
        isinstance(each, dict) and each and each.keys() == parts[0].keys() for each in parts
    ):
        return None
    inner = list(parts[0])
    if all(isinstance(each, dict | list) for part in parts for each in part.values()):
        return None
    is_by_row = all(map(looks_like_data, value)) or target in map(str.casefold, inner)
    if is_by_row and not looks_like_data(inner[0]):  # orient="index"
        return _with_index(list(value), parts)
    return _with_index(inner, ({name: value[name][key] for name in value} for key in inner))


def _column_names(document: dict[str, Any]) -> list[str] | None:
    """Return the names from a list of columns, each a name or an object that has one."""
    for columns in map(document.get, _NAMES_KEYS):
        if isinstance(columns, list) and columns:
            names: list[Any] = [
                each.get("name", each.get("id", each.get("label")))
                if isinstance(each, dict)
                else each
                for each in columns
            ]
            if all(isinstance(name, str) for name in names):
                return names
    return None


def _rows_key(document: dict[str, Any]) -> str | None:
    for key in _ROWS_KEYS:
        match document.get(key):
            case [list() | dict(), *_]:
                return key
    return None


def _is_header(row: list[object]) -> bool:
    return all(isinstance(cell, str) and not looks_like_data(cell) for cell in row)


def _is_body(header: list[object], rows: list[object]) -> bool:
    """Nested lists that are ragged, or of words alone, are more likely tags than a table."""
    fitting = (row for row in rows if isinstance(row, list) and len(row) == len(header))
    return not all(map(_is_header, fitting))


def _named(names: Any, rows: Any) -> Iterator[object]:
    """A row of the wrong length is passed on as it is, to be reported as a bad row."""
    keys = list(map(str, names))
    for row in rows:
        fits = isinstance(row, list) and len(row) == len(keys)
        yield dict(zip(keys, row, strict=True)) if fits else row


def _with_index(index: object, rows: Any) -> Iterator[object]:
    """Keep pandas' index only if it holds times, as in its CSV."""
    labels: Sequence[object] = index if isinstance(index, list) else ()
    for i, row in enumerate(rows):
        time = _as_time(str(labels[i])) if i < len(labels) else None
        yield {name_for_times(row): time} | row if time and isinstance(row, dict) else row


def _as_time(label: str) -> str | None:
    """By default pandas writes a time as milliseconds since 1970."""
    if re.fullmatch(r"1[0-9]{12}|[3-9][0-9]{11}", label) and (parsed := periods.parse(label)):
        return parsed.when.isoformat()
    return label if ISO.fullmatch(label) else None


def _items(value: object) -> list[tuple[str, Any]]:
    return list(value.items()) if isinstance(value, dict) else []
