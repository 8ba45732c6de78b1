from streamlearn._kernel.solver import Solver

class Banded(Solver):
    def __init__(self, inner: Solver, share: float) -> None: ...
