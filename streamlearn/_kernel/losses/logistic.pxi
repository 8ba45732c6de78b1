from libc.math cimport M_PI, sqrt

from streamlearn._kernel.solver cimport sigmoid

cdef double CERTAIN = 8  # The score that stands for a certain label: odds of 3,000 to 1.


cdef class Logistic(Loss):
    """Logistic regression: ŷ = σ(z), and the loss is −log of the true label's probability."""

    experts = experts.CLASSIFICATION

    def __init__(self):
        self.is_classification = self.is_bounded = True

    cdef double predict(self, double z) noexcept nogil:
        return sigmoid(z)

    cdef Derivatives derivatives(self, double y, double z) noexcept nogil:
        cdef double p = sigmoid(z)
        return Derivatives(y - p, p * (1 - p), p * (1 - p))

    cdef double link(self, double y) noexcept nogil:
        return CERTAIN * (2 * y - 1)

    cdef double attenuation(self, double v) noexcept nogil:
        """MacKay's approximation to the mean of σ(z), when z is normal."""
        return 1 / sqrt(1 + M_PI / 8 * v)

    cdef double output(self, const double* scores, Py_ssize_t n_scores, double* outputs) noexcept nogil:
        outputs[0], outputs[1] = sigmoid(-scores[0]), sigmoid(scores[0])
        return scores[0]

    cdef Py_ssize_t n_outputs(self, Py_ssize_t n_classes) noexcept:
        return n_classes

    cdef Loss for_many_classes(self):
        return Softmax()
