# KeyTable: the little that every key has, and the first events of those with no solver of their own.

cdef double MAX_KEPT_EVENTS = 16


cdef struct Key:  # An `Offset` for each score follows it in memory.
    double events
    double loss  # The recent mean of its squared residuals.
    double last_loss
    double n_kept  # The floats in its kept events.


cdef enum:
    KEY_WIDTH = 4
    EVENT_WIDTH = 3  # The target, the weight and the number of entries. Each entry adds two floats.


cdef inline Offset* offsets_of(Key* key) noexcept nogil:
    return <Offset*>(key + 1)


cdef inline Py_ssize_t room_for(Py_ssize_t n_floats) noexcept nogil:
    """Most keys may never have more than a few events, so only larger sizes are rounded up."""
    cdef Py_ssize_t room = 96
    if n_floats <= room:
        return n_floats
    while room < n_floats:
        room *= 2
    return room


@cython.final
cdef class KeyTable:
    """The row after the last key is all zeros, and serves for an unknown key."""

    cdef double[:, ::1] rows
    cdef Py_ssize_t count
    cdef double** kept  # By key.
    cdef list own  # By key, an `OwnModel` or None.
    cdef size_t unclaimed_bytes

    def __init__(self):
        self.rows, self.own = np.zeros((1, KEY_WIDTH + 2)), []

    def __dealloc__(self):
        for index in range(self.count):
            free(self.kept[index])
        free(self.kept)

    cdef inline Key* key(self, Py_ssize_t index) noexcept nogil:
        return <Key*>&self.rows[index if 0 <= index < self.count else self.count, 0]

    cdef inline void* own_model(self, Py_ssize_t index) noexcept nogil:
        """Return the key's `OwnModel`, or NULL."""
        cdef void* own = list_item(<void*>self.own, index) if 0 <= index < self.count else NULL
        return NULL if own == <void*>None else own

    cdef Py_ssize_t add(self) except -1:
        if self.count + 1 == self.rows.shape[0]:
            self.reallocate(self.count * 3 // 2 + 2, self.rows.shape[1])
        self.kept[self.count] = NULL
        self.own.append(None)
        self.count += 1
        return self.count - 1

    cdef int clear(self, Py_ssize_t index) except -1:
        self.set_own(index, None)
        self.rows[index, :] = 0
        return 0

    cdef int set_own(self, Py_ssize_t index, OwnModel own) except -1:
        free(self.kept[index])
        self.own[index], self.kept[index], self.key(index).n_kept = own, NULL, 0
        return 0

    cdef int set_scores(self, Py_ssize_t n_scores) except -1:
        """With a third class, the one offset becomes class 1's."""
        cdef bint was_binary = self.rows.shape[1] == KEY_WIDTH + 2
        self.reallocate(self.rows.shape[0], KEY_WIDTH + 2 * n_scores)
        if was_binary:
            offsets = np.asarray(self.rows)[:, KEY_WIDTH:]
            offsets[:] = np.roll(offsets, 2, axis=1)
        return 0

    cdef int reallocate(self, Py_ssize_t n_rows, Py_ssize_t width) except -1:
        _memory.claim(n_rows * width * sizeof(double))
        self.kept = <double**>checked_realloc(self.kept, n_rows * sizeof(double*))
        rows = np.zeros((n_rows, width))
        rows[: self.count, : self.rows.shape[1]] = np.asarray(self.rows)[: self.count]
        self.rows = rows
        return 0

    # Kept events

    cdef int reserve(self, Py_ssize_t index, Py_ssize_t n_floats) except -1 nogil:
        cdef Py_ssize_t n_kept = <Py_ssize_t>self.key(index).n_kept, room = room_for(n_kept + n_floats)
        if room == room_for(n_kept):
            return 0
        self.unclaimed_bytes += (room - room_for(n_kept)) * sizeof(double)
        if self.unclaimed_bytes > 1 << 20:
            with gil:
                self.claim()
        self.kept[index] = <double*>checked_realloc(self.kept[index], room * sizeof(double))
        return 0

    cdef int claim(self) except -1:
        size, self.unclaimed_bytes = self.unclaimed_bytes, 0
        _memory.claim(size)
        return 0

    cdef void keep(self, Py_ssize_t index, Row row, double y, double sample_weight) noexcept nogil:
        cdef double* event = self.kept[index] + <Py_ssize_t>self.key(index).n_kept
        cdef Py_ssize_t i
        event[0], event[1], event[2] = y, sample_weight, row.count
        for i in range(row.count):
            event[EVENT_WIDTH + 2 * i] = row.entries[i].slot
            event[EVENT_WIDTH + 2 * i + 1] = row.entries[i].value
        self.key(index).n_kept += EVENT_WIDTH + 2 * row.count

    cdef int replay(self, Py_ssize_t index, OwnModel own) except -1:
        """Teach a new model the events that were kept for it."""
        cdef const double* event = self.kept[index]
        cdef Row row = Row(), own_row = Row()
        cdef Py_ssize_t i, count
        while event < self.kept[index] + <Py_ssize_t>self.key(index).n_kept:
            count, row.count = <Py_ssize_t>event[2], 0
            row.reserve(count)
            own_row.reserve(count)
            for i in range(count):
                row.push(<Py_ssize_t>event[EVENT_WIDTH + 2 * i], event[EVENT_WIDTH + 2 * i + 1])
            if not own.translate(row, own_row):
                own.add_features(row, own_row)
            own.solver.learn(own_row, event[0], event[1])
            event += EVENT_WIDTH + 2 * count
        own.solver.clipped = own.solver.not_learned = False
        return 0

    # State

    cdef dict state(self, Py_ssize_t start, Py_ssize_t stop):
        rows = np.asarray(self.rows)[start:stop]
        cdef double[::1] kept = np.empty(int(rows[:, KEY_WIDTH - 1].sum()) + 1)
        cdef Py_ssize_t index, end = 0
        for index in range(start, stop):
            if self.kept[index]:
                memcpy(&kept[end], self.kept[index], <size_t>self.key(index).n_kept * sizeof(double))
                end += <Py_ssize_t>self.key(index).n_kept
        return {
            "arrays": {"keys": rows.ravel(), "kept": np.asarray(kept)[:end]},
            "own": [own.state() | {"key": i} for i, own in enumerate(self.own[start:stop]) if own],
        }

    cdef int extend(self, arrays, Solver shared) except -1:
        """Add the keys of a state, without their own models."""
        cdef const double[:, ::1] rows = arrays["keys"].reshape(-1, self.rows.shape[1])
        cdef const double[::1] kept = arrays["kept"]
        cdef Py_ssize_t i, index, size, end = 0
        counts = np.asarray(rows)[:, :KEY_WIDTH], np.asarray(rows)[:, KEY_WIDTH::2]
        if not (np.isfinite(rows).all() and np.isfinite(kept).all() and all([(each >= 0).all() for each in counts])):
            raise ValueError("a key holds invalid numbers")
        for i in range(rows.shape[0]):
            if not is_count(rows[i, KEY_WIDTH - 1], kept.shape[0] - end):
                raise ValueError("a key's events are missing")
            index, size = self.add(), <Py_ssize_t>rows[i, KEY_WIDTH - 1]
            if size:
                if not are_events(&kept[end], size, shared):
                    raise ValueError("a key's events are invalid")
                self.reserve(index, size)
                memcpy(self.kept[index], &kept[end], size * sizeof(double))
            memcpy(self.key(index), &rows[i, 0], rows.shape[1] * sizeof(double))
            end += size
        return 0


cdef bint are_events(const double* floats, Py_ssize_t size, Solver shared) noexcept:
    cdef Py_ssize_t i, count
    while size:
        if size < EVENT_WIDTH or not (floats[1] > 0 and is_count(floats[2], (size - EVENT_WIDTH) // 2)):
            return False
        if shared.n_outputs and not is_count(floats[0], shared.n_classes - 1):
            return False
        count = <Py_ssize_t>floats[2]
        for i in range(count):
            if not is_count(floats[EVENT_WIDTH + 2 * i], shared.n_features - 1):
                return False
        floats, size = floats + EVENT_WIDTH + 2 * count, size - EVENT_WIDTH - 2 * count
    return True
