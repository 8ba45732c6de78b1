cimport cython

from streamlearn._kernel.heads.kalman cimport LANES, Belief, Filter
from streamlearn._kernel.solver cimport Stateful


cdef enum:
    HINTS = 6
    BINS = 128


cdef struct Guess:
    double z, lower, upper
    double usual, scale  # The size of errors in general, and the size expected of this one.
    double hints[HINTS]


cdef struct Record:
    double count
    double sizes[3]  # Of the last few errors, of some dozens, and of many.
    double centre, reach  # The predictions' mean, and their mean distance from it.
    double last, streak  # The last error, and how much errors tend to keep their sign.
    double credit  # The misses that were due, less those that there were.
    double low, high  # The band's ends, in scales.
    Belief beliefs[LANES]
    double covariance[LANES * LANES]
    double owed
    double bins[BINS]
    double total, weight  # Of all that is in the bins, and of the next to go in.


@cython.final
cdef class Band(Stateful):
    cdef Record* record
    cdef Filter filter
    cdef double outside

    cdef void guess(self, double z, Guess* guess) noexcept nogil
    cdef void learn(self, const Guess* guess, double y, bint late) noexcept nogil
    cdef void begin(self) noexcept nogil
    cdef void measure(self, const Guess* guess, double error) noexcept nogil
    cdef void fit_scale(self, const Guess* guess, double error, bint late) noexcept nogil
    cdef double log_scale(self, const Guess* guess) noexcept nogil
    cdef double end(self, double share, int side) noexcept nogil
