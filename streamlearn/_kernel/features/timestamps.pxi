# The times of events, for forecasts and for labels that are delayed by a span of time.

from libc.math cimport fmod

from datetime import date

cdef long EPOCH = date(1970, 1, 1).toordinal()
cdef tuple TIME_FIELDS = ("month", "week", "day", "hour", "minute")  # In the order of `TimeParts`.


@cython.final
cdef class TimeCell(list):
    """The features of a cell that also gives its event's time, or a part of that."""

    def __init__(self, pairs, when=None, has_date=False, has_day=False, field=None, number=0):
        """A cell of one `field`, such as the month, has a `number` in place of `when`.

        A bare year has both, and its `number` is that of the columns that make up the time.
        """
        self.extend(pairs)
        self.when, self.has_date, self.has_day = when, has_date, has_day
        self.field, self.number = field, number

    def __reduce__(self):
        return TimeCell, (list(self), self.when, self.has_date, self.has_day, self.field, self.number)

    cdef int add_to(self, TimeParts* parts) except -1:
        """If an event has several dates, the latest counts. A time without a zone is UTC."""
        parts.cells += 1
        if self.when is None:
            (&parts.month)[TIME_FIELDS.index(self.field)] = self.number
            return 0
        when, zone = self.when, self.when.utcoffset()
        cdef double offset = zone.total_seconds() if zone else 0
        cdef double time = when.hour * 3600 + when.minute * 60 + when.second
        time += when.microsecond / 1e6 - offset
        if not self.has_date:
            parts.time_of_day = Timestamp(time, offset, 0 if zone is None else 1)
            return 0
        time += 86400.0 * (<long>when.toordinal() - EPOCH)
        if not time <= parts.date.time:
            parts.date = Timestamp(time, offset, 0 if zone is None else 1)
            parts.year, parts.needed = when.year if self.field else 0, self.number
            parts.has_day = self.has_day
        return 0


cdef Timestamp combine_time_parts(TimeParts parts) noexcept nogil:
    """Combine an event's cells. The time is NaN if one is missing, or the day is not a real one."""
    cdef Timestamp date = parts.date, rest = parts.time_of_day
    cdef double days = parts.day - 1 if parts.day and not parts.has_day else 0
    if parts.year and parts.week:  # An ISO year's first week is the one that holds 4 January.
        days += 7 * (parts.week - 1) + 3 - fmod(date.time / 86400 + EPOCH + 2, 7)
    elif parts.year and parts.month:
        days += days_before(parts.year, parts.month)
        if days >= days_before(parts.year, parts.month + 1):
            days = NAN
    if parts.cells < parts.needed:
        days = NAN
    date.time += 86400 * days + 3600 * parts.hour + 60 * parts.minute
    return Timestamp(date.time + rest.time, date.offset + rest.offset, date.has_zone or rest.has_zone)


cdef inline int days_before(int year, int month) noexcept nogil:
    cdef bint is_leap = year % 4 == 0 and (year % 100 != 0 or year % 400 == 0)
    return (367 * month - 362) // 12 - (month > 2) * (2 - is_leap)


def timestamps_of(Features features, const Py_ssize_t[::1] rows):
    """Return an array with the fields of a `Timestamp` for each of these rows."""
    cdef Py_ssize_t k, r, i
    cdef TimeParts parts
    cdef double[:, ::1] table = np.empty((rows.shape[0], sizeof(Timestamp) // sizeof(double)))
    for k in range(rows.shape[0]):
        r, parts = rows[k], no_time_parts()
        for i in range(features.starts[r], features.starts[r + 1] if features.cells else 0):
            if isinstance(cell := features.cells[features.codes[i]], TimeCell):
                (<TimeCell>cell).add_to(&parts)
        (<Timestamp*>&table[k, 0])[0] = combine_time_parts(parts)
    return np.asarray(table)
