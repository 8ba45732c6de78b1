cimport cython
from libc.math cimport NAN


cdef struct Moment:
    double time  # In seconds since 1970, or NaN.
    double offset  # Of the wall clock, from UTC.
    double zoned  # Whether that was given.


cdef struct Stamp:  # An event's time may come in several cells.
    Moment date, clock
    int year  # Of the date if that is a bare year, or else 0.
    bint has_day  # Whether the date names its day.
    int month, week, day, hour, minute  # From cells of one field each, or else 0.
    int cells, needed  # How many cells there were, and how many the date calls for.


@cython.final
cdef class Dated(list):
    cdef object when
    cdef bint has_date, has_day
    cdef str field
    cdef int number

    cdef int add_to(self, Stamp* stamp) except -1


cdef inline Stamp unstamped() noexcept nogil:
    return Stamp(Moment(NAN, 0, 0), Moment(0, 0, 0), 0, True, 0, 0, 0, 0, 0, 0, 0)


cdef Moment moment_of(Stamp stamp) noexcept nogil
