from streamlearn._kernel.solver cimport Entry


cdef enum:
    LANES = 8  # A joint block's width is a multiple of this, so its loops have no remainder.
    MAX_WIDTH = 384
    TEAM = 4  # The beliefs of so many filters about a term fill one cache line, and one vector.


cdef struct Belief:
    double weight
    double variance  # Unused in the joint block.


cdef struct Filter:
    Belief* beliefs
    Py_ssize_t stride  # From one term's belief to the next: 1, or TEAM.
    double* covariance  # Of the terms below `width`, as a square.
    double* owed  # The share of the variance that events have settled, and P does not show yet.
    Py_ssize_t width
    bint is_joint  # Whether the joint block is known to hold every term.


cdef struct Terms:
    const Entry* entries  # Each `slot` is a term.
    Py_ssize_t count


cdef struct Gain:  # What `spread` leaves for `correct`.
    double g[MAX_WIDTH]  # In the joint block.
    double v  # The joint block's part.


cdef void expect_team(const Filter* first, Terms x, double* scores) noexcept nogil
cdef double spread(const Filter* filter, Terms x, Gain* gain) noexcept nogil
cdef void correct(Filter* filter, Terms x, const Gain* gain, double step, double shrink) noexcept nogil

cdef void widen(Filter* filter, Py_ssize_t width) noexcept nogil
cdef void forget(Filter* filter, Py_ssize_t term, double variance) noexcept nogil
cdef void change_prior(Filter* filter, Py_ssize_t term, double old, double new) noexcept nogil
cdef void scale(Filter* filter, Py_ssize_t term, double factor) noexcept nogil
cdef void shift(Filter* filter, Py_ssize_t term, Py_ssize_t onto, double amount) noexcept nogil


cdef inline Belief* belief_of(const Filter* filter, Py_ssize_t term) noexcept nogil:
    return filter.beliefs + term * filter.stride


cdef inline double* variance_of(const Filter* filter, Py_ssize_t term) noexcept nogil:
    if term < filter.width:
        return filter.covariance + term * (filter.width + 1)
    return &belief_of(filter, term).variance


cdef inline double expect(const Filter* filter, Terms x) noexcept nogil:
    """Return z = w·x."""
    cdef double z = 0
    cdef Py_ssize_t i
    for i in range(x.count):
        z += belief_of(filter, x.entries[i].slot).weight * x.entries[i].value
    return z
