"""Passes columns from Spark to Python with the types of Spark's schema.

pandas would guess each piece's types from its values, make times local, and round long codes.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, cast

import polars as pl
import pyarrow  # type: ignore[import-untyped]
from pyspark.ml.functions import vector_to_array
from pyspark.ml.linalg import VectorUDT
from pyspark.sql import Column, DataFrame, types
from pyspark.sql import functions as sql
from pyspark.sql.pandas.types import to_arrow_schema

from streamlearn._sources.cells.dicts import DictReader
from streamlearn._sources.limits import check_width


@dataclass(frozen=True)
class ColumnDecoder:
    """Columns are passed under aliases, as Spark's stateful operator fails on a dot in a name."""

    schema: Any  # Arrow's.
    names: dict[str, str]
    instants: list[str]  # They are passed as microseconds.
    vectors: list[str]  # They are passed as arrays.

    def events(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Restore the columns' names, and give each entry of a vector a column: `v.0`, `v.1`, …"""
        for alias in self.vectors:
            name, width = self.names[alias], cast(int, rows[alias].list.len().max() or 0)
            check_width(f"the vector {name!r}", width)
            entries = {
                f"{name}.{i}": pl.col(alias).list.get(i, null_on_oob=True) for i in range(width)
            }
            rows = rows.with_columns(**entries).drop(alias)
        return rows.rename(self.names, strict=False)

    def from_pandas(self, pieces: Iterable[Any]) -> pl.DataFrame:
        tables = (pyarrow.Table.from_pandas(each, self.schema, False) for each in pieces)
        return self.from_arrow(pyarrow.concat_tables(tables))

    def from_arrow(self, table: Any) -> pl.DataFrame:
        """Timestamps are in UTC, because that is how `run` reads them from Parquet."""
        instants = pl.col(self.instants).cast(pl.Int64).cast(pl.Datetime("us", "UTC"))
        return cast(pl.DataFrame, pl.from_arrow(table)).with_columns(instants)


def encode_columns(
    frame: DataFrame, special: list[Column], features: list[str], reader: DictReader
) -> tuple[DataFrame, ColumnDecoder]:
    """Return a frame of the `special` columns and then the features, and its decoder."""
    leaves = [
        leaf
        for name in features
        for leaf in _leaves(name, column(name), frame.schema[name].dataType)
    ]
    names = {f"x{i}": name for i, (name, _, _) in enumerate(leaves)}
    encoded = [_encoded(each, kind, reader.is_plain(name)) for name, each, kind in leaves]
    rows = frame.select(*special, *map(Column.alias, encoded, names))
    kinds = dict(zip(names, (kind for _, _, kind in leaves), strict=True))
    instants = [alias for alias in names if isinstance(kinds[alias], types.TimestampType)]
    vectors = [alias for alias in names if isinstance(kinds[alias], VectorUDT)]
    return rows, ColumnDecoder(to_arrow_schema(rows.schema.toNullable()), names, instants, vectors)


def column(name: str) -> Column:
    return sql.col("`" + name.replace("`", "``") + "`")


def _leaves(
    name: str, values: Column, kind: types.DataType
) -> Iterator[tuple[str, Column, types.DataType]]:
    if not isinstance(kind, types.StructType):
        yield name, values, kind
        return
    for field in kind.fields:
        yield from _leaves(f"{name}.{field.name}", values.getField(field.name), field.dataType)


def _encoded(values: Column, kind: types.DataType, is_numeric: bool) -> Column:
    match kind:
        case types.TimestampType():
            return sql.unix_micros(values).cast("double")
        case VectorUDT():
            return sql.when(values.isNotNull(), vector_to_array(values))
        case types.IntegralType():
            return values.cast("double" if is_numeric else "string")
        case types.ArrayType() | types.MapType() | types.BinaryType():  # Never a valid cell.
            return sql.when(values.isNotNull(), sql.array(sql.lit(0.0)))
        case types.FractionalType() | types.BooleanType() | types.DayTimeIntervalType():
            return values
    return values.cast("string")
