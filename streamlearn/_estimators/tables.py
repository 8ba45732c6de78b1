"""Many rows as Python users hold them: a data frame, a numpy array or a scipy sparse matrix."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from functools import partial
from typing import Any

import narwhals as nw
import numpy as np
from narwhals.exceptions import NarwhalsError

from streamlearn._arrays import Coded, Floats, row_major
from streamlearn._errors import DataError
from streamlearn._kernel.features import Features
from streamlearn._sources.cells.dicts import DictReader

NUMERIC_KINDS = "biuf"  # Of numpy dtypes.


class InputTable(ABC):
    length: int
    n_values: int  # In all the rows.
    is_numbered: bool | None = True  # Whether columns are known by position. None if unclear.

    @abstractmethod
    def features(self, reader: DictReader) -> Features: ...

    def coded_columns(self) -> list[Hashable]:
        """Return the columns whose type says that their numbers are categories."""
        return []

    def series(self, values: Any) -> Any:
        """Return a value for each row, in the caller's own kind of container."""
        if isinstance(values, np.ndarray):
            return values
        is_uniform = len(set(map(type, values))) == 1 and np.isscalar(values[0])
        return np.array(values) if is_uniform else np.fromiter(values, object, self.length)

    def table(self, columns: Mapping[Any, Floats]) -> Any:
        """Return a column for each label. In an array they are sorted, as scikit-learn's are."""
        labels = sorted(columns, key=lambda label: (isinstance(label, str), label))
        return np.array([columns[label] for label in labels]).reshape(-1, self.length).T


def table_of(rows: Any) -> InputTable:
    sparse = sys.modules.get("scipy.sparse")  # A caller with such a matrix has imported it.
    if sparse and sparse.issparse(rows):
        return _Sparse(rows)
    if isinstance(rows, np.ndarray | list | tuple):
        return _Array(rows)
    try:
        return _Frame(nw.from_native(rows, eager_only=True))
    except NarwhalsError as error:
        raise DataError(f"X cannot be read: {str(error).splitlines()[0]}") from None
    except TypeError:
        raise DataError(
            f"X is a {type(rows).__name__}, not a data frame, a numpy array or a sparse matrix"
        ) from None


def values_of(column: Any, role: str) -> np.ndarray:
    """Return a series, a sequence, a table of one column or a single value as an array."""
    native = column
    if not isinstance(column, np.ndarray | float | int | list):  # narwhals is slow to refuse these.
        native = nw.from_native(column, allow_series=True, eager_only=True, pass_through=True)
    if isinstance(native, nw.DataFrame):
        native = native[:, 0] if native.shape[1] == 1 else native.to_numpy()
    if isinstance(native, nw.Series):
        native = (
            native.to_numpy()
            if _holds_numbers(native.dtype) and not native.null_count()
            else _listed(native)
        )
    is_listed = isinstance(native, Sequence) and not isinstance(native, str)
    array = np.fromiter(native, object, len(native)) if is_listed else np.asarray(native)
    if array.shape[1:] not in ((), (1,)):
        raise DataError(f"{role} must be one column, but has the shape {array.shape}")
    return array.reshape(array.shape[:1])


class _Frame(InputTable):
    def __init__(self, frame: nw.DataFrame[Any]) -> None:
        self._frame, self._schema, self.length = frame, _schema_of(frame), len(frame)
        self.n_values = len(frame) * len(self._schema)
        self.is_numbered = _are_numbered(self._schema)
        self._is_pandas = frame.implementation.is_pandas_like()

    def coded_columns(self) -> list[Hashable]:
        return [
            name
            for name, kind in self._schema.items()
            if isinstance(kind, nw.Categorical | nw.Enum)
            and not all(isinstance(each, str | None) for each in self._values(name))
        ]

    def _values(self, name: Any) -> list[Any]:
        return _listed(self._frame.get_column(name))

    def features(self, reader: DictReader) -> Features:
        names = self._schema.keys()
        is_numeric = {
            name: _holds_numbers(kind) and reader.keeps(name, names)
            for name, kind in self._schema.items()
        }
        numeric = [name for name in names if is_numeric[name]]
        if self._is_pandas:  # All at once, since pandas is slow to hand out each column.
            chosen = self._frame.to_native().iloc[:, list(is_numeric.values())]
            numbers = chosen.to_numpy(float, na_value=np.nan).T
        else:
            numbers = [self._frame.get_column(name).cast(nw.Float64).to_numpy() for name in numeric]
        return _features(
            reader, names, dict(zip(numeric, numbers, strict=True)), self._values, self.length
        )

    def series(self, values: Any) -> Any:
        if self._is_pandas:
            pandas = nw.get_native_namespace(self._frame)
            return pandas.Series(values, index=self._frame.to_native().index)
        return nw.new_series("prediction", values, backend=self._frame.implementation).to_native()

    def table(self, columns: Mapping[Any, Floats]) -> Any:
        if self._is_pandas:
            pandas = nw.get_native_namespace(self._frame)
            return pandas.DataFrame(columns, index=self._frame.to_native().index)
        named = {str(name): column for name, column in columns.items()}
        return nw.from_dict(named, backend=self._frame.implementation).to_native()


class _Array(InputTable):
    """Its columns are named 0, 1, …, as pandas and river's `iter_array` name them."""

    def __init__(self, rows: Any) -> None:
        array = rows if isinstance(rows, np.ndarray) else np.array(rows, object)
        if isinstance(array, np.ma.MaskedArray):
            array = np.where(np.ma.getmaskarray(array), np.nan, array.data)
        array = np.asarray(array)
        if array.ndim != (1 if array.dtype.names else 2):
            raise DataError(f"X must have rows and columns, but has the shape {array.shape}")
        self.length, fields = len(array), array.dtype.names
        self._columns: dict[Hashable, np.ndarray] = (
            {name: array[name] for name in fields} if fields else dict(enumerate(array.T))
        )
        self.n_values = self.length * len(self._columns)
        self.is_numbered = _are_numbered(fields) if fields else True

    def features(self, reader: DictReader) -> Features:
        columns = self._columns
        numeric = {
            name: column.astype(float, copy=False)
            for name, column in columns.items()
            if column.dtype.kind in NUMERIC_KINDS
            and column.ndim == 1
            and reader.keeps(name, columns)
        }
        return _features(reader, columns, numeric, lambda name: list(columns[name]), self.length)


class _Sparse(InputTable):
    """A row holds its stored values alone, as a dict of them would."""

    def __init__(self, matrix: Any) -> None:
        if matrix.ndim != 2 or matrix.dtype.kind not in NUMERIC_KINDS:
            raise DataError(f"X must be rows of real numbers, not {matrix.shape} of {matrix.dtype}")
        self._matrix, self.length = matrix.tocsr(), matrix.shape[0]
        self.n_values = self._matrix.nnz

    def features(self, reader: DictReader) -> Features:
        matrix = self._matrix
        starts, values = matrix.indptr.astype(np.intp), matrix.data[: matrix.nnz].astype(float)
        used, codes = np.unique(matrix.indices[: matrix.nnz], return_inverse=True)
        if all(reader.keeps(name, ()) for name in used.tolist()):
            cells: list[Sequence[tuple[object, ...]]] = [[(name, 1.0)] for name in used.tolist()]
            return Features([], [], cells, starts, codes.astype(np.intc), values)
        entries = zip(used[codes].tolist(), values.tolist(), strict=True)
        cells = [reader.pairs(name, value, ()) for name, value in entries]
        return Features([], [], cells, starts, np.arange(len(cells), dtype=np.intc))


def _features(
    reader: DictReader,
    names: Collection[Hashable],
    numeric: Mapping[Any, Floats],
    values: Callable[[Any], list[Any]],
    length: int,
) -> Features:
    """Return the `numeric` columns as numbers, and the `values` of the others as cells."""
    others = [name for name in names if not (name in numeric or reader.is_unused(name, names))]
    columns = [
        Coded.of(values(name)).map(partial(reader.pairs, name, neighbours=names)) for name in others
    ]
    return Features(list(numeric), numeric.values(), *row_major(columns, length))


def _schema_of(frame: nw.DataFrame[Any]) -> Mapping[Any, nw.dtypes.DType]:
    """narwhals is slow to translate each of pandas' types, so a frame of floats is spared that."""
    if frame.implementation.is_pandas() and set(frame.to_native().dtypes) == {np.dtype(float)}:
        return dict.fromkeys(frame.columns, nw.Float64())
    return frame.schema


def _are_numbered(names: Collection[Hashable]) -> bool | None:
    """A frame that was made from an array has the column names 0, 1, …"""
    if all(isinstance(name, str) and not name[:1].isdigit() for name in names):
        return False if names else None
    return True if all(isinstance(name, int | np.integer) for name in names) else None


def _holds_numbers(kind: nw.dtypes.DType) -> bool:
    return kind.is_numeric() or kind == nw.Boolean


def _listed(series: nw.Series[Any]) -> list[Any]:
    missing = series.is_null().to_list()
    return [None if gap else value for value, gap in zip(series.to_list(), missing, strict=True)]
