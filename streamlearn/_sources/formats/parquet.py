"""Reads Parquet."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import polars as pl

from streamlearn._errors import DataError
from streamlearn._sources.cells.columns import Layout, Role, name_for_times
from streamlearn._sources.cells.schema import Notation
from streamlearn._sources.cells.times import MONTHS, WEEKDAYS
from streamlearn._sources.formats.context import FormatContext
from streamlearn._sources.formats.typed import flattened, table_of, values_of
from streamlearn._sources.limits import check_width
from streamlearn._sources.table import RawTable
from streamlearn._sources.transports.source import Source

MAX_CELLS = 1 << 20
UNNAMED = "__index_level_"  # How pandas stores an index that has no name.
MICROSECONDS = {"h": 3_600_000_000, "min": 60_000_000, "s": 1_000_000, "ms": 1000, "us": 1}
FAILURES = (pl.exceptions.PolarsError, pl.exceptions.PanicException)

# Without this, polars refuses a whole file for one timestamp with an offset such as +05:30.
os.environ.setdefault("POLARS_IGNORE_TIMEZONE_PARSE_ERROR", "1")


def read(path: Path, source: Source, context: FormatContext) -> Iterator[RawTable]:
    name, done = source.name, source.position.offset
    try:
        scan = flattened(pl.scan_parquet(path, glob=False, hive_partitioning=False))
        check_width(name, len(scan.collect_schema()))
        if Notation.DECLARED_TYPES in context.columns.schema.notations:
            scan = _with_declared_types(scan, path, context)
        scan = _index_first(scan, path, context)
        layout = context.columns.of_table(name, _names(name, scan.collect_schema(), context))
        scan = _readable(name, scan, layout, context)
        step = min(1 << 16, MAX_CELLS // len(layout))
        while len(frame := scan.slice(done, step).collect()):
            yield table_of(frame, layout, context.numeric, done)
            done += len(frame)
    except FAILURES as error:
        raise DataError(f"{name} cannot be read as Parquet: {_cause(error)}") from None


def _with_declared_types(scan: pl.LazyFrame, path: Path, context: FormatContext) -> pl.LazyFrame:
    """Parquet stores pandas' categoricals and periods as numbers, and their types as metadata."""
    stored = scan.collect_schema()
    with suppress(KeyError, TypeError, ValueError, AttributeError):
        for column in json.loads(pl.read_parquet_metadata(path)["pandas"])["columns"]:
            name = column["field_name"]
            if column["pandas_type"] == "categorical" and stored[name].is_numeric():
                context.columns.nominal.add(name.strip().casefold())
            elif period := re.fullmatch(r"period\[\d*(\w+)(?:-(\w+))?\]", column["numpy_type"]):
                ordinals = pl.selectors.by_name(name).as_expr().ext.storage()
                scan = scan.with_columns(_period_starts(ordinals, period[1], period[2]).alias(name))
    # polars gives the largest time for an INT96 one that does not fit in nanoseconds.
    for name in (name for name, kind in stored.items() if kind == pl.Datetime("ns")):
        times = pl.selectors.by_name(name).as_expr()
        scan = scan.with_columns(pl.when(times.to_physical() != 2**63 - 1).then(times))
    return scan


def _period_starts(ordinals: pl.Expr, unit: str, anchor: str | None) -> pl.Expr:
    """A period is stored as its number since 1970. `anchor` names the month or day that ends it."""
    if months := {"M": 1, "Q": 3, "Y": 12, "A": 12}.get(unit):
        month = ordinals * months + MONTHS[(anchor or "dec").lower()] - 12
        return pl.date(1970 + month // 12, month % 12 + 1, 1)
    if unit == "W":
        return (ordinals * 7 + (WEEKDAYS.index((anchor or "sun").title()) + 1) % 7 - 10).cast(
            pl.Date
        )
    if unit in ("D", "B"):  # Business days are counted from a Thursday.
        days = ordinals if unit == "D" else (ordinals + 3) // 5 * 7 + (ordinals + 3) % 5 - 3
        return days.cast(pl.Date)
    return (ordinals * MICROSECONDS["min" if unit == "T" else unit.lower()]).cast(pl.Datetime("us"))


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
