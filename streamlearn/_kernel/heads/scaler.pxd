from libc.math cimport fabs

from streamlearn._kernel.row cimport Row
from streamlearn._kernel.head cimport Head, clamp


cdef struct Gauge:
    double centred  # 1 for a measurement, 0 for a sparse feature.
    double mean
    double unit  # One over the scale.
    double floor, ceiling  # Beyond these a value is a spike.
    double seen  # Events that had the feature.
    double count  # Values taken in since the last fresh start.
    double rate  # How far the next value moves the mean.
    double variance
    double low, high
    double spike, spike_seen  # The last spike's distance from the mean, and when it came.
    double window_low, window_high, window_count, window_start, window_length


cdef enum Verdict:
    USUAL
    CENTRED  # The feature has just become a measurement.
    STALE  # The gauge started afresh, so what was learned on its old scale is void.


cdef bint is_spike(Gauge* gauge, double value) noexcept nogil
cdef Verdict observe(Gauge* gauge, double value, double events) noexcept nogil


cdef struct Intake:
    double mean_weight
    double held_off  # 1 if the last event was.


cdef class Scaled(Head):
    cdef Gauge* gauges
    cdef Intake* intake
    cdef Row terms
    cdef double terms_norm
    cdef bint clipped, has_plain_terms

    cdef void expand(self, Row row) noexcept nogil
    cdef bint holds_off(self, Row row, bint spiked) noexcept nogil
    cdef void observe_row(self, Row row) noexcept nogil
    cdef double relative(self, double w) noexcept nogil
    cdef void forget_feature(self, Py_ssize_t slot) noexcept nogil
    cdef double term_weight(self, Py_ssize_t term) noexcept nogil
    cdef double offset(self) noexcept nogil


cdef inline Py_ssize_t centred_term(Py_ssize_t slot) noexcept nogil:
    return 2 * slot


cdef inline Py_ssize_t plain_term(Py_ssize_t slot) noexcept nogil:
    return 2 * slot + 1


cdef inline double fenced(const Gauge* gauge, double value) noexcept nogil:
    return clamp(value, gauge.floor, gauge.ceiling)


cdef inline bint alike(double a, double b) noexcept nogil:
    """Whether two surprises are so similar that each vouches for the other."""
    return (a > 0) == (b > 0) and fabs(a) <= 4 * fabs(b) and fabs(b) <= 4 * fabs(a)
