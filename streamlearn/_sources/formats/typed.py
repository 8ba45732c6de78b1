"""Converts typed columns, from Parquet or Spark. A row's number serves as its line and offset."""

import json
from functools import partial

import numpy as np
import polars as pl

from streamlearn._arrays import Coded
from streamlearn._sources.cells.columns import Layout, Role
from streamlearn._sources.table import Locations, RawCells, RawColumn, RawTable

FIRST_DAY, LAST_DAY = -719_162, 2_932_896  # The range of Python's dates, in days since 1970.
NO_DATE = "0000-00-00"  # Replaces a date outside that range, so that the cell rule reports it.
PER_DAY = {"d": 1, "ms": 86_400 * 10**3, "us": 86_400 * 10**6, "ns": 86_400 * 10**9}


def flattened(scan: pl.LazyFrame) -> pl.LazyFrame:
    while nested := [name for name, kind in scan.collect_schema().items() if kind == pl.Struct]:
        scan = scan.unnest(nested, separator=".")
    return scan


def table_of(frame: pl.DataFrame, layout: Layout, numeric: set[Role], done: int = 0) -> RawTable:
    """Return the rows that follow `done` others."""
    end = done + len(frame)
    rows = np.arange(done, end) + 1
    columns = (
        (role, _column(name, series, role in numeric))
        for series, (name, role) in zip(frame.get_columns(), layout, strict=True)
        if role is not Role.DROP
    )
    cells = RawCells.from_columns(columns, len(frame))
    return RawTable(cells, Locations(rows, rows, rows + 1), partial(_text, frame), (end, end + 1))


def _column(name: str, series: pl.Series, is_numeric: bool) -> RawColumn:
    if is_numeric and (series.dtype.is_float() or series.dtype.is_integer()):
        return RawColumn(name, None, series.cast(pl.Float64).to_numpy())
    return RawColumn(name, Coded.of(values_of(series)))


def values_of(series: pl.Series) -> list[object]:
    if series.dtype == pl.Duration:
        series = series.dt.total_seconds(fractional=True)
    if series.dtype not in (pl.Date, pl.Datetime):
        return series.to_list()
    zoned = bool(getattr(series.dtype, "time_zone", None))  # A zone may move a date by a day.
    unit = getattr(series.dtype, "time_unit", "d")
    days = series.to_physical() // PER_DAY[unit]
    real = days.is_between(FIRST_DAY + zoned, LAST_DAY - zoned).fill_null(True)
    values = iter(series.filter(real).to_list())
    return [next(values) if is_real else NO_DATE for is_real in real]


def _text(frame: pl.DataFrame, row: int) -> str:
    cells = {series.name: values_of(series)[0] for series in frame.slice(row, 1)}
    return json.dumps(cells, default=str) + "\n"
