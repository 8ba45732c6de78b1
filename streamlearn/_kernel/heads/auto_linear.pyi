from streamlearn._kernel.head import Head

class AutoLinear(Head):
    def __init__(self, nonlinear: bool = False) -> None: ...
