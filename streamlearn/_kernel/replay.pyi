from collections.abc import Callable, Hashable

from streamlearn._arrays import Codes, Floats, Indices
from streamlearn._errors import StreamlearnError
from streamlearn._kernel.baselines import Baselines
from streamlearn._kernel.features import Features
from streamlearn._kernel.model import Model
from streamlearn._kernel.waiting import PendingLabels

def terms_at(model: Model, features: Features, r: int) -> list[tuple[Hashable, float, str]]: ...

class Effects:
    measure_moves: bool
    updates: int
    features: int
    clipped: int
    not_learned: int
    moved: float

class BatchLoop:
    def __init__(
        self,
        features: Features,
        rows: Indices,
        y: Floats,
        weights: Floats,
        keys: Codes,
        models: list[Model],
        find_key: Callable[[int], int] | None,
        effects: Effects,
    ) -> None: ...
    @property
    def lines(self) -> Floats: ...
    @property
    def answers(self) -> Floats: ...
    @property
    def refusals(self) -> list[tuple[int, str]]: ...
    def record(
        self, baselines: Baselines | None, outputs: int, events: int, learning: bool
    ) -> None: ...
    def tell_times(self) -> None: ...
    def hold_labels_for(self, waiting: PendingLabels, seconds: float) -> None: ...
    def forgive_after(self, events: int, errors: tuple[type[Exception], ...]) -> None: ...
    def hold_labels(
        self, waiting: PendingLabels, delay: int, id_of: Callable[[int], Hashable] | None
    ) -> None: ...
    def learn_all(self) -> None: ...
    def rehearse(self) -> tuple[list[int], int]: ...
    def run(self, order: Indices) -> tuple[int, StreamlearnError | None]: ...
