from libc.math cimport NAN, isnan


@cython.final
cdef class PerceptronLoss(Loss):
    """The perceptron: ŷ = step(z), so y − ŷ is −1, 0 or +1.

    With a margin, a score that is on the right side by no more than that is a mistake too.
    """

    experts = ()  # It has no likelihood, so no Kalman filter can learn it.

    cdef double margin

    def __init__(self, margin=None):
        self.is_classification = self.is_bounded = True
        self.margin = NAN if margin is None else margin

    cdef double predict(self, double z) noexcept nogil:
        return z >= 0

    cdef Derivatives derivatives(self, double y, double z) noexcept nogil:
        cdef double sign = 2 * y - 1
        if isnan(self.margin):
            return Derivatives(y - self.predict(z), 0, 0)
        return Derivatives(sign * (sign * z <= self.margin), 0, 0)
