from collections.abc import Callable, Hashable

from streamlearn._kernel.part import Part

class Step(Part):
    def spoken(
        self, name: tuple[Hashable, ...], speak: Callable[[Hashable], Hashable]
    ) -> str | None: ...
