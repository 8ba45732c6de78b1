cdef enum:
    MOST_VOTES = 7


cdef struct Blend:
    double shares[MOST_VOTES]
    double products[MOST_VOTES][MOST_VOTES]  # E.
    double loss, recent  # The blend's own squared error: over the same events, and the last few.
    double worst  # The largest, fading.
    double age


cdef bint judge(Blend* blend, const double* errors, int count, double sample_weight) noexcept nogil
cdef void fade(Blend* blend, double most) noexcept nogil
cdef void warn(Blend* blend, const double* errors, int count) noexcept nogil
cdef void trade(Blend* blend, int count, int k) noexcept nogil


cdef inline double blended(const Blend* blend, const double* votes, int count) noexcept nogil:
    cdef double total = 0
    cdef int k
    for k in range(count):
        total += blend.shares[k] * votes[k]
    return total
