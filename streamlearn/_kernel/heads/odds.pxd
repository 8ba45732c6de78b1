from libc.math cimport log

from streamlearn._kernel.solver cimport maximum


cdef struct Lesson:
    double step, shrink  # For `kalman.correct`.


cdef double sureness(double v) noexcept nogil
cdef Lesson lesson_of(double margin, double v) noexcept nogil
cdef Lesson weighed(Lesson lesson, double v, double sample_weight) noexcept nogil


cdef inline double rivals(const double* chances, Py_ssize_t labels, Py_ssize_t k) noexcept nogil:
    """The probability of any label but k. It is never 0, and keeps its digits when small."""
    cdef double total = 1e-300
    cdef Py_ssize_t other
    if chances[k] < 0.5:
        return 1 - chances[k]
    for other in range(labels):
        total += chances[other] if other != k else 0
    return total


cdef inline double log_odds(const double* chances, Py_ssize_t labels, Py_ssize_t k) noexcept nogil:
    return log(maximum(chances[k], 1e-300) / rivals(chances, labels, k))
