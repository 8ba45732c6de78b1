from collections.abc import Hashable, Iterable, Sequence
from typing import Any

from streamlearn._arrays import Codes, Floats, Indices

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
    @property
    def names(self) -> list[Hashable]: ...
    def event(self, r: int) -> dict[Any, Any]: ...
    def are_within(self, rows: Indices, limit: float) -> bool: ...
