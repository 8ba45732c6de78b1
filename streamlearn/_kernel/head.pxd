from libc.math cimport exp

from streamlearn._kernel.part cimport Part
from streamlearn._kernel.row cimport Entry, Row


cdef struct Counts:
    double events
    double updates


cdef class Head(Part):
    cdef Counts* counts
    cdef readonly double max_value
    cdef bint diverged
    cdef bint takes_dense  # Whether it reads a row by `dot` and `add_scaled` alone.
    cdef public bint long_run
    cdef readonly Py_ssize_t labels  # Up to two share one score. More have a score each.
    cdef Py_ssize_t label  # Then, the one whose score `weight` and `bias` tell of.
    cdef bint clipped, not_learned  # Set on taking a value for a spike, and cleared by who counts.

    # What the last `score` or `learn` said besides z, such as a probability for each label.
    cdef double* outputs
    cdef Py_ssize_t output_count
    # What the last `score` wants back if its label comes late, such as an ensemble's votes.
    cdef double* memo
    cdef Py_ssize_t memo_size
    cdef double* memo_on_arrival  # NULL unless `learn` is given a late label.

    cdef readonly bint keeps_time  # Then `arrive` is called, and rows have their moments.
    cdef double* guesses  # The baselines', if they may know only what the head knew.

    cdef int arrive(self, Row row) except -1 nogil
    cdef double score(self, Row row) noexcept nogil
    cdef double learn(self, Row row, double y, double w) noexcept nogil
    cdef double weight(self, Py_ssize_t slot) noexcept nogil
    cdef double bias(self) noexcept nogil
    cdef int take_labels(self, Py_ssize_t count) except -1


cdef class Plain(Head):
    cdef double* weights
    cdef double* intercept


cdef inline double dot(const double* weights, Row row) noexcept nogil:
    if not row.dense:
        return dot_entries(weights, row.entries, row.count)
    cdef double even = 0, odd = 0
    cdef Py_ssize_t i, count = row.count
    for i in range(0, count - 1, 2):
        even += weights[i] * row.dense[i]
        odd += weights[i + 1] * row.dense[i + 1]
    if count % 2:
        even += weights[count - 1] * row.dense[count - 1]
    return even + odd


cdef inline double dot_entries(
    const double* weights, const Entry* entries, Py_ssize_t count
) noexcept nogil:
    """Two sums in turn, as a single one would wait on each addition."""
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
    elif row.count and entries[row.count - 1].slot == row.count - 1:  # No gaps, so it vectorises.
        for i in range(row.count):
            weights[i] += step * entries[i].value
    else:
        for i in range(row.count):
            weights[entries[i].slot] += step * entries[i].value


cdef inline double larger(double a, double b) noexcept nogil:
    return a if a > b else b


cdef inline double smaller(double a, double b) noexcept nogil:
    return a if a < b else b


cdef inline double clamp(double value, double low, double high) noexcept nogil:
    return smaller(larger(value, low), high)


cdef inline double sigmoid(double z) noexcept nogil:
    return 1 / (1 + exp(-z))


cdef inline double softmax(double* scores, Py_ssize_t count) noexcept nogil:
    """Turn scores into probabilities, in place, and return the highest score."""
    cdef double highest = scores[0], total = 0
    cdef Py_ssize_t k
    for k in range(count):
        highest = larger(highest, scores[k])
    for k in range(count):
        scores[k] = exp(scores[k] - highest)
        total += scores[k]
    for k in range(count):
        scores[k] /= total
    return highest


cdef inline Py_ssize_t triangle(Py_ssize_t rows) noexcept nogil:
    """Where a row starts in a packed lower triangle, which grows by appending."""
    return rows * (rows + 1) // 2
