from streamlearn._kernel.terms import Transformer

class Hashing(Transformer):
    def __init__(self, bits: int) -> None: ...
