cimport cython
from libc.math cimport fabs
from libc.stdint cimport uint32_t

from streamlearn._kernel.features cimport Id, Terms, Timestamp
from streamlearn._kernel.solver cimport Entry, Row, Solver


cdef enum:
    SLOT_MASK = (1 << 21) - 1  # These bits hold 1 + any slot up to MAX_FEATURES.
    BUCKET_SIZE = 8


cdef struct Bucket:  # The two halves of each entry. The free ones are 0, and come last.
    uint32_t high[BUCKET_SIZE]
    uint32_t low[BUCKET_SIZE]


cdef extern from * nogil:
    """
    /* Return the slot's bits of the entry whose other bits match, or 0. Unrolled, it would not vectorise. */
    static inline uint32_t search_bucket(const uint32_t* highs, const uint32_t* lows, uint64_t id, uint32_t slot_mask) {
        uint32_t found = 0, high = id >> 32, low = id;
        #pragma GCC unroll 1
        for (int i = 0; i < 8; i++) found |= ((highs[i] ^ high) | ((lows[i] ^ low) & ~slot_mask)) ? 0 : lows[i];
        return found & slot_mask;
    }
    """
    uint32_t search_bucket(const uint32_t* highs, const uint32_t* lows, Id id, uint32_t slot_mask)


@cython.final
cdef class Vocabulary:
    cdef object names  # By slot.
    cdef Py_ssize_t size
    cdef void* memory
    cdef Bucket* buckets
    cdef Id mask

    cdef int extend(self, list names) except -1
    cdef int truncate(self, Py_ssize_t size) except -1
    cdef int rehash(self, Py_ssize_t n_buckets) except -1
    cdef int insert(self, object name) except -1

    cdef inline Py_ssize_t find(self, Id id) noexcept nogil:
        """Return the slot of an id, or −1."""
        cdef Id probe = id
        cdef const Bucket* bucket
        cdef Py_ssize_t found
        while True:
            bucket = self.buckets + (probe & self.mask)
            found = search_bucket(bucket.high, bucket.low, id, SLOT_MASK)
            if found or not bucket.low[BUCKET_SIZE - 1]:
                return found - 1
            probe += 1


cdef class TimedSolver(Solver):
    cdef Timestamp timestamp  # Of the next row. The caller sets it.
    cdef double* baseline_predictions  # Unless NULL, those for the last row that was scored.

    cdef int advance(self, Row row) except -1 nogil


cdef class KeyedSolver(Solver):
    cdef public Py_ssize_t key  # The index of the next row's key. The caller sets it.

    cdef void prefetch_key(self, Py_ssize_t key) noexcept nogil
    cdef int prepare(self, Row row) except -1 nogil


cdef struct EventInfo:  # What an event has besides its features.
    double y  # A number or a label's code, or NaN.
    double sample_weight
    Py_ssize_t key


cdef double MAX_SAMPLE_WEIGHT


@cython.final
cdef class Model:
    cdef readonly Solver solver
    cdef readonly TimedSolver timed  # The same solver if it is of that type, and otherwise None.
    cdef public KeyedSolver keyed  # The solver, or one inside it, if it serves all keys. Or None.
    cdef readonly tuple transformers
    cdef Py_ssize_t n_transformers
    cdef readonly bint has_exposure
    cdef Vocabulary vocabulary
    cdef bint was_sorted  # Whether the last row's terms were already in order of slot.

    cdef object assign_class  # None unless the labels are classes.
    cdef readonly list label_codes  # Those that this model has seen, in order of arrival.
    cdef int* classes  # The class index of each code, or −1.
    cdef Py_ssize_t n_codes

    cdef int raise_invalid(self, const EventInfo* event) except -1
    cdef int raise_divergence(self, Py_ssize_t n_features) except -1
    cdef Py_ssize_t build_row(self, Terms terms, Row row) except -1 nogil
    cdef list unseen_features(self, Terms terms)
    cdef int add_features(self, list unseen, Row row) except -1
    cdef int add_label(self, Py_ssize_t code) except -1
    cdef void write_outputs(self, double z, double* outputs, Py_ssize_t count) noexcept nogil

    cdef inline int check(self, const EventInfo* event) except -1 nogil:
        cdef double weight = event.sample_weight
        cdef bint is_target = fabs(event.y) <= self.solver.max_value and event.y >= self.solver.min_target
        if not (is_target and 0 <= weight <= MAX_SAMPLE_WEIGHT):
            with gil:
                self.raise_invalid(event)
        return 0

    cdef inline double solver_target(self, double y) noexcept nogil:
        """Return a number as it is, and for a label's code its class index, or −1 if it is new."""
        if self.assign_class is None:
            return y
        return self.classes[<Py_ssize_t>y] if y < self.n_codes else -1

    cdef inline bint is_new_label(self, double y) noexcept nogil:
        return self.assign_class is not None and self.solver_target(y) < 0

    cdef inline void select_key(self, Py_ssize_t key) noexcept nogil:
        if self.keyed is not None:
            self.keyed.key = key

    cdef inline int advance(self, Row row, Py_ssize_t n_features_before) except -1 nogil:
        """Tell a timed solver of the stream's next event."""
        if self.timed is not None:
            self.timed.advance(row)
            if self.solver.diverged:
                with gil:
                    self.raise_divergence(n_features_before)
        return 0

    cdef inline int learn(
        self,
        Row row,
        const EventInfo* event,
        Py_ssize_t n_features_before,
        const double* earlier_scores,
        double* z,
    ) except -1 nogil:
        """Learn a checked event whose features all have slots. Set `z` to the score from before."""
        if self.is_new_label(event.y):
            with gil:
                self.add_label(<Py_ssize_t>event.y)
        self.advance(row, n_features_before)
        self.select_key(event.key)
        if event.sample_weight == 0:
            z[0] = self.solver.score(row)
            return 0
        if self.keyed is not None:
            self.keyed.prepare(row)
        z[0] = learn_row(
            self.solver, row, self.solver_target(event.y), event.sample_weight, earlier_scores
        )
        if self.solver.diverged:
            with gil:
                self.raise_divergence(n_features_before)
        return 0


cdef inline double exposure_of(const Entry* entries) noexcept nogil:
    """If a model has an exposure, every row begins with it."""
    return entries[0].value


cdef inline double learn_row(
    Solver solver, Row row, double y, double sample_weight, const double* earlier_scores
) noexcept nogil:
    """`earlier_scores` is NULL unless the label is late and the experts' scores were kept."""
    if earlier_scores:
        return solver.learn_delayed(row, y, sample_weight, earlier_scores)
    return solver.learn(row, y, sample_weight)


cdef struct QueuedEvent:  # Its payload, its experts' scores, and its row's values and slots follow it in memory.
    QueuedEvent* older
    QueuedEvent* newer
    double time
    int n_payload, n_scores, n_entries
    bint has_details  # Whether the queue's owner keeps Python objects for it.


cdef inline double* payload_of(QueuedEvent* event) noexcept nogil:
    return <double*>(event + 1)


cdef inline double* scores_of(QueuedEvent* event) noexcept nogil:
    return payload_of(event) + event.n_payload


cdef inline double* values_of(QueuedEvent* event) noexcept nogil:
    return scores_of(event) + event.n_scores


cdef inline int* slots_of(QueuedEvent* event) noexcept nogil:
    return <int*>(values_of(event) + event.n_entries)


cdef inline Entry entry_of(QueuedEvent* event, Py_ssize_t i) noexcept nogil:
    return Entry(slots_of(event)[i], values_of(event)[i])


cdef inline const double* scores_for(Solver solver, QueuedEvent* event) noexcept nogil:
    """Return the experts' scores, or NULL if the solver now has another number of them."""
    return scores_of(event) if 0 < event.n_scores == solver.n_expert_scores else NULL


@cython.final
cdef class EventQueue:
    cdef QueuedEvent* oldest
    cdef QueuedEvent* newest
    cdef Py_ssize_t length
    cdef QueuedEvent* spare  # Memory for the next event, should its own allocation fail.
    cdef size_t spare_bytes, used_bytes, claimed_bytes

    cdef int reserve(self, Py_ssize_t n_floats, Py_ssize_t n_entries) except -1 nogil
    cdef QueuedEvent* append(
        self,
        double time,
        const double* payload,
        Py_ssize_t n_payload,
        const double* scores,
        Py_ssize_t n_scores,
        Row row,
    ) noexcept nogil
    cdef void copy_row(self, QueuedEvent* event, Row row) noexcept nogil
    cdef void remove(self, QueuedEvent* event) noexcept nogil
    cdef object pack(self)
    cdef int unpack(self, const double[::1] floats, Py_ssize_t n_payload, Py_ssize_t n_slots) except -1
