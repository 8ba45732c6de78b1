from collections.abc import Iterable
from typing import final

from streamlearn._kernel.features import Transformer

def is_unspaced(letter: str) -> bool: ...

@final
class Words(Transformer):
    def __init__(self, column: str) -> None: ...

@final
class Crosses(Transformer):
    def __init__(self, crosses: Iterable[tuple[str, ...]]) -> None: ...

@final
class Hashing(Transformer):
    def __init__(self, bits: int) -> None: ...
