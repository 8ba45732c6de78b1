from libc.string cimport memcpy

from streamlearn._kernel.solver cimport softmax


@cython.final
cdef class Softmax(Logistic):
    """Logistic regression for more than two classes: each has a score, and ŷ is their softmax.

    One class against the rest is a logistic problem, which is what the inherited methods are for.
    """

    cdef double output(self, const double* scores, Py_ssize_t n_scores, double* outputs) noexcept nogil:
        """Return the highest score."""
        memcpy(outputs, scores, n_scores * sizeof(double))
        return softmax(outputs, n_scores)

    cdef void residuals(
        self, double y, const double* scores, Py_ssize_t n_scores, double* residuals
    ) noexcept nogil:
        cdef Py_ssize_t k
        self.output(scores, n_scores, residuals)
        for k in range(n_scores):
            residuals[k] = (k == y) - residuals[k]
