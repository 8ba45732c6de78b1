from collections.abc import Callable, Iterable, Sequence
from enum import IntEnum
from typing import final

import numpy as np
from numpy.typing import NDArray

from streamlearn._arrays import Codes, Floats, Indices

class RecordKind(IntEnum):
    PLAIN = 0
    LOOSE = 1
    BLANK = 2
    OPEN_QUOTE = 3

@final
class Scanner:
    def __init__(
        self, delimiters: bytes, newline: bytes, names: list[str], max_bytes: int, max_lines: int
    ) -> None: ...
    def scan(self, data: bytes, start: int, final: bool, most: int) -> Indices: ...

@final
class FieldParser:
    def __init__(
        self,
        delimiter: bytes,
        newline: bytes,
        decimal_mark: bytes,
        slots: Sequence[int],
        groups: Sequence[int],
    ) -> None: ...
    def parse(
        self, data: bytes, row_starts: Indices
    ) -> tuple[Floats, Indices, Codes, Codes, list[list[tuple[int, str]]]]: ...

@final
class JsonColumn:
    key: bytes
    spellings: dict[bytes, int]
    has_numbers: bool

def split_objects(
    data: bytes, starts: Indices, ends: Indices, most: int, is_numeric: Callable[[bytes], bool]
) -> tuple[list[JsonColumn], Floats, Codes] | None: ...
def items_as_lines(items: bytes) -> bytes: ...

class LineStatus(IntEnum):
    EVENT = 0
    NOTHING = 1
    NO_BAR = 2
    BAD_LABEL = 3
    BAD_FEATURE = 4

@final
class SparseLines:
    @property
    def has_only_labels(self) -> bool: ...
    lines: NDArray[np.void]
    numbers: Floats
    starts: Indices
    features: NDArray[np.void]
    groups: NDArray[np.uint64]
    def __init__(
        self, data: bytes, bounds: Indices, filled: NDArray[np.bool_], vw: bool, any_nan: bool
    ) -> None: ...
    def __len__(self) -> int: ...
    def __getitem__(self, i: int, /) -> str: ...

def ids_of(names: Iterable[str]) -> NDArray[np.uint64]: ...
def code_texts(data: bytes, starts: Codes, ends: Codes) -> tuple[Codes, list[str]]: ...
