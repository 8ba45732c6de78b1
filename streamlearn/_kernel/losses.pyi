from typing import ClassVar, final

from streamlearn._kernel.experts import Expert

class Loss:
    experts: ClassVar[tuple[Expert, ...]]
    @property
    def is_classification(self) -> bool: ...
    def evaluate(self, y: float, z: float) -> tuple[float, float, float]: ...

@final
class Squared(Loss): ...

@final
class Perceptron(Loss):
    def __init__(self, margin: float | None = None) -> None: ...

class Logistic(Loss): ...

@final
class Softmax(Logistic): ...
