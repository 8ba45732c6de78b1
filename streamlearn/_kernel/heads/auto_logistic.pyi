from streamlearn._kernel.solver import Solver

class AutoLogistic(Solver):
    def __init__(self, nonlinear: bool = False) -> None: ...
