from streamlearn._kernel.terms import Step

class Cross(Step):
    def __init__(self, columns: tuple[str, ...]) -> None: ...
