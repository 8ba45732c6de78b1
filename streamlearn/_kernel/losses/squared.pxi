@cython.final
cdef class Squared(Loss):
    """Linear regression: ŷ = z, and the loss is ½ (y − ŷ)²."""

    name = "squared"

    cdef Derivatives derivatives(self, double y, double z) noexcept nogil:
        return Derivatives(y - z, 1, 1)

    cdef double deviance_residual(self, double y, double z) noexcept nogil:
        return fabs(y - z)

    cdef KalmanStep kalman_step(self, double y, double z, double v, double sample_weight) noexcept nogil:
        """The loss is quadratic, so this is the classical Kalman filter, and exact."""
        cdef double downdate = sample_weight / (1 + sample_weight * v)
        return KalmanStep((y - z) * downdate, downdate)
