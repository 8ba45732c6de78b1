"""Parquet, as tables."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from streamlearn._errors import DataError
from streamlearn._sources.formats.request import Request
from streamlearn._sources.formats.typed import flattened, table_of
from streamlearn._sources.limits import MAX_COLUMNS
from streamlearn._sources.table import Table

MOST_CELLS = 1 << 20


def read(path: Path, name: str, done: int, request: Request) -> Iterator[Table]:
    try:
        scan = flattened(pl.scan_parquet(path, glob=False, hive_partitioning=False))
        names = [name.strip() for name in scan.collect_schema()]
        if len(names) > MAX_COLUMNS:
            raise DataError(f"{name}: {len(names):,} columns are past the limit of {MAX_COLUMNS:,}")
        # pandas stores an unnamed index under this name.
        names = ["" if name.startswith("__index_level_") else name for name in names]
        layout = request.columns.of_table(name, names)
        step = min(1 << 16, MOST_CELLS // len(names))
        while len(frame := scan.slice(done, step).collect()):
            yield table_of(frame, layout, request.numeric, done)
            done += len(frame)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        cause = str(error).partition("\n")[0]
        raise DataError(f"{name} cannot be read as Parquet: {cause}") from None
