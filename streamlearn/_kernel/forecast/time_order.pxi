# TimeOrder: finds out whether each key's rows come in time order, well enough to forecast.

cdef double MAX_LATE_SHARE = 0.1
cdef double MAX_LATE_RUN = 8


@cython.final
cdef class TimeOrder:
    """A row is late if its key has had a later time. A history takes a few such rows in stride."""

    cdef double[:, ::1] table  # For each key: its latest time, and its late rows in a row.
    cdef double n_rows, n_late, longest_run

    def __init__(self):
        self.table = np.zeros((0, 2))

    def add(self, const Py_ssize_t[:] keys, const double[:] times):
        """The keys are numbered from 0."""
        cdef Py_ssize_t i, n_new = np.max(keys, initial=-1) + 1 - self.table.shape[0]
        cdef double* own
        if n_new > 0:
            self.table = np.concatenate([self.table, np.tile([-INFINITY, 0], (n_new, 1))])
        for i in range(keys.shape[0]):
            own = &self.table[keys[i], 0]
            if times[i] < own[0]:
                own[1] += 1
                self.n_late += 1
                self.longest_run = maximum(self.longest_run, own[1])
            elif times[i] >= own[0]:
                own[0], own[1] = times[i], 0
        self.n_rows += keys.shape[0]

    @property
    def needs_sorting(self):
        return self.longest_run > MAX_LATE_RUN or self.n_late > MAX_LATE_SHARE * self.n_rows
