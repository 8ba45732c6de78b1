@cython.final
cdef class Gamma(Tweedie):
    """For positive amounts whose spread is in proportion to their mean: ŷ = exp(z)."""

    name, parameters = "gamma", ()

    def __init__(self):
        super().__init__(2)
