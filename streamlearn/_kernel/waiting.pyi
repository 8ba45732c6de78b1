from collections.abc import Callable

from streamlearn._kernel.model import Model
from streamlearn._storage import State

MAX_PENDING: int

class PendingLabels:
    repeated: int
    def __init__(self, most: int) -> None: ...
    @property
    def most(self) -> int: ...
    def counts(self) -> dict[str, int]: ...
    def state(self, models: list[Model]) -> State: ...
    def restore(
        self, state: State, models: list[Model], is_target: Callable[[float], bool]
    ) -> None: ...
