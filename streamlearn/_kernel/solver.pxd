cimport cython
from libc.math cimport exp


cdef enum:
    CACHE_LINE = 64  # In bytes.


cdef struct Entry:
    Py_ssize_t slot  # The feature's index in its model.
    double value


cdef struct Counts:
    double events
    double updates


cdef void* checked_realloc(void* memory, size_t size) except NULL nogil


cdef inline char* aligned(void* memory) noexcept nogil:
    """Return the first start of a cache line at or after an address."""
    return <char*>memory + (-<size_t>memory & CACHE_LINE - 1)


@cython.final
cdef class Row:
    cdef Entry* entries
    cdef const double* dense  # If not NULL, it replaces `entries`: the first `count` slots' values.
    cdef Py_ssize_t count, capacity

    cdef bint sort(self) noexcept nogil

    cdef inline int reserve(self, Py_ssize_t capacity) except -1 nogil:
        if capacity > self.capacity:
            self.entries = <Entry*>checked_realloc(self.entries, capacity * sizeof(Entry))
            self.capacity = capacity
        return 0

    cdef inline void push(self, Py_ssize_t slot, double value) noexcept nogil:
        self.entries[self.count] = Entry(slot, value)
        self.count += 1


cdef class Stateful:
    cdef object buffer  # One allocation holds all the arrays, so they stay together in the cache.
    cdef Py_ssize_t padding  # The floats before `memory`, which starts at a cache line.
    cdef double* memory
    cdef dict layout  # Each array's start in `memory`, and its length.
    cdef Py_ssize_t n_features, capacity
    cdef readonly Py_ssize_t max_features

    cdef dict array_sizes(self, Py_ssize_t n_features)
    cdef int bind_arrays(self) except -1
    cdef bint is_valid(self) except -1

    cdef double* array(self, str name) except? NULL
    cdef object view(self, str name)
    cdef int resize(self, Py_ssize_t n_features) except -1
    cdef int allocate(self, Py_ssize_t capacity) except -1


cdef class Solver(Stateful):
    cdef Counts* counts
    cdef readonly double max_value  # Larger features and targets are refused before they get here.
    cdef readonly double min_target  # So are smaller targets.
    cdef readonly Py_ssize_t n_classes  # Two classes share one score. More have a score each.
    cdef bint accepts_dense  # Set this if rows are read only through `dot` and `add_scaled`.
    cdef readonly bint can_diverge  # Set this if `learn` may set `diverged`.
    # Unless NULL, most of what a slot needs is at slot_memory + slot · slot_bytes. It is only prefetched.
    cdef const char* slot_memory
    cdef Py_ssize_t slot_bytes
    cdef public bint long_run  # Predict from the long-run weights, without a recent correction.

    # The solver sets these flags, and the caller reads and clears them.
    cdef bint diverged
    cdef bint clipped, not_learned  # An outlier was clipped, or its event was skipped.

    # What the last `score` or `learn` gave besides z, such as a probability for each class.
    cdef double* outputs
    cdef Py_ssize_t n_outputs
    # The experts' scores from the last `score`. `learn_delayed` takes a copy of them.
    cdef double* expert_scores
    cdef Py_ssize_t n_expert_scores

    cdef double score(self, Row row) noexcept nogil
    cdef double learn(self, Row row, double y, double sample_weight) noexcept nogil
    cdef double learn_delayed(
        self, Row row, double y, double sample_weight, const double* expert_scores
    ) noexcept nogil
    cdef bint learn_quickly(self, const double* x, double y) noexcept nogil
    cdef double weight(self, Py_ssize_t slot, Py_ssize_t class_index) noexcept nogil
    cdef double bias(self, Py_ssize_t class_index) noexcept nogil
    cdef int grow_classes(self, Py_ssize_t n_classes) except -1


cdef class Wrapper(Solver):
    cdef readonly Solver inner

    cdef void follow_inner(self) noexcept nogil
    cdef Solver synced(self)


cdef class LinearSolver(Solver):
    cdef double* weights
    cdef double* intercept


cdef inline bint is_count(double value, double most) noexcept nogil:
    """Return whether a float is a whole number from 0 to `most`."""
    return 0 <= value <= most and value == <double><long long>value


cdef inline double dot(const double* weights, Row row) noexcept nogil:
    return dot_dense(weights, row.dense, row.count) if row.dense else dot_entries(weights, row.entries, row.count)


cdef inline double dot_dense(const double* weights, const double* values, Py_ssize_t count) noexcept nogil:
    cdef double even = 0, odd = 0
    cdef Py_ssize_t i
    for i in range(0, count - 1, 2):
        even += weights[i] * values[i]
        odd += weights[i + 1] * values[i + 1]
    if count % 2:
        even += weights[count - 1] * values[count - 1]
    return even + odd


cdef inline double dot_entries(
    const double* weights, const Entry* entries, Py_ssize_t count
) noexcept nogil:
    """Alternate between two sums, so that each addition need not wait for the one before."""
    cdef double even = 0, odd = 0
    cdef Py_ssize_t i
    for i in range(0, count - 1, 2):
        even += weights[entries[i].slot] * entries[i].value
        odd += weights[entries[i + 1].slot] * entries[i + 1].value
    if count % 2:
        even += weights[entries[count - 1].slot] * entries[count - 1].value
    return even + odd


cdef inline void add_scaled(double* weights, double step, Row row) noexcept nogil:
    cdef const Entry* entries = row.entries
    cdef const double* dense = row.dense
    cdef Py_ssize_t i
    if dense:
        for i in range(row.count):
            weights[i] += step * dense[i]
    elif row.count and entries[row.count - 1].slot == row.count - 1:  # This loop vectorises.
        for i in range(row.count):
            weights[i] += step * entries[i].value
    else:
        for i in range(row.count):
            weights[entries[i].slot] += step * entries[i].value


cdef inline double maximum(double a, double b) noexcept nogil:
    return a if a > b else b


cdef inline double minimum(double a, double b) noexcept nogil:
    return a if a < b else b


cdef inline double clip(double value, double low, double high) noexcept nogil:
    return minimum(maximum(value, low), high)


cdef inline double sigmoid(double z) noexcept nogil:
    return 1 / (1 + exp(-z))


cdef inline double softmax(double* scores, Py_ssize_t count) noexcept nogil:
    """Turn scores into probabilities, in place, and return the highest score."""
    cdef double highest = scores[0], total = 0
    cdef Py_ssize_t k
    for k in range(count):
        highest = maximum(highest, scores[k])
    for k in range(count):
        scores[k] = exp(scores[k] - highest)
        total += scores[k]
    for k in range(count):
        scores[k] /= total
    return highest


cdef inline Py_ssize_t triangle(Py_ssize_t rows) noexcept nogil:
    """Return where a row starts in a packed lower triangular matrix."""
    return rows * (rows + 1) // 2
