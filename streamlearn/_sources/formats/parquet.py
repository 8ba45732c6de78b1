"""Reads Parquet."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import polars as pl

from streamlearn._errors import DataError
from streamlearn._sources.cells.columns import Layout, Role, name_for_times
from streamlearn._sources.formats.context import FormatContext
from streamlearn._sources.formats.typed import flattened, table_of, values_of
from streamlearn._sources.limits import check_width
from streamlearn._sources.table import RawTable

MAX_CELLS = 1 << 20
UNNAMED = "__index_level_"  # How pandas stores an index that has no name.
FAILURES = (pl.exceptions.PolarsError, pl.exceptions.PanicException)

# Without this, polars refuses a whole file for one timestamp with an offset such as +05:30.
os.environ.setdefault("POLARS_IGNORE_TIMEZONE_PARSE_ERROR", "1")


def read(path: Path, name: str, done: int, context: FormatContext) -> Iterator[RawTable]:
    try:
        scan = flattened(pl.scan_parquet(path, glob=False, hive_partitioning=False))
        check_width(name, len(scan.collect_schema()))
        scan = _index_first(scan, path, context)
        layout = context.columns.of_table(name, _names(name, scan.collect_schema(), context))
        scan = _readable(name, scan, layout, context)
        step = min(1 << 16, MAX_CELLS // len(layout))
        while len(frame := scan.slice(done, step).collect()):
            yield table_of(frame, layout, context.numeric, done)
            done += len(frame)
    except FAILURES as error:
        raise DataError(f"{name} cannot be read as Parquet: {_cause(error)}") from None


def _index_first(scan: pl.LazyFrame, path: Path, context: FormatContext) -> pl.LazyFrame:
    """pandas stores its index last, where it would be taken for the target."""
    stored = scan.collect_schema()
    with suppress(KeyError, TypeError, ValueError):
        levels = json.loads(pl.read_parquet_metadata(path)["pandas"])["index_columns"]
        for level in reversed(levels):
            if isinstance(level, str):
                scan = scan.select(pl.selectors.by_name(level), ~pl.selectors.by_name(level))
            elif _is_asked_for(name := level["name"], stored, context):
                # An index of evenly spaced numbers is only described, and not stored.
                numbers = pl.col(name).cast(pl.Int64) * level["step"] + level["start"]
                scan = scan.with_row_index(name).with_columns(numbers)
    return scan


def _is_asked_for(name: object, stored: pl.Schema, context: FormatContext) -> bool:
    absent = isinstance(name, str) and name not in stored
    return absent and context.columns.of_field(str(name), stored)[1] is not Role.FEATURE


def _names(source: str, schema: pl.Schema, context: FormatContext) -> list[str]:
    names = [name.strip() for name in schema]
    for i, (name, kind) in enumerate(schema.items()):
        if name.startswith(UNNAMED):
            names[i] = name_for_times(names) if kind in (pl.Datetime, pl.Date) else ""
            result = f"calling it {names[i]!r}" if names[i] else "it is left out"
            context.note(f"{source}: pandas' index has no name; {result}")
    return names


def _readable(
    source: str, scan: pl.LazyFrame, layout: Layout, context: FormatContext
) -> pl.LazyFrame:
    """Blank out each column that cannot be read, so that the others still can be."""
    for i, (column, kind) in enumerate(scan.collect_schema().items()):
        name, role = layout[i]
        if kind.is_float() or kind.is_integer() or kind in (pl.String, pl.Boolean):
            continue
        try:
            values_of(scan.select(pl.nth(i)).drop_nulls().head(1).collect().to_series())
        except (*FAILURES, RuntimeError) as error:
            problem = f"{source}: column {name!r} cannot be read ({_cause(error)})"
            if role not in (Role.FEATURE, Role.DROP):
                raise DataError(problem) from None
            if role is Role.FEATURE:
                context.note(f"{problem}, and is left out")
            scan = scan.with_columns(pl.lit(None).alias(column))
    return scan


def _cause(error: BaseException) -> str:
    return str(error).partition("\n")[0]
