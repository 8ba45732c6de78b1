# EventLog: all the events of a young series, in far less room than what is learned from them.
#
# An event is a vector of fields, and a target. The log is one array of floats. For each event it has
# the fields that are not as expected, each as CHANGE, its index and its value, and then the target.
# A field is expected to stay as it is, and the time to move as it last did. So an event of a regular
# series takes one float.

from libc.math cimport isfinite

from streamlearn import _memory


cdef enum:  # The fields. A slot and a value for each of the row's entries follow them.
    TIME
    OFFSET
    HAS_ZONE
    SAMPLE_WEIGHT
    N_FEATURES  # That the series had at the time.
    GAPS_ARE_ZERO  # This and the next are the settings that may change on resuming.
    COVERAGE
    N_ENTRIES
    N_FIELDS

    CHANGE_WIDTH = 3

cdef Py_ssize_t LOG_STEP = 366  # In floats: a year of a plain daily series.
cdef double CHANGE = INFINITY, ABSENT = -INFINITY  # The latter is for a time or a target.
# Beyond the first, a log would take too long to replay. Beyond the second, it would save little.
cdef Py_ssize_t MAX_LOGGED_EVENTS = 2000, MAX_LOGGED_FLOATS = 1 << 14


@cython.final
cdef class LogCursor:
    """A place in a log, with the fields of the event that ends there."""

    cdef Py_ssize_t position, n_events
    cdef double* fields
    cdef Py_ssize_t n_fields
    cdef double gap  # From the time before.

    def __init__(self):
        self.reserve(N_FIELDS)

    def __dealloc__(self):
        free(self.fields)

    cdef inline int reserve(self, Py_ssize_t n_fields) except -1 nogil:
        if n_fields > self.n_fields:
            self.fields = <double*>checked_realloc(self.fields, n_fields * sizeof(double))
            memset(self.fields + self.n_fields, 0, (n_fields - self.n_fields) * sizeof(double))
            self.n_fields = n_fields
        return 0

    cdef inline void start_event(self) noexcept nogil:
        self.n_events += 1
        self.fields[TIME] += self.gap

    cdef inline void change(self, Py_ssize_t field, double value) noexcept nogil:
        if field == TIME:
            self.gap += value - self.fields[TIME]
            self.gap = self.gap if isfinite(self.gap) else 0
        self.fields[field] = value

    cdef Timestamp timestamp(self) noexcept:
        return Timestamp(NAN if self.fields[TIME] == ABSENT else self.fields[TIME], self.fields[OFFSET], self.fields[HAS_ZONE])

    cdef int copy_row(self, Row row) except -1:
        """It raises an error if the fields make no row, as those of a damaged file may not."""
        cdef double slot, value, previous = -1
        cdef Py_ssize_t i
        row.reserve(<Py_ssize_t>self.fields[N_ENTRIES])
        row.count = 0
        for i in range(<Py_ssize_t>self.fields[N_ENTRIES]):
            slot, value = self.fields[N_FIELDS + 2 * i], self.fields[N_FIELDS + 2 * i + 1]
            if not (slot > previous and is_count(slot, self.fields[N_FEATURES] - 1)):
                raise ValueError("a logged event has an invalid slot")
            row.push(<Py_ssize_t>slot, value)
            previous = slot
        return 0


@cython.final
cdef class EventLog:
    cdef double* floats
    cdef Py_ssize_t capacity
    cdef LogCursor end

    def __init__(self):
        self.end = LogCursor()

    def __dealloc__(self):
        free(self.floats)

    cdef inline bint is_full(self) noexcept nogil:
        return self.end.n_events >= MAX_LOGGED_EVENTS or self.end.position >= MAX_LOGGED_FLOATS

    # Writing

    cdef int reserve(self, Py_ssize_t n_entries) except -1 nogil:
        """Make sure that the next `append` and `set_target` cannot fail."""
        cdef Py_ssize_t n_fields = N_FIELDS + 2 * n_entries, needed = self.end.position + CHANGE_WIDTH * n_fields + 1
        if needed > self.capacity:
            with gil:
                # Many logs grow side by side, so small steps would leave holes that none of them fits.
                self.allocate(needed + (max(LOG_STEP, needed // 4) if self.capacity else 16))
        return self.end.reserve(n_fields)

    cdef int allocate(self, Py_ssize_t capacity) except -1:
        _memory.claim((capacity - self.capacity) * sizeof(double))
        self.floats, self.capacity = <double*>checked_realloc(self.floats, capacity * sizeof(double)), capacity
        return 0

    cdef void append(self, Timestamp timestamp, Row row, Py_ssize_t n_features, ForecastSettings settings) noexcept nogil:
        """Add an event that has no target yet."""
        cdef Py_ssize_t i
        self.end.start_event()
        self.write(TIME, ABSENT if isnan(timestamp.time) else timestamp.time)
        self.write(OFFSET, timestamp.offset)
        self.write(HAS_ZONE, timestamp.has_zone)
        self.write(N_FEATURES, n_features)
        self.write(GAPS_ARE_ZERO, settings.gaps_are_zero)
        self.write(COVERAGE, settings.coverage)
        self.write(N_ENTRIES, row.count)
        for i in range(row.count):
            self.write(N_FIELDS + 2 * i, row.entries[i].slot)
            self.write(N_FIELDS + 2 * i + 1, row.entries[i].value)
        self.push(ABSENT)

    cdef void set_target(self, double y, double sample_weight) noexcept nogil:
        """Give the last event its target."""
        self.end.position -= 1
        self.write(SAMPLE_WEIGHT, sample_weight)
        self.push(y)

    cdef inline void write(self, Py_ssize_t field, double value) noexcept nogil:
        if value != self.end.fields[field]:
            self.end.change(field, value)
            self.push(CHANGE)
            self.push(field)
            self.push(value)

    cdef inline void push(self, double value) noexcept nogil:
        self.floats[self.end.position] = value
        self.end.position += 1

    # Reading

    cdef double read(self, LogCursor cursor, Py_ssize_t n_features) except? -1:
        """Move a cursor over the next event, and return its target."""
        cdef const double* item = self.floats + cursor.position
        cdef double n_before = cursor.fields[N_FEATURES]
        cursor.start_event()
        while item[0] == CHANGE:
            if item + CHANGE_WIDTH >= self.floats + self.end.position:
                raise ValueError("a logged event is cut short")
            if not is_count(item[1], N_FIELDS + 2 * n_features - 1):
                raise ValueError("a logged event has an invalid field")
            if not (isfinite(item[2]) or item[1] == TIME and item[2] == ABSENT):
                raise ValueError("a logged event has an invalid value")
            cursor.reserve(<Py_ssize_t>item[1] + 1)
            cursor.change(<Py_ssize_t>item[1], item[2])
            item += CHANGE_WIDTH
        if not (is_count(cursor.fields[N_FEATURES], n_features) and is_count(cursor.fields[N_ENTRIES], n_features)):
            raise ValueError("a logged event has too many features")
        if cursor.fields[N_FEATURES] < n_before:
            raise ValueError("a logged event has lost features")
        if not (0 < cursor.fields[COVERAGE] < 1 and cursor.fields[SAMPLE_WEIGHT] >= 0):
            raise ValueError("a logged event has an invalid coverage or weight")
        cursor.reserve(N_FIELDS + 2 * <Py_ssize_t>cursor.fields[N_ENTRIES])
        cursor.position = item + 1 - self.floats
        return item[0]

    # State

    cdef object pack(self):
        return np.array(<double[:self.end.position]>self.floats) if self.end.position else np.empty(0)

    cdef int unpack(self, const double[::1] floats, Py_ssize_t n_features) except -1:
        """Load an array from `pack` into a new log, and check each of its events."""
        cdef LogCursor cursor = LogCursor()
        cdef Row row = Row()
        if np.isnan(floats).any():
            raise ValueError("a logged event holds NaN")
        if floats.shape[0]:
            self.allocate(floats.shape[0])
            memcpy(self.floats, &floats[0], floats.shape[0] * sizeof(double))
        self.end.position = floats.shape[0]
        while cursor.position < floats.shape[0]:
            self.read(cursor, n_features)
            cursor.copy_row(row)
        self.end = cursor
        return 0
