from streamlearn._kernel.row cimport Entry


cdef enum:
    LANES = 8  # A joint block's width is a multiple of this, so its loops have no remainder.
    MAX_WIDTH = 384


cdef struct Belief:
    double weight
    double variance  # Unused in the joint block.


cdef struct Filter:
    Belief* beliefs  # By term.
    double* covariance  # Of the terms below `width`, as a square.
    double* owed  # The share of the variance that events have settled, and P does not show yet.
    Py_ssize_t width


cdef struct Terms:
    const Entry* entries  # Each `slot` is a term.
    Py_ssize_t count


cdef double spread(const Filter* filter, Terms x, double* gain) noexcept nogil
cdef void correct(
    Filter* filter, Terms x, const double* gain, double step, double shrink
) noexcept nogil

cdef void widen(Filter* filter, Py_ssize_t width) noexcept nogil
cdef void forget(Filter* filter, Py_ssize_t term, double variance) noexcept nogil
cdef void change_prior(Filter* filter, Py_ssize_t term, double old, double new) noexcept nogil
cdef void scale(Filter* filter, Py_ssize_t term, double factor) noexcept nogil
cdef void shift(Filter* filter, Py_ssize_t term, Py_ssize_t onto, double amount) noexcept nogil


cdef inline double* variance_of(const Filter* filter, Py_ssize_t term) noexcept nogil:
    if term < filter.width:
        return filter.covariance + term * (filter.width + 1)
    return &filter.beliefs[term].variance


cdef inline double expect(const Filter* filter, Terms x) noexcept nogil:
    """Return z = w·x."""
    cdef double z = 0
    cdef Py_ssize_t i
    for i in range(x.count):
        z += filter.beliefs[x.entries[i].slot].weight * x.entries[i].value
    return z
