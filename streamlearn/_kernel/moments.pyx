"""When events happened, for whatever keeps time."""

cimport cython
from libc.math cimport NAN, fmod

from streamlearn._kernel.features cimport Features

from datetime import date

import numpy as np

cdef long EPOCH = date(1970, 1, 1).toordinal()
cdef tuple FIELDS = ("month", "week", "day", "hour", "minute")  # In the order of `Stamp`.


@cython.final
cdef class Dated(list):
    """The features of a cell that also gives its event's time, or a part of that."""

    def __init__(self, pairs, when=None, has_date=False, has_day=False, field=None, number=0):
        """A cell of one `field`, such as the month, has a `number` in place of `when`.

        A bare year has both, and its `number` is that of the columns that make up the time.
        """
        self.extend(pairs)
        self.when, self.has_date, self.has_day = when, has_date, has_day
        self.field, self.number = field, number

    cdef int add_to(self, Stamp* stamp) except -1:
        """Of an event's several dates, the latest counts. One without a zone is taken for UTC."""
        stamp.cells += 1
        if self.when is None:
            (&stamp.month)[FIELDS.index(self.field)] = self.number
            return 0
        when, zone = self.when, self.when.utcoffset()
        cdef double offset = zone.total_seconds() if zone else 0
        cdef double time = when.hour * 3600 + when.minute * 60 + when.second
        time += when.microsecond / 1e6 - offset
        if not self.has_date:
            stamp.clock = Moment(time, offset, 0 if zone is None else 1)
            return 0
        time += 86400.0 * (<long>when.toordinal() - EPOCH)
        if not time <= stamp.date.time:
            stamp.date = Moment(time, offset, 0 if zone is None else 1)
            stamp.year, stamp.needed = when.year if self.field else 0, self.number
            stamp.has_day = self.has_day
        return 0


cdef Moment moment_of(Stamp stamp) noexcept nogil:
    """Combine an event's cells. The time is NaN if one is missing, or the day is not a real one."""
    cdef Moment date = stamp.date, clock = stamp.clock
    cdef double days = stamp.day - 1 if stamp.day and not stamp.has_day else 0
    if stamp.year and stamp.week:  # An ISO year's first week is the one that holds 4 January.
        days += 7 * (stamp.week - 1) + 3 - fmod(date.time / 86400 + EPOCH + 2, 7)
    elif stamp.year and stamp.month:
        days += days_before(stamp.year, stamp.month)
        if days >= days_before(stamp.year, stamp.month + 1):
            days = NAN
    if stamp.cells < stamp.needed:
        days = NAN
    date.time += 86400 * days + 3600 * stamp.hour + 60 * stamp.minute
    return Moment(date.time + clock.time, date.offset + clock.offset, date.zoned or clock.zoned)


cdef inline int days_before(int year, int month) noexcept nogil:
    cdef bint is_leap = year % 4 == 0 and (year % 100 != 0 or year % 400 == 0)
    return (367 * month - 362) // 12 - (month > 2) * (2 - is_leap)


def moments_of(Features features, const Py_ssize_t[::1] rows):
    """Return a `Moment` for each of these rows, as a line of floats."""
    cdef Py_ssize_t k, r, i
    cdef Stamp stamp
    cdef double[:, ::1] table = np.empty((rows.shape[0], sizeof(Moment) // sizeof(double)))
    for k in range(rows.shape[0]):
        r, stamp = rows[k], unstamped()
        for i in range(features.starts[r], features.starts[r + 1] if features.cells else 0):
            if isinstance(cell := features.cells[features.codes[i]], Dated):
                (<Dated>cell).add_to(&stamp)
        (<Moment*>&table[k, 0])[0] = moment_of(stamp)
    return np.asarray(table)
