# A filter converges slowly if it overrates the density, and loses little if it underrates it.
cdef double DENSITY_MARGIN = 1.5
cdef double OVERSHOOT = 0.75  # In mean absolute errors. From 1 up, it would inflate those errors.


@cython.final
cdef class Quantile(Loss):
    """The pinball loss, whose best ŷ has the share `quantile` of the targets below it.

    It has no curvature at any one event. On average its curvature is the targets' density at ŷ, so
    given a scale, the residual is divided by the density that normal noise would have.
    """

    name, metric, parameters = "quantile", "pinball", ("quantile",)

    cdef double quantile, sparsity  # The second is one over that density, in mean absolute errors.

    def __init__(self, quantile=0.5):
        from statistics import NormalDist  # Slow to import.

        z = NormalDist().inv_cdf(quantile)
        density = NormalDist().pdf(z)
        self.sparsity = DENSITY_MARGIN / density / (2 * density + z * (2 * quantile - 1))
        self.quantile, self.is_bounded, self.variance_power = quantile, True, 1

    cdef inline double slope(self, bint is_below) noexcept nogil:
        return (self.quantile - is_below) * (self.sparsity * self.scale if self.scale else 1)

    cdef Derivatives derivatives(self, double y, double z) noexcept nogil:
        return Derivatives(self.slope(y < z) if y != z else 0, 0, 1)

    cdef KalmanStep kalman_step(self, double y, double z, double v, double sample_weight) noexcept nogil:
        """A step that stopped at the target would give the share to the rows that were learned, and
        not to new ones. So it may pass the target, by a bounded amount.
        """
        cdef double downdate = sample_weight / (1 + sample_weight * v)
        cdef double limit = (fabs(y - z) + OVERSHOOT * self.scale) / v
        return KalmanStep(clip(self.derivatives(y, z).residual * sample_weight, -limit, limit), downdate)

    cdef double deviance(self, double y, double prediction) noexcept nogil:
        return (self.quantile - (y < prediction)) * (y - prediction)
