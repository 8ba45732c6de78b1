from collections.abc import Iterable
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from streamlearn._arrays import Floats, Indices

class Verdict(IntEnum):
    EVENT = 0
    NOTHING = 1
    NO_BAR = 2
    BAD_LABEL = 3
    BAD_FEATURE = 4

class Entries:
    lines: NDArray[np.void]
    numbers: Floats
    starts: Indices
    features: NDArray[np.void]
    def __init__(
        self, data: bytes, bounds: Indices, filled: NDArray[np.bool_], vw: bool
    ) -> None: ...
    def __len__(self) -> int: ...
    def __getitem__(self, i: int) -> str: ...

def ids_of(names: Iterable[str]) -> NDArray[np.uint64]: ...
