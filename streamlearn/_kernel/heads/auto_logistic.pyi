from streamlearn._kernel.head import Head

class AutoLogistic(Head):
    def __init__(self, nonlinear: bool = False) -> None: ...
