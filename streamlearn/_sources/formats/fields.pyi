from collections.abc import Sequence

from streamlearn._arrays import Codes, Floats, Indices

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
