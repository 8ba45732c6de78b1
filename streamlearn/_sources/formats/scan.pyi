from enum import IntEnum

from streamlearn._arrays import Indices

class Kind(IntEnum):
    PLAIN = 0
    LOOSE = 1
    BLANK = 2
    OPEN_QUOTE = 3

class Scanner:
    def __init__(
        self, delimiters: bytes, newline: bytes, names: list[str], max_bytes: int, max_lines: int
    ) -> None: ...
    def scan(self, data: bytes, start: int, final: bool, most: int) -> Indices: ...
