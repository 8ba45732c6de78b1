from collections.abc import Hashable, Iterable, Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from streamlearn._arrays import Codes, Floats, Indices

class Names(Protocol):
    def __len__(self) -> int: ...
    def __getitem__(self, i: int, /) -> Hashable: ...

class Features:
    def __init__(
        self,
        columns: list[Any],
        numbers: Iterable[Floats],
        cells: Sequence[Sequence[tuple[object, ...]]],
        starts: Indices,
        codes: Codes,
        scales: Floats | None = None,
    ) -> None: ...
    @staticmethod
    def listed(names: Names, listing: NDArray[np.void], starts: Indices) -> Features: ...
    @property
    def names(self) -> Names: ...
    def event(self, r: int) -> dict[Any, Any]: ...
    def groups(self, asked: Iterable[str]) -> list[Hashable]: ...
    def are_within(self, rows: Indices, limit: float) -> bool: ...
