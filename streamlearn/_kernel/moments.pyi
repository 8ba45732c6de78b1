from collections.abc import Iterable
from datetime import datetime

from streamlearn._arrays import Floats, Indices
from streamlearn._kernel.features import Features

class Dated(list[tuple[str, str]]):
    def __init__(
        self,
        pairs: Iterable[tuple[str, str]],
        when: datetime | None = None,
        has_date: bool = False,
        has_day: bool = False,
        field: str | None = None,
        number: int = 0,
    ) -> None: ...

def moments_of(features: Features, rows: Indices) -> Floats: ...
