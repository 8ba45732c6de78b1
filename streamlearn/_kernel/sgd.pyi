from typing import final

from streamlearn._kernel.losses import Loss
from streamlearn._kernel.solver import Solver

class SGD(Solver):
    def __init__(self, loss: Loss, learning_rate: float, l2: float = 0.0) -> None: ...

@final
class L1SGD(SGD):
    def __init__(self, loss: Loss, learning_rate: float, l2: float, l1: float) -> None: ...

@final
class MiniBatchSGD(SGD):
    def __init__(self, loss: Loss, learning_rate: float, l2: float, batch_size: int) -> None: ...

class PerceptronSGD(SGD): ...

@final
class AveragedPerceptron(PerceptronSGD): ...
