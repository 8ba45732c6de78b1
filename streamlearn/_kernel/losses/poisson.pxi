@cython.final
cdef class Poisson(Tweedie):
    """For counts: ŷ = exp(z), and the residual is y − ŷ, as in the other classical models."""

    name, parameters = "poisson", ()

    def __init__(self):
        super().__init__(1)

    cdef Derivatives derivatives(self, double y, double z) noexcept nogil:
        cdef double mean = self.predict(z)
        return Derivatives(y - mean, mean, mean)
