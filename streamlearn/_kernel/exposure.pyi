from typing import final

from streamlearn._kernel.features import Transformer
from streamlearn._kernel.losses import Loss
from streamlearn._kernel.solver import Solver, Wrapper

@final
class Exposure(Transformer):
    def __init__(self, column: str) -> None: ...

@final
class WithExposure(Wrapper):
    def __init__(self, inner: Solver, loss: Loss) -> None: ...
