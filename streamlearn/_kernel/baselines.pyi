from typing import ClassVar

from streamlearn._storage import State

class Baselines:
    tag: ClassVar[str]
    names: ClassVar[tuple[str, ...]]
    def state(self) -> State: ...
    def restore(self, state: State) -> None: ...

class MajorityOfTwo(Baselines): ...
