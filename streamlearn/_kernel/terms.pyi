from collections.abc import Hashable

from streamlearn._kernel.part import Part

class Step(Part):
    def spoken(self, name: Hashable) -> Hashable: ...
