from collections.abc import Callable, Hashable

from streamlearn._kernel.solver import Stateful

class Transformer(Stateful):
    def spoken(
        self, name: tuple[Hashable, ...], speak: Callable[[Hashable], Hashable]
    ) -> str | None: ...
