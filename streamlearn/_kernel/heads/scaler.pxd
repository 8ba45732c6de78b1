from libc.math cimport fabs, sqrt

from streamlearn._kernel.solver cimport Solver, clip, maximum, minimum
from streamlearn._kernel.solver cimport Row

cdef double VAST, TELLING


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
    double zoom  # The variance is that of the values times this, which is 1 unless they are extreme.


cdef enum Verdict:
    USUAL
    CENTRED  # The feature has just become a measurement.
    STALE  # The gauge started afresh, so what was learned on its old scale is void.


cdef bint is_spike(Gauge* gauge, double value) noexcept nogil
cdef Verdict observe(Gauge* gauge, double value, double events) noexcept nogil


cdef struct Intake:
    double mean_weight
    double held_off  # 1 if the last event was.


cdef class Scaled(Solver):
    cdef Gauge* gauges
    cdef Intake* intake
    cdef Row terms
    cdef Py_ssize_t label
    cdef double* memo_on_arrival
    cdef bint suspect  # Whether the last row had a value beyond its fence that was not believed.

    cdef double clip(self, const Gauge* gauge, double value) noexcept nogil
    cdef bint holds_off(self, Row row) noexcept nogil
    cdef double relative(self, double sample_weight) noexcept nogil

    cdef inline bint takes_in(self, Gauge* gauge, double value) noexcept nogil:
        """Count a routine value, or a sparse feature's spike. Any other is for `observe`."""
        if is_routine(gauge, value):
            accumulate(gauge, value)
        elif not gauge.centred and gauge.seen < self.counts.events and is_spike(gauge, value):
            gauge.seen += 1
        else:
            return False
        return True


cdef inline double deviation_of(const Gauge* gauge) noexcept nogil:
    return sqrt(gauge.variance) / gauge.zoom


cdef inline void accumulate(Gauge* gauge, double value) noexcept nogil:
    cdef double rate = gauge.rate, deviation = value - gauge.mean
    gauge.seen += 1
    gauge.count += 1
    gauge.mean += rate * deviation
    deviation *= gauge.zoom
    gauge.variance = (1 - rate) * (gauge.variance + rate * deviation * deviation)
    gauge.window_low = minimum(gauge.window_low, value)
    gauge.window_high = maximum(gauge.window_high, value)
    gauge.window_count += 1


cdef inline bint is_within(const Gauge* gauge, double value) noexcept nogil:
    return gauge.low <= value <= gauge.high


cdef inline bint is_routine(const Gauge* gauge, double value) noexcept nogil:
    """Whether a value only adds to a settled gauge's moments, so that the scale can wait."""
    return (
        is_within(gauge, value)
        and gauge.count >= 32
        and 0 < gauge.window_count < gauge.window_length - 1
    )


cdef inline double sparse_scale(double size, double count) noexcept nogil:
    """A first few values may be small by chance, so lean towards 1 until there are more."""
    return size + (clip(1, size, 30 * size) - size) / count


cdef inline double fenced(const Gauge* gauge, double value) noexcept nogil:
    return clip(value, gauge.floor, gauge.ceiling)


cdef inline bint alike(double a, double b) noexcept nogil:
    """Whether two surprises are so similar that each vouches for the other."""
    return (a > 0) == (b > 0) and fabs(a) <= 4 * fabs(b) and fabs(b) <= 4 * fabs(a)
