from collections.abc import Callable

from streamlearn._arrays import Codes, Floats, Indices

class Member:
    key: bytes
    spellings: dict[bytes, int]
    has_numbers: bool

def split_objects(
    data: bytes, starts: Indices, ends: Indices, most: int, is_numeric: Callable[[bytes], bool]
) -> tuple[list[Member], Floats, Codes] | None: ...
def items_as_lines(items: bytes) -> bytes: ...
