"""Typed columns, from Parquet or Spark, as tables. A row's number is its line and its offset."""

import json
from functools import partial

import numpy as np
import polars as pl

from streamlearn._arrays import factorise
from streamlearn._sources.cells.columns import FEATURE_ROLES, Layout, Role
from streamlearn._sources.table import NO_CELL, Cells, Column, Spots, Table

FIRST_DAY, LAST_DAY = -719_162, 2_932_896  # Of Python's dates, since 1970.
NO_DATE = "0000-00-00"  # Stands for any other, as the cell rule will find it unreal.
PER_DAY = {"d": 1, "ms": 86_400 * 10**3, "us": 86_400 * 10**6, "ns": 86_400 * 10**9}


def flattened(scan: pl.LazyFrame) -> pl.LazyFrame:
    while nested := [name for name, kind in scan.collect_schema().items() if kind == pl.Struct]:
        scan = scan.unnest(nested, separator=".")
    return scan


def table_of(frame: pl.DataFrame, layout: Layout, numeric: set[Role], done: int = 0) -> Table:
    """Return the rows that follow `done` others."""
    end = done + len(frame)
    rows = np.arange(done, end) + 1
    cells = _cells(frame, layout, numeric)
    return Table(cells, Spots(rows, rows, rows + 1), partial(_text, frame), (end, end + 1))


def _cells(frame: pl.DataFrame, layout: Layout, numeric: set[Role]) -> Cells:
    names, dense, cells, coded = [], [], [NO_CELL], []
    roles: dict[Role, Column] = {}
    for series, (name, role) in zip(frame.get_columns(), layout, strict=True):
        if role in numeric and (series.dtype.is_float() or series.dtype.is_integer()):
            numbers = series.cast(pl.Float64).to_numpy()
            if role is Role.FEATURE:
                names.append(name)
                dense.append(numbers)
            else:
                roles[role] = Column(name, np.zeros(len(frame), np.intc), [None], numbers)
        elif role is not Role.DROP:
            codes, distinct = factorise(values_of(series))
            if role in FEATURE_ROLES:
                coded.append(codes + len(cells))
                cells += [(name, role, raw) for raw in distinct]
            else:
                roles[role] = Column(name, codes, distinct)
    matrix = np.array(dense).reshape(len(dense), len(frame)).T
    all_codes = np.array(coded, np.intc).T.ravel()
    return Cells(names, matrix, cells, np.arange(len(frame) + 1) * len(coded), all_codes, roles)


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
