cimport cython
from libc.math cimport NAN


cdef struct Moment:
    double time  # In seconds since 1970, or NaN.
    double offset  # Of the wall clock, from UTC.
    double zoned  # Whether that was given.


cdef struct Stamp:  # An event's date and time of day may come in two cells.
    Moment date, clock


@cython.final
cdef class Dated(list):
    cdef object when
    cdef bint has_date

    cdef int add_to(self, Stamp* stamp) except -1


cdef inline Stamp unstamped() noexcept nogil:
    return Stamp(Moment(NAN, 0, 0), Moment(0, 0, 0))


cdef inline Moment moment_of(Stamp stamp) noexcept nogil:
    cdef Moment date = stamp.date, clock = stamp.clock
    return Moment(date.time + clock.time, date.offset + clock.offset, date.zoned or clock.zoned)
