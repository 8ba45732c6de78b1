from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from datetime import datetime
from typing import Any, Protocol, final, type_check_only

import numpy as np
from numpy.typing import NDArray

from streamlearn._arrays import Codes, Floats, Indices

LISTED_FEATURE: np.dtype[np.void]

def feature_of(pair: tuple[object, ...]) -> tuple[Hashable, Hashable, float]: ...
def registration_order(name: Hashable) -> tuple[str, str]: ...
def timestamps_of(features: Features, rows: Indices) -> Floats: ...

@type_check_only
class Names(Protocol):
    def __len__(self) -> int: ...
    def __getitem__(self, i: int, /) -> Hashable: ...

def count_missing(numbers: Floats) -> list[int]: ...

@final
class Features:
    @property
    def arrays(self) -> list[Floats]: ...
    @property
    def cells(self) -> list[Sequence[tuple[object, ...]]]: ...
    @property
    def starts(self) -> memoryview: ...
    @property
    def codes(self) -> memoryview: ...
    @property
    def listing(self) -> NDArray[np.void] | None: ...
    @property
    def listed_groups(self) -> NDArray[np.uint64]: ...
    def __init__(
        self,
        columns: list[Any],
        numbers: Iterable[Floats],
        cells: Sequence[Sequence[tuple[object, ...]]],
        starts: Indices,
        codes: Codes,
        scales: Floats | None = None,
        is_complete: bool = False,
    ) -> None: ...
    @staticmethod
    def listed(
        names: Names, listing: NDArray[np.void], groups: NDArray[np.uint64], starts: Indices
    ) -> Features: ...
    @property
    def names(self) -> Names: ...
    def event(self, r: int) -> dict[Any, Any]: ...
    def groups(self, asked: Iterable[str]) -> list[Hashable]: ...
    def count_filled(self, rows: Indices, counts: defaultdict[str, int]) -> None: ...
    def are_within(self, rows: Indices, limit: float) -> bool: ...

@final
class Terms:
    def __init__(self, has_scratch: bool = True) -> None: ...

class Transformer:
    def display_name(
        self, name: tuple[Hashable, ...], display_inner: Callable[[Hashable], Hashable]
    ) -> str | None: ...

@final
class TimeCell(list[tuple[str, str]]):
    def __init__(
        self,
        pairs: Iterable[tuple[str, str]],
        when: datetime | None = None,
        has_date: bool = False,
        has_day: bool = False,
        field: str | None = None,
        number: int = 0,
    ) -> None: ...
