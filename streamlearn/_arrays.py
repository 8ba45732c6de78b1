"""Array types, and dictionary encoding of columns."""

from collections.abc import Callable, Iterable, Sequence
from typing import Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from streamlearn._startup import frozen_dataclass

Floats = NDArray[np.float64]
Codes = NDArray[np.intc]
Indices = NDArray[np.intp]
T = TypeVar("T")
U = TypeVar("U")


@frozen_dataclass
class Coded(Generic[T]):
    """A dictionary-encoded column, in which row i holds `values[codes[i]]`."""

    codes: Codes
    values: Sequence[T]

    @classmethod
    def of(cls, column: Iterable[T]) -> "Coded[T]":
        """Encode a column. Only strings share codes, as other values may be unhashable."""
        known: dict[str, int] = {}
        values: list[T] = []
        codes = []
        for value in column:
            code = known.setdefault(value, len(values)) if isinstance(value, str) else len(values)
            if code == len(values):
                values.append(value)
            codes.append(code)
        return cls(np.array(codes, np.intc), values)

    def __getitem__(self, rows: slice | Indices) -> "Coded[T]":
        return Coded(self.codes[rows], self.values)

    def at(self, i: int) -> T:
        return self.values[int(self.codes[i])]

    def map(self, convert: Callable[[T], U]) -> "Coded[U]":
        return Coded(self.codes, [convert(value) for value in self.values])

    def trimmed(self) -> "Coded[T]":
        """Return the same column, without its unused values if they are the great majority."""
        if len(self.codes) * 4 > len(self.values):
            return self
        used, codes = np.unique(self.codes, return_inverse=True)
        return Coded(codes.astype(np.intc), [self.values[code] for code in used.tolist()])


def row_major(columns: Sequence[Coded[T]], rows: int) -> tuple[list[T], Indices, Codes]:
    """Merge columns into compressed sparse rows over one list of values.

    >>> values, starts, codes = row_major([Coded.of("aba"), Coded.of("xxy")], 3)
    >>> [values[code] for code in codes[starts[1] : starts[2]]]
    ['b', 'x']
    """
    values: list[T] = []
    codes = np.empty((rows, len(columns)), np.intc)
    for j, column in enumerate(columns):
        codes[:, j] = column.codes + len(values)
        values += column.values
    starts = np.arange(rows + 1) * len(columns) if columns else np.zeros(rows + 1, np.intp)
    return values, starts, codes.ravel()


def first_appearances(codes: Codes) -> Indices:
    """Return the index at which each code first occurs, in increasing order."""
    firsts = np.full(codes.max(initial=-1) + 1, len(codes))
    np.minimum.at(firsts, codes, np.arange(len(codes)))
    return np.sort(firsts[firsts < len(codes)])
