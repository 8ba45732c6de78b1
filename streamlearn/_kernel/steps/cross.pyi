from streamlearn._kernel.terms import Transformer

class Cross(Transformer):
    def __init__(self, columns: tuple[str, ...]) -> None: ...
