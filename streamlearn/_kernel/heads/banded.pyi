from streamlearn._kernel.head import Head

class Banded(Head):
    def __init__(self, inner: Head, share: float) -> None: ...
