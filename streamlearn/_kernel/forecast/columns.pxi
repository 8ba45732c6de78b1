# OtherColumns: the features besides the target. Of one that is not known in advance, a forecast
# sees only what had come by its origin.

from libc.stdlib cimport free

from streamlearn._kernel.model cimport EventQueue, QueuedEvent, entry_of, slots_of, values_of
from streamlearn._kernel.solver cimport Entry, checked_realloc


cdef enum:
    N_LAGGED_FEATURES = 8  # How many of the known features have their past kept in the history.
    N_PAST_WITH_CHANGES = 16  # How many of the others have their changes as terms too.
    N_CHANGES = 2


cdef struct FeatureUse:
    Py_ssize_t term, n_terms  # Its first term, counted from the end of the lag terms, and how many.
    Py_ssize_t rank  # How many earlier features are known or, if this one is not, are not.
    bint is_known, is_numeric


@cython.final
cdef class OtherColumns:
    """`uses` has an item for each slot. `rows` has the last row of each recent step."""

    cdef FeatureUse* uses
    cdef Py_ssize_t n_known, n_past, n_terms
    cdef EventQueue rows
    cdef QueuedEvent** row_by_step  # A ring buffer. A step without a row has the one before.
    cdef TimeIndex horizon, length

    def __dealloc__(self):
        free(self.uses)
        free(self.row_by_step)

    cdef int add(self, list kinds) except -1:
        """Add a slot for each pair of whether a feature is known, and whether it is numeric."""
        cdef Py_ssize_t rank, n_terms, slot = self.n_known + self.n_past
        self.uses = <FeatureUse*>checked_realloc(self.uses, (slot + len(kinds) + 1) * sizeof(FeatureUse))
        for is_known, is_numeric in kinds:
            rank = self.n_known if is_known else self.n_past
            n_terms = 1 if is_known or not is_numeric or rank >= N_PAST_WITH_CHANGES else 1 + N_CHANGES
            self.uses[slot] = FeatureUse(self.n_terms, n_terms, rank, is_known, is_numeric)
            self.count(slot, 1)
            slot += 1
        return 0

    cdef void truncate(self, Py_ssize_t n_features) noexcept:
        while self.n_known + self.n_past > n_features:
            self.count(self.n_known + self.n_past - 1, -1)

    cdef void count(self, Py_ssize_t slot, int change) noexcept:
        self.n_known += change * self.uses[slot].is_known
        self.n_past += change * (not self.uses[slot].is_known)
        self.n_terms += change * self.uses[slot].n_terms

    cdef bint has_known(self, Row event) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(event.count):
            if self.uses[event.entries[i].slot].is_known:
                return True
        return False

    cdef void read_known(self, Row event, double* values) noexcept nogil:
        """Fill in those of the lagged features that the event has."""
        cdef const FeatureUse* use
        cdef Py_ssize_t i
        for i in range(event.count):
            use = self.uses + event.entries[i].slot
            if use.is_known and use.rank < N_LAGGED_FEATURES:
                values[use.rank] = event.entries[i].value

    # The recent rows

    cdef int start(self, TimeIndex horizon) except -1:
        self.rows, self.horizon, self.length = EventQueue(), horizon, 2 * horizon + 2
        free(self.row_by_step)
        self.row_by_step = NULL
        return 0

    cdef int remember(self, TimeIndex t, Row event) except -1 nogil:
        """A row that comes after a later one is not kept."""
        if self.rows.newest and t < self.rows.newest.time:
            return 0
        if not self.row_by_step:
            self.row_by_step = <QueuedEvent**>checked_realloc(NULL, self.length * sizeof(void*))
        self.rows.reserve(0, event.count)
        if self.rows.newest and t == self.rows.newest.time:
            self.rows.remove(self.rows.newest)
        cdef QueuedEvent* row = self.rows.append(t, NULL, 0, NULL, 0, event)
        cdef TimeIndex step
        for step in range(max(<TimeIndex>row.older.time, t - self.length) if row.older else t, t):
            self.row_by_step[step % self.length] = row.older
        while self.rows.oldest.newer and self.rows.oldest.newer.time <= t - self.length:
            self.rows.remove(self.rows.oldest)
        return 0

    cdef QueuedEvent* row_at(self, TimeIndex t) noexcept nogil:
        """Return the latest row up to this index, or NULL."""
        cdef QueuedEvent* newest = self.rows.newest
        if not newest or t >= newest.time:
            return newest
        if t < self.rows.oldest.time or t <= newest.time - self.length:
            return NULL
        return self.row_by_step[t % self.length]

    cdef int restore_rows(self, packed) except -1:
        cdef EventQueue rows = EventQueue()
        cdef Row row = Row()
        rows.unpack(packed, 0, self.n_known + self.n_past)
        while rows.oldest:
            if not is_count(rows.oldest.time, 2.0**52):
                raise ValueError("a row has no valid index")
            row.reserve(rows.oldest.n_entries)
            rows.copy_row(rows.oldest, row)
            self.remember(<TimeIndex>rows.oldest.time, row)
            rows.remove(rows.oldest)
        return 0

    # Terms

    cdef void add_terms(self, TimeIndex t, TimeIndex origin, Row event, Row row, Py_ssize_t first) noexcept nogil:
        """Add the event's known features and the others' past, with slots from `first` on.

        One change is that up to the origin. The other is from the origin to t, but a whole horizon
        earlier. It is all that the target does if that follows the feature by the horizon.
        """
        cdef QueuedEvent* past = self.row_at(origin) if self.n_past else NULL
        cdef const FeatureUse* use
        cdef Entry entry
        cdef Py_ssize_t i = 0, j = 0, n_entries = past.n_entries if past else 0
        while i < event.count or j < n_entries:
            if j == n_entries or i < event.count and event.entries[i].slot <= slots_of(past)[j]:
                entry, i = event.entries[i], i + 1
                if self.uses[entry.slot].is_known:
                    row.push(first + self.uses[entry.slot].term, entry.value)
                continue
            entry, j = entry_of(past, j), j + 1
            use = self.uses + entry.slot
            if not use.is_known:
                row.push(first + use.term, entry.value)
            if use.n_terms > 1:
                self.add_change(entry.slot, origin - 1, origin, row, first + use.term + 1)
                self.add_change(entry.slot, origin - self.horizon, t - self.horizon, row, first + use.term + 2)

    cdef void add_change(self, Py_ssize_t slot, TimeIndex start, TimeIndex end, Row row, Py_ssize_t term) noexcept nogil:
        cdef double change = value_in(self.row_at(end), slot) - value_in(self.row_at(start), slot)
        if not isnan(change):
            row.push(term, change)

    cdef Py_ssize_t max_terms(self, TimeIndex origin, Row event) noexcept nogil:
        cdef QueuedEvent* past = self.row_at(origin)
        return event.count + (past.n_entries + N_PAST_WITH_CHANGES * N_CHANGES if past else 0)


cdef double value_in(QueuedEvent* row, Py_ssize_t slot) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(row.n_entries if row else 0):
        if slots_of(row)[i] >= slot:
            return values_of(row)[i] if slots_of(row)[i] == slot else NAN
    return NAN
