cimport cython

from streamlearn._kernel.solver cimport Stateful
from streamlearn._kernel.moments cimport Moment


cdef enum:
    OPENING = 32  # The distinct times from which the step is found.
    PATIENCE = 128  # In steps. An event that is further from the latest is a stray.
    DAY = 86400


cdef struct Reading:
    Moment moment
    double total, count  # Of the targets at that time.


cdef struct Dial:
    double step  # In seconds, or 0 while it is unknown.
    double origin  # When slot 0 was.
    Moment latest
    double previous  # The last event's time.
    Reading stray
    double strayed  # Whether the last event was that stray.
    double opened
    double events, missing, repeated, backward, uneven, undated


@cython.final
cdef class Clock(Stateful):
    cdef Dial* dial
    cdef Reading* opening
    cdef double given_step

    cdef bint hear(self, Moment moment) noexcept nogil
    cdef void note(self, Moment moment, double y) noexcept nogil
    cdef bint open_with(self, Moment moment) noexcept nogil
    cdef double position(self, Moment moment) noexcept nogil
    cdef void set(self, Moment moment, double slot) noexcept nogil
