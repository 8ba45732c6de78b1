cdef double FIXED_THRESHOLD = 0.1  # For a solver that gives no scale. It is SGDRegressor's epsilon.
cdef double THRESHOLD = 1.7  # In mean absolute errors. On normal noise that loses 5% in efficiency.


@cython.final
cdef class Huber(Loss):
    """Squared loss up to a threshold, and absolute loss beyond it, so outliers have little pull."""

    name = "huber"

    def __init__(self):
        self.is_bounded = True

    cdef inline double threshold(self) noexcept nogil:
        return THRESHOLD * self.scale if self.scale else FIXED_THRESHOLD

    cdef Derivatives derivatives(self, double y, double z) noexcept nogil:
        return Derivatives(clip(y - z, -self.threshold(), self.threshold()), fabs(y - z) <= self.threshold(), 1)

    cdef KalmanStep kalman_step(self, double y, double z, double v, double sample_weight) noexcept nogil:
        """An event beyond the threshold acts as one with squared loss and a smaller weight."""
        cdef double limit = sample_weight * self.threshold(), downdate = sample_weight / (1 + sample_weight * v)
        if fabs(y - z) * downdate > limit:
            downdate = limit / fabs(y - z)
        return KalmanStep((y - z) * downdate, downdate)

    cdef double deviance_residual(self, double y, double z) noexcept nogil:
        cdef double error = fabs(y - z), threshold = self.threshold()
        return error if error <= threshold else sqrt(threshold) * sqrt(2 * error - threshold)
