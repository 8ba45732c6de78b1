from typing import ClassVar, final

from streamlearn._arrays import Floats
from streamlearn._kernel.experts import Expert

class Loss:
    experts: ClassVar[tuple[Expert, ...]]
    name: ClassVar[str | None]
    metric: ClassVar[str]
    parameters: ClassVar[tuple[str, ...]]
    is_classification: bool
    has_log_link: bool
    min_target: float
    variance_power: float
    def deviances(self, y: Floats, predictions: Floats) -> Floats: ...
    def evaluate(self, y: float, z: float) -> tuple[float, float, float]: ...

@final
class Squared(Loss): ...

@final
class PerceptronLoss(Loss):
    def __init__(self, margin: float | None = None) -> None: ...

class Logistic(Loss): ...

@final
class Softmax(Logistic): ...

@final
class Huber(Loss):
    def __init__(self) -> None: ...

@final
class Quantile(Loss):
    def __init__(self, quantile: float = 0.5) -> None: ...

class Tweedie(Loss):
    def __init__(self, power: float = 1.5) -> None: ...

@final
class Poisson(Tweedie):
    def __init__(self) -> None: ...

@final
class Gamma(Tweedie):
    def __init__(self) -> None: ...

REGRESSION_LOSSES: dict[str, type[Loss]]
