"""When events happened, for whatever keeps time."""

cimport cython

from streamlearn._kernel.features cimport Features

from datetime import date

import numpy as np

cdef long EPOCH = date(1970, 1, 1).toordinal()


@cython.final
cdef class Dated(list):
    """The features of a cell that also says when its event was, or only at what time of day."""

    def __init__(self, pairs, when, has_date):
        self.extend(pairs)
        self.when, self.has_date = when, has_date

    cdef int add_to(self, Stamp* stamp) except -1:
        """Of an event's several dates, the latest counts. One without a zone is taken for UTC."""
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
        return 0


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
