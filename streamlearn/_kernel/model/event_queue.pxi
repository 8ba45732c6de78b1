# EventQueue: events that have been scored and will be learned later, oldest first.

from libc.stdlib cimport malloc

from streamlearn import _memory

cdef Py_ssize_t PACKED_HEADER = 3  # The time, the number of scores and the number of entries.


cdef inline size_t queued_bytes(Py_ssize_t n_floats, Py_ssize_t n_entries) noexcept nogil:
    return sizeof(QueuedEvent) + n_floats * sizeof(double) + n_entries * (sizeof(double) + sizeof(int))


@cython.final
cdef class EventQueue:
    """Each event has a row, the experts' scores from when it came, and a payload of floats that
    the queue's owner defines. It is a linked list, as labels that are joined come in any order.
    """

    def __dealloc__(self):
        free(self.spare)
        while self.oldest:
            self.remove(self.oldest)

    cdef int reserve(self, Py_ssize_t n_floats, Py_ssize_t n_entries) except -1 nogil:
        """Make sure that the next `append`, of at most this size, cannot fail."""
        cdef size_t size = queued_bytes(n_floats, n_entries)
        if self.used_bytes + size > self.claimed_bytes:
            with gil:
                _memory.claim(self.used_bytes // 2 + size)
            self.claimed_bytes = self.used_bytes * 3 // 2 + size
        if size > self.spare_bytes:
            self.spare, self.spare_bytes = <QueuedEvent*>checked_realloc(self.spare, size), size
        return 0

    cdef QueuedEvent* append(
        self,
        double time,
        const double* payload,
        Py_ssize_t n_payload,
        const double* scores,
        Py_ssize_t n_scores,
        Row row,
    ) noexcept nogil:
        cdef size_t size = queued_bytes(n_payload + n_scores, row.count)
        cdef QueuedEvent* event = <QueuedEvent*>malloc(size)
        if not event:
            event, self.spare, self.spare_bytes = self.spare, NULL, 0
        event[0] = QueuedEvent(self.newest, NULL, time, n_payload, n_scores, row.count, False)
        memcpy(payload_of(event), payload, n_payload * sizeof(double))
        memcpy(scores_of(event), scores, n_scores * sizeof(double))
        cdef double* values = values_of(event)
        cdef int* slots = slots_of(event)
        cdef Py_ssize_t i
        for i in range(row.count):
            slots[i], values[i] = row.entries[i].slot, row.entries[i].value
        if self.newest:
            self.newest.newer = event
        else:
            self.oldest = event
        self.newest = event
        self.length += 1
        self.used_bytes += size
        return event

    cdef void copy_row(self, QueuedEvent* event, Row row) noexcept nogil:
        """Copy an event's entries into a row that has room for them."""
        cdef const double* values = values_of(event)
        cdef const int* slots = slots_of(event)
        cdef Entry* entries = row.entries
        cdef Py_ssize_t i
        for i in range(event.n_entries):
            entries[i].slot, entries[i].value = slots[i], values[i]
        row.count = event.n_entries

    cdef void remove(self, QueuedEvent* event) noexcept nogil:
        if event.older:
            event.older.newer = event.newer
        else:
            self.oldest = event.newer
        if event.newer:
            event.newer.older = event.older
        else:
            self.newest = event.older
        self.length -= 1
        self.used_bytes -= queued_bytes(event.n_payload + event.n_scores, event.n_entries)
        free(event)

    cdef object pack(self):
        """Return the queue as one array: for each event a header, the payload, the scores, and a
        slot and a value for each entry.
        """
        array = np.empty(self.used_bytes // 6 + 1)  # An entry has 12 bytes in the queue, and two floats here.
        cdef double[::1] floats = array
        cdef QueuedEvent* event = self.oldest
        cdef Py_ssize_t i, end = 0
        while event:
            floats[end], floats[end + 1], floats[end + 2] = event.time, event.n_scores, event.n_entries
            end += PACKED_HEADER
            memcpy(&floats[end], payload_of(event), (event.n_payload + event.n_scores) * sizeof(double))
            end += event.n_payload + event.n_scores
            for i in range(event.n_entries):
                floats[end], floats[end + 1] = slots_of(event)[i], values_of(event)[i]
                end += 2
            event = event.newer
        return array[:end]

    cdef int unpack(self, const double[::1] floats, Py_ssize_t n_payload, Py_ssize_t n_slots) except -1:
        """Append the events of an array from `pack`, whose slots must be below `n_slots`."""
        cdef Row row = Row()
        cdef const double* header
        cdef const double* payload
        cdef const double* pairs
        cdef Py_ssize_t i, n_scores, n_entries, start = 0, end = floats.shape[0]
        if np.isnan(floats).any():
            raise ValueError("a queued event holds NaN")
        while start < end:
            header = &floats[start]
            start += PACKED_HEADER + n_payload
            if not (start <= end and is_count(header[1], end) and is_count(header[2], n_slots)):
                raise ValueError("a queued event has no valid length")
            n_scores, n_entries = <Py_ssize_t>header[1], <Py_ssize_t>header[2]
            start += n_scores + 2 * n_entries
            if start > end:
                raise ValueError("a queued event is cut short")
            payload = header + PACKED_HEADER
            pairs = payload + n_payload + n_scores
            row.reserve(n_entries)
            row.count = 0
            for i in range(n_entries):
                if not is_count(pairs[2 * i], n_slots - 1) or i and pairs[2 * i] <= pairs[2 * i - 2]:
                    raise ValueError("a queued event has an invalid slot")
                row.push(<Py_ssize_t>pairs[2 * i], pairs[2 * i + 1])
            self.reserve(n_payload + n_scores, n_entries)
            self.append(header[0], payload, n_payload, payload + n_payload, n_scores, row)
        return 0
