"""Typed columns, from Parquet or Spark, as tables. A row's number is its line and its offset."""

import json
from functools import partial

import numpy as np
import polars as pl

from streamlearn._arrays import factorise
from streamlearn._sources.cells.columns import FEATURE_ROLES, Layout, Role
from streamlearn._sources.table import NO_CELL, Cells, Column, Spots, Table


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
            codes, distinct = factorise(series.to_list())
            if role in FEATURE_ROLES:
                coded.append(codes + len(cells))
                cells += [(name, role, raw) for raw in distinct]
            else:
                roles[role] = Column(name, codes, distinct)
    matrix = np.array(dense).reshape(len(dense), len(frame)).T
    all_codes = np.array(coded, np.intc).T.ravel()
    return Cells(names, matrix, cells, np.arange(len(frame) + 1) * len(coded), all_codes, roles)


def _text(frame: pl.DataFrame, row: int) -> str:
    return json.dumps(frame.row(row, named=True), default=str) + "\n"
