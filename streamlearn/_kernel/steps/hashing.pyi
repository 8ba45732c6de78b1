from streamlearn._kernel.terms import Step

class Hashing(Step):
    def __init__(self, bits: int) -> None: ...
