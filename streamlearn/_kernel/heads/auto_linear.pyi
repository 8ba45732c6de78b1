from streamlearn._kernel.solver import Solver

class AutoLinear(Solver):
    def __init__(self, nonlinear: bool = False) -> None: ...
